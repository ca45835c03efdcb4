"""What models are scored on, and how it reaches them in batches."""

import itertools
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from viewsphere.benchmarks.corruptions.batches import corrupt
from viewsphere.photos.folder import ClassFolders, Pictures
from viewsphere.photos.labelled import LabelledPhotos
from viewsphere.shards.layout import DESCRIPTION
from viewsphere.shards.reader import Dataset
from viewsphere.support.errors import UserError
from viewsphere.support.files import StrPath
from viewsphere.training.loading import as_batch, in_batches

Samples = Dataset | ClassFolders | LabelledPhotos
#: uint8 (N, 3, H, W) images, in runs of one size.
Batch = list[torch.Tensor]
_USUAL_PHOTO_SIZE = 512


def open_samples(data: StrPath | Samples, photo_size: int) -> Samples:
    if not isinstance(data, str | os.PathLike):
        return data
    if not (path := Path(data)).exists():
        raise UserError(f"There is no {path}. Give a data set, a folder of classes' folders, or labelled photos.")
    if path.is_file() or (path / "Annotations").is_dir():
        return LabelledPhotos(path, "val")
    return (
        Dataset(path)
        if (path / DESCRIPTION).exists() or any(path.glob("shard-*.tar"))
        else ClassFolders(path, photo_size)
    )


def by_short_name(paths: Sequence[Path]) -> list[str]:
    """The fewest last parts of the paths that tell them apart."""
    parts = [path.resolve().parts[1:] for path in paths]
    depth = next(n for n in itertools.count(1) if len({own[-n:] for own in parts}) == len(set(parts)))
    return ["/".join(own[-depth:]) for own in parts]


def has_backgrounds(data: Samples) -> bool:
    return isinstance(data, Dataset) and "background" in data.settings["passes"]


class Job(NamedTuple):
    #: A corruption's name if there is a severity. Otherwise "clean", "background" or what an estimator asks for.
    kind: str
    samples: np.ndarray
    severity: int = 0


def batches_of(data: Samples | Pictures, samples: np.ndarray) -> list[np.ndarray]:
    return in_batches(samples, data.settings["size"] if isinstance(data, Dataset) else _USUAL_PHOTO_SIZE)


def in_runs(images: Iterable[np.ndarray]) -> Batch:
    return [as_batch(same) for _, same in itertools.groupby(images, np.shape)]


@dataclass
class Stored:
    """Turns a job into its images, as they are stored."""

    data: Samples | Pictures

    def __call__(self, job: Job) -> Batch:
        is_background = job.kind == "background" and isinstance(self.data, Dataset)
        return in_runs(map(getattr(self.data, "background" if is_background else "image"), job.samples))


def corrupted(batch: Batch, job: Job, data: Samples | Pictures, seed: int) -> Batch:
    keys = map(data.key, job.samples)
    return [corrupt(run, job.kind, job.severity, seed, keys=list(itertools.islice(keys, len(run)))) for run in batch]
