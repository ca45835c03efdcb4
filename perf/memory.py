"""One worker's memory while it renders 1,000 different objects.

python perf/memory.py ASSETS --out SCRATCH
"""

import shutil
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import cyclopts
import psutil

import viewsphere as vs
from viewsphere.assets.catalog import Catalog
from viewsphere.render.crew import Crew
from viewsphere.render.plan import Plan, Span


def main(assets: Path, *, out: Path, objects: int = 1000):
    """A folder with fewer objects is gone through again under other names."""
    catalog = Catalog.load(shutil.copytree(assets, out, dirs_exist_ok=True))
    renamed = [replace(asset, id=str(n)) for n, asset in zip(range(objects), cycle(catalog.assets), strict=False)]
    replace(catalog, assets=renamed).save(out)
    print("| engine | workers used | MB after each fifth of the objects, at most |\n|---|---|---|")
    for engine in ("cycles", "raster"):
        plan = Plan(out, vs.RenderSettings(views="full", size=64, engine=engine, quality="draft"))
        spans, sizes, pids = [Span(index, range(1)) for index in range(objects)], [], set()
        for _ in Crew(plan, 1, "cpu").run("viewsphere.render.painter:Painter", spans, engine):
            workers = psutil.Process().children()
            sizes.append(sum(worker.memory_info().rss for worker in workers))
            pids |= {worker.pid for worker in workers}
        fifths = [max(sizes[n * objects // 5 : (n + 1) * objects // 5]) // 10**6 for n in range(5)]
        print(f"| {engine} | {len(pids)} | {', '.join(map(str, fifths))} |")


if __name__ == "__main__":
    cyclopts.run(main)
