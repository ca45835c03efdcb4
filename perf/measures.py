"""What the benchmarks share: timing a command or a recipe, and comparing pictures."""

import os
import random
import shutil
import sys
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from PIL import Image

from viewsphere import Dataset, RenderSettings
from viewsphere.assets.catalog import Catalog
from viewsphere.render.plan import Plan, Span
from viewsphere.support.hardware import allotted_cores
from viewsphere.support.pool import Failure, run_tasks

os.environ["PYTHONPATH"] = str(Path(__file__).parent)  # Workers import the recipes from here.


def pick_assets(assets, out, count, seed):
    """A folder of assets with one random object from each of `count` random categories."""
    catalog, chance = Catalog.load(assets), random.Random(seed)
    categories = sorted({asset.category for asset in catalog.assets})
    categories = chance.sample(categories, min(count, len(categories)))
    chosen = [chance.choice([a for a in catalog.assets if a.category == category]) for category in categories]
    for item in [*chosen, *catalog.scenes]:
        (out / item.file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(Path(assets, item.file), out / item.file)
    replace(catalog, assets=chosen, skipped=[]).save(out)
    return out


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    #: The peak resident memory of the command and its workers together, sampled five times a second.
    bytes: int


def measure_command(*arguments):
    before, start, peak = os.times(), time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-m", "viewsphere", *map(str, arguments)], stdout=sys.stderr)
    while not psutil.wait_procs([process], timeout=0.2)[0]:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children())))
    assert process.returncode == 0
    seconds, after = time.perf_counter() - start, os.times()
    return Cost(seconds, sum(after[2:4]) - sum(before[2:4]), peak)


def time_render(assets, out, per_scene, *options):
    """Wall seconds an image for the whole `viewsphere render` command, and its data set."""
    shutil.rmtree(out, ignore_errors=True)
    command = ["render", assets, "--out", out, "--views", "full", "--per-scene", per_scene, *options]
    return measure_command(*command).seconds / len(dataset := Dataset(out)), dataset


def time_peer(handler, name, assets, out, per_scene, workers=None):
    """Wall seconds an image for another renderer, on the same shots and cores. It writes KEY.png into `out`."""
    plan = Plan(assets, RenderSettings(views="full", per_scene=per_scene))
    out.mkdir(exist_ok=True)
    spans = [Span(index, range(plan.per_object)) for index in range(len(plan.objects))]
    start = time.perf_counter()
    for _, result in run_tasks(
        handler, (name, plan, out), spans, workers=workers or len(allotted_cores()), timeout=900
    ):
        assert not isinstance(result, Failure), result
    return (time.perf_counter() - start) / (len(spans) * plan.per_object)


def _by_shot(dataset):
    return {int(camera): sample for sample, camera in enumerate(dataset.rows["camera"])}


def pictures(source, truth):
    """The images of a data set, or of a folder of KEY.png, in the order of the data set `truth`."""
    if isinstance(source, Dataset):
        places = _by_shot(source)
        return [source.image(places[camera]) for camera in _by_shot(truth)]
    return [np.array(Image.open(source / f"{truth.key(sample)}.png").convert("RGB")) for sample in range(len(truth))]


def object_psnrs(source, target, truth):
    """Each object's PSNR: the mean over its views, each over the pixels of at least half coverage in `truth`."""
    scores = defaultdict(list)
    for sample, (ours, theirs) in enumerate(zip(pictures(source, truth), pictures(target, truth), strict=True)):
        error = (ours.astype(float) - theirs)[truth.mask(sample) >= 128]
        scores[truth.labels(sample)["object"]].append(10 * np.log10(255**2 / max(np.mean(error**2), 1e-3)))
    return {name: float(np.mean(values)) for name, values in scores.items()}


def median(scores):
    return float(np.median(list(scores.values())))


def mask_ious(dataset, truth):
    """Each object's mean intersection over union."""
    places, scores = _by_shot(dataset), defaultdict(list)
    for camera, sample in _by_shot(truth).items():
        ours, theirs = dataset.mask(places[camera]) >= 128, truth.mask(sample) >= 128
        scores[truth.labels(sample)["object"]].append((ours & theirs).sum() / (ours | theirs).sum())
    return {name: float(np.mean(values)) for name, values in scores.items()}
