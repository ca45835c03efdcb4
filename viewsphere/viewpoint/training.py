"""`viewpoint train`: checking what an estimator is to learn from, and recording it."""

from pathlib import Path
from typing import Any

import numpy as np

from viewsphere.photos.folder import file_hashes
from viewsphere.photos.labelled import LabelledPhotos
from viewsphere.photos.videos import Clip, find_clips
from viewsphere.shards.reader import Dataset
from viewsphere.support.aliases import one_each, read_aliases
from viewsphere.support.errors import UserError, some
from viewsphere.support.files import StrPath
from viewsphere.support.identity import digest
from viewsphere.support.progress import say
from viewsphere.support.settings import Device
from viewsphere.training.devices import choose_device
from viewsphere.training.loading import decoding_workers
from viewsphere.training.loop import run_training
from viewsphere.training.runs import Run, refuse_test_split, seen_in
from viewsphere.viewpoint.batches import Batches, Stage
from viewsphere.viewpoint.coco import coco_numbers
from viewsphere.viewpoint.networks import SHAPE, untrained
from viewsphere.viewpoint.objective import needs_flips
from viewsphere.viewpoint.settings import STAGES, ViewpointSettings
from viewsphere.viewpoint.sources import Photos, Renders, Source
from viewsphere.viewpoint.trainer import EstimatorTrainer

_PATHS = {"real", "videos", "start_from", "aliases"}


def train_estimator(
    dataset: StrPath | Dataset,
    out: StrPath,
    settings: ViewpointSettings | None = None,
    *,
    workers: int | None = None,
    device: Device = "auto",
) -> Run:
    """Train a viewpoint estimator on renders, and on any photos and videos that the settings name."""
    settings, folder, data = settings or ViewpointSettings(), Path(out), Dataset.of(dataset)
    refuse_test_split(data)
    untrained(settings)
    if settings.is_detector:
        data.background(0)
    has_front = ~np.isnan(data.angles()[:, 0])
    if not has_front.any():
        raise UserError(f"No object of {data.folder} has a known front. State the fronts in the meshes' manifest.")
    if left_out := len(np.unique(data.rows["object"][~has_front])):
        say(f"left out {left_out} objects whose front is not known")
    classes = [data.classes[target] for target in np.unique(data.targets[has_front])]
    lookup = np.array([classes.index(name) if name in classes else -1 for name in data.classes])
    renders, seen = Renders(data, lookup[data.targets], settings.randomise), seen_in([data])

    def numbers(names: list[str], source: Path) -> np.ndarray:
        return np.array(one_each(names, read_aliases(settings.aliases), classes, data.folder, source))

    real = LabelledPhotos(settings.real, "train") if settings.real else None
    photos = Photos(real, numbers(real.classes, real.folder)[real.targets]) if real else None
    clips = _clips(settings, numbers) if settings.videos else []
    frames = [file_hashes(clip.frames) for _, clip in clips]
    seen["photos"] = np.concatenate([real.geometries() if real else np.empty(0, np.uint64), *frames])
    if start := settings.start_from and Run(settings.start_from):
        _check_start(start, settings, classes, data)
        seen = {name: np.union1d(own, start.seen[name]) for name, own in seen.items()}

    lengths = {f"{name}_steps": settings.stages.get(name, 0) for name in STAGES}
    inputs = {
        "kind": "estimator",
        "settings": settings.model_dump(mode="json", exclude={*_PATHS, *lengths})
        | {"size": settings.side, "batch_size": settings.references},
        "classes": classes,
        "trained_on": data.settings,
        "dataset": data.identity,
        "objects_without_front": left_out,
        "real": real and photos and digest([real.identity, photos.targets.tolist()]),
        "videos": digest([[n, own.tolist()] for (n, _), own in zip(clips, frames, strict=True)]) if clips else None,
        "start_from": start and start.record["weights_sha256"],
    }
    batches, chosen = Batches(settings, plan_stages(settings, classes, renders, photos), clips), choose_device(device)
    loaders = decoding_workers(workers, chosen)
    run_training(folder, inputs, lengths, seen, lambda: EstimatorTrainer(batches, classes, chosen, loaders), chosen)
    return Run(folder)


def plan_stages(settings: ViewpointSettings, classes: list[str], renders: Source, photos: Source | None) -> list[Stage]:
    is_trained = settings.pretrained
    if settings.is_detector:  # Its proposals and classes are untrained, whatever its backbone has seen.
        is_trained = "detector" in settings.stages or (settings.coco and None not in coco_numbers(classes))
    may_freeze, stages = is_trained or bool(settings.start_from), []
    for name, steps in settings.stages.items():
        source = renders if name == "synthetic" else photos or renders
        is_late = name in ("refine", "video")
        head_alone = may_freeze and (is_late or (name == "synthetic" and settings.synthetic_trains == "head"))
        plain = "cross-entropy" if settings.loss == "cross-entropy" else "geometric"
        loss: Any = {"detector": plain, "video": "viewpoint"}.get(name, settings.loss)
        if needs_flips(loss) and not source.may_flip:
            raise UserError(
                f"The {name} stage's loss trains on mirror images, which lie outside the renders' range of views, so "
                "unseen views would not be unseen. Use a range that is its own mirror image, or the triplet loss."
            )
        stages.append(Stage(name, steps, source, loss, head_alone, 0.1 if is_late else 1))
        may_freeze = True
    return stages


def _clips(settings: ViewpointSettings, numbers: Any) -> list[tuple[int, Clip]]:
    assert settings.videos
    clips = find_clips(settings.videos.absolute(), settings.video_gap)
    names = sorted({clip.category for clip in clips})
    targets = dict(zip(names, numbers(names, settings.videos).tolist(), strict=True))
    if not (wanted := [(targets[clip.category], clip) for clip in clips if targets[clip.category] >= 0]):
        raise UserError(f"Every class of {settings.videos} is left out.")
    return wanted


def _check_start(start: Run, settings: ViewpointSettings, classes: list[str], data: Dataset) -> None:
    theirs = (dict(ViewpointSettings(**start.record["settings"])) if start.is_estimator else {}) | {
        "classes": start.classes
    }
    theirs |= {name: start.record["trained_on"][name] for name in ("views", "tilt")}
    own = {name: getattr(settings, name) for name in SHAPE} | {"size": settings.side, "classes": classes}
    own |= {name: data.settings[name] for name in ("views", "tilt")}
    if others := [f"{name} {theirs.get(name)}" for name in own if theirs.get(name) != own[name]]:
        raise UserError(f"To start from {start.folder}, this run must match it in: {some(others)}.")
