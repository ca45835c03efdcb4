"""Every command, and the Python calls that are no command, on a small input and on a large one."""

import argparse
import shutil
import time
from pathlib import Path

import numpy as np
from measures import measure_command
from PIL import Image

import viewsphere as vs
from viewsphere.support.tables import write_table

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("meshes", type=Path)
parser.add_argument("--out", type=Path, required=True)
parser.add_argument("--only", nargs="+", default=[], help="the first words of the rows to time. Others must be done")
options = parser.parse_args()
out = options.out


def row(title, arguments, *sizes, fresh=True):
    if options.only and title.split()[0] not in options.only:
        return
    cells = []
    for size in sizes or [""]:
        words = arguments(size)
        if fresh and "--out" in words:
            shutil.rmtree(words[words.index("--out") + 1], ignore_errors=True)
        cost = measure_command(*words)
        cells.append(f"{size and f'{size:,}: '}{cost.seconds:.2f} s, {cost.bytes / 1e9:.2f} GB")
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def call(title, work, *sizes):
    if options.only and "python" not in options.only:
        return
    work(sizes[0])
    cells = []
    for size in sizes:
        start = time.perf_counter()
        work(size)
        cells.append(f"{size:,}: {time.perf_counter() - start:.3f} s")
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def render(count, split="train"):
    """Of 30 objects, at 64 px."""
    settings = ["--views", "full", "--engine", "raster", "--size", 64, "--split", split, "--per-object", count // 30]
    return ["render", out / "assets1", "--out", out / f"{split}{count}", *settings]


def photos(count):
    data, folder = vs.Dataset(out / "test600"), out / f"photos{count}"
    folder.mkdir(exist_ok=True)
    for sample in range(count):
        Image.fromarray(data.image(sample)).resize((256, 256), Image.Resampling.BICUBIC).save(folder / f"{sample}.jpg")
    return folder


def boxes(count):
    chance = np.random.default_rng(count)
    corners = chance.integers(1, 200, (count, 2))
    columns = (
        *chance.integers(0, [count // 8, 12], (count, 2)).T,
        *corners.T,
        *(corners.T + 90),
        *chance.random((2, count)),
    )
    rows = list(zip(*(column.tolist() for column in columns), strict=True))
    for name, own in (("truth", rows[::8]), ("found", rows)):
        write_table(out / f"{name}.csv", ["image", "class", "x1", "y1", "x2", "y2", "score", "azimuth"], own)
    return ["--truth", out / "truth.csv", "--detections", out / "found.csv"]


run, scores, few, many = out / "run600", ["--out", out / "scores"], 600, 6000
estimator = ["--size", 64, "--synthetic-steps"]
row("--help", lambda _: ["--help"])
row("doctor", lambda _: ["doctor"])
row(
    "prepare (meshes a category)",
    lambda n: ["prepare", options.meshes, "--limit", n, "--out", out / f"assets{n}"],
    1,
    24,
)
row("show assets (meshes a category)", lambda n: ["show", out / f"assets{n}"], 1, 24)
row("render (images)", render, few, many)
row("render the test split", lambda n: render(n, "test"), few, many)
row("render again", render, few, many, fresh=False)
for command in ("show", "verify", "status"):
    row(f"{command} (images)", lambda n, command=command: [command, out / f"train{n}"], few, many)
row(
    "train (images, 1 epoch)",
    lambda n: ["train", out / f"train{n}", "--out", out / f"run{n}", "--epochs", 1],
    few,
    many,
)
row("evaluate (images)", lambda n: ["evaluate", run, out / f"test{n}", *scores], few, many)
row(
    "evaluate --corruptions (subset)",
    lambda n: ["evaluate", run, out / "test600", *scores, "--corruptions", "--subset", n],
    30,
    360,
)
row("corrupt (photos, 95 each)", lambda n: ["corrupt", photos(n), "--out", out / "corrupted"], 4, 40)
row(
    "viewpoint train (steps)",
    lambda n: ["viewpoint", "train", out / "train600", "--out", out / "estimator", *estimator, n],
    10,
    100,
)
row(
    "viewpoint predict (photos)",
    lambda n: ["viewpoint", "predict", out / "estimator", photos(n), "--category", "car", "--out", out / "predicted"],
    40,
    600,
)
row("viewpoint score (detections)", lambda n: ["viewpoint", "score", *boxes(n), *scores], 40_000, 400_000)
call("Dataset (images)", lambda n: vs.Dataset(out / f"train{n}"), few, many)
call("Dataset.image (images)", lambda n: list(map(vs.Dataset(out / f"train{n}").image, range(n))), few, many)
call("corrupt, fog at 256 px (images)", lambda n: vs.corrupt(np.zeros((n, 3, 256, 256), np.uint8), "fog", 3), 64, 640)
call(
    "Run.model and predict (images)",
    lambda n: vs.Run(run).model().predict(vs.corrupt(np.zeros((n, 3, 64, 64), np.uint8), "fog", 1)),
    64,
    640,
)
