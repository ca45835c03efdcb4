"""The 95 corruptions at 256 px: viewsphere against the imagecorruptions package, on the same images."""

import argparse
import multiprocessing
import os
import time
import warnings
from functools import partial
from pathlib import Path

import imagecorruptions
import numpy as np
import torch
from PIL import Image

import viewsphere as vs
from viewsphere.benchmarks.corruptions.names import NAMES, SEVERITIES
from viewsphere.photos.files import find_files, open_picture

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photos", type=Path)
parser.add_argument("--count", type=int, default=16)
parser.add_argument("--size", type=int, default=256)
parser.add_argument("--device", default="cpu", help="cpu compares one core with one; cuda, the GPU with all cores")
options = parser.parse_args()
warnings.simplefilter("ignore")

names = find_files(options.photos)
chosen = np.random.default_rng(0).choice(names, options.count)
size = (options.size, options.size)
images = [np.array(open_picture(options.photos / name).resize(size, Image.Resampling.BICUBIC)) for name in chosen]
imagecorruptions.corrupt(images[0], 1, "glass_blur")  # Its first call compiles.
if options.device == "cpu":
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    torch.set_num_threads(1)
each = map if options.device == "cpu" else multiprocessing.get_context("fork").Pool().map
batch = torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2).contiguous().to(options.device)


def milliseconds(work):
    start = time.perf_counter()
    for severity in SEVERITIES:
        work(severity)
    if options.device != "cpu":
        torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - start) / len(SEVERITIES) / len(images)


def library(name, severity):
    return list(each(partial(imagecorruptions.corrupt, severity=severity, corruption_name=name), images))


rows = {}
print("| corruption | package, ms | viewsphere, ms | ratio |\n|---|---|---|---|")
for name in [*NAMES, "mean"]:
    if name in NAMES:
        milliseconds(partial(vs.corrupt, batch, name))  # Fills its tables.
        rows[name] = milliseconds(partial(library, name)), milliseconds(partial(vs.corrupt, batch, name))
    theirs, ours = rows.get(name) or np.mean(list(rows.values()), axis=0)
    print(f"| {name} | {theirs:.2f} | {ours:.2f} | {theirs / ours:.1f} |", flush=True)
