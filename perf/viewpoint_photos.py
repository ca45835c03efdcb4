"""Crop estimators that are trained on renders alone, on real photos whose objects are tagged with a quadrant.

The candidates are compared on one half of the photos. With --final, the best is scored on the other half.
"""

import argparse
import csv
from pathlib import Path

import numpy as np

import viewsphere as vs
from viewsphere.benchmarks.intervals import interval
from viewsphere.photos.labels import CORNERS
from viewsphere.support.seeds import uniforms
from viewsphere.support.tables import write_table
from viewsphere.viewpoint.angles import bin_of

DINO = "vit_small_patch14_dinov2.lvd142m"
BASE = vs.ViewpointSettings(pretrained=True, size=112, synthetic_steps=250, learning_rate=0.001)
CANDIDATES = {
    "resnet18": BASE.but(backbone="resnet18", synthetic_trains="all"),
    "resnet50": BASE.but(backbone="resnet50"),
    "dino-small": BASE.but(backbone=DINO),
    "dino-small-plain": BASE.but(backbone=DINO, randomise="none"),
    "dino-small-shapes": BASE.but(backbone=DINO, randomise="truncation,occlusion"),
    "dino-base": BASE.but(backbone="vit_base_patch14_dinov2.lvd142m", skip_last=2),
    "dino-small-long": BASE.but(backbone=DINO, skip_last=2, size=168, synthetic_steps=900),
}
CANDIDATES["dino-small-longer"] = CANDIDATES["dino-small-long"].but(synthetic_steps=800, learning_rate=0.0005, seed=1)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("renders", type=Path)
parser.add_argument("labels", type=Path, help="a CSV file of boxes with the column azimuth_4way, beside its photos")
parser.add_argument("--out", type=Path, required=True)
parser.add_argument("--only", nargs="+", default=list(CANDIDATES), choices=CANDIDATES)
parser.add_argument("--final", action="store_true")
options = parser.parse_args()


def half(name):
    with options.labels.open() as file:
        rows = [r for r in csv.DictReader(file) if r["azimuth_4way"] and r["class"] not in ("bottle", "diningtable")]
    rows = [row for row in rows if (uniforms(1, row["image"])[0] < 0.5) == (name == "choose")]
    columns = ["image", "class", *CORNERS, "azimuth_4way"]
    write_table(
        table := options.out / name / "labels.csv", [*columns[:-1], "azimuth"], ([r[c] for c in columns] for r in rows)
    )
    for photo in {row["image"] + ".jpg" for row in rows}:
        if not table.with_name(photo).exists():
            table.with_name(photo).symlink_to(options.labels.absolute().with_name(photo))
    return table


def quadrants(name, part):
    start = {"start_from": options.out / "runs/dino-small-long"} if name == "dino-small-longer" else {}
    run = vs.train_estimator(options.renders, options.out / "runs" / name, CANDIDATES[name].but(**start))
    (own,) = vs.evaluate(run, half(part), options.out / "scores" / f"{name}-{part}").contenders[0].answers
    truth, targets = bin_of(own.entry.angles[:, 0], 4).astype(int), own.entry.targets
    right = bin_of(own.clean[:, 4], 4) == truth
    guessed = sum(np.bincount(truth[targets == target]).max() for target in np.unique(targets)) / len(truth)
    low, high = interval(right[None], own.objects)
    print(
        f"{name} on {part}: {right.mean():.1%} of {len(right)} ({low:.1%} to {high:.1%}), guessing {guessed:.1%}",
        flush=True,
    )
    return right.mean()


chosen = {name: quadrants(name, "choose") for name in options.only}
if options.final:
    quadrants(max(chosen, key=chosen.get), "score")
