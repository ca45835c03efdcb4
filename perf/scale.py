"""Planning, opening and `status` at a million and ten million samples, on data sets of empty (sparse) shards.

python perf/scale.py --out SCRATCH
"""

import gc
import shutil
import timeit
from dataclasses import replace
from pathlib import Path

import cyclopts
import numpy as np
from measures import measure_command

import viewsphere as vs
from viewsphere.render.ledger import Ledger
from viewsphere.render.plan import Plan
from viewsphere.shards.layout import ROW, Index, shard_path
from viewsphere.support.identity import digest


def timed(work):
    """The result, and the best of three times."""
    seconds = min(timeit.repeat(work, "gc.enable()", number=1, repeat=3, globals={"gc": gc}))
    return work(), seconds


def measure(catalog, objects, folder):
    made_up = [replace(catalog.assets[0], id=f"{n}", category=f"{n % 32}", geometry=digest(n)) for n in range(objects)]
    replace(catalog, assets=made_up).save(folder / "assets")
    data = folder / "data"
    data.mkdir()

    def plan_it():
        plan = Plan(folder / "assets", vs.RenderSettings(views="full"))
        (data / "dataset.json").unlink(missing_ok=True)
        (ledger := Ledger(data, plan)).update()
        return plan, ledger

    (plan, ledger), planning = timed(plan_it)
    for number, spans in enumerate(plan.shards):
        rows = np.zeros(sum(len(span.numbers) for span in spans), ROW)
        rows["object"] = np.repeat([span.object_index for span in spans], [len(span.numbers) for span in spans])
        with shard_path(data, number).open("wb") as file:
            file.truncate(size := 40_000 * len(rows))
        entry = {"count": len(rows), "bytes": size, "dataset": ledger.identity, "made_with": {}, "failed": {}}
        Index(rows, entry).save(data, number)
    ledger.update()
    dataset, opening = timed(lambda: vs.Dataset(data))
    status, files = measure_command("status", data).seconds, len(list(data.rglob("*")))
    return f"| {len(dataset):,} | {planning:.2f} | {opening:.2f} | {status:.2f} | {len(plan.shards):,} | {files:,} |"


def main(*, out: Path):
    catalog = vs.prepare("builtin", out / "assets", vs.PrepareSettings(categories="car", limit=1))
    print("| samples | planning, s | opening, s | status, s | shards | files |\n" + "|---" * 6 + "|")
    for objects in (8_334, 83_340):
        print(measure(catalog, objects, out / "made up"))
        shutil.rmtree(out / "made up")


if __name__ == "__main__":
    cyclopts.run(main)
