"""From right and wrong answers to accuracies. All are shares from 0 to 1."""

from dataclasses import dataclass

import numpy as np

from viewsphere.benchmarks.corruptions import NAMES
from viewsphere.shards.reader import Dataset


@dataclass(frozen=True)
class Corrupted:
    count: int
    #: On exactly the images that were corrupted.
    clean: float
    #: The mean over corruptions and severities.
    accuracy: float
    by_severity: list[float]
    by_corruption: dict[str, list[float]]


@dataclass(frozen=True)
class Tally:
    count: int
    accuracy: float
    #: The mean of `by_class`, in which each class weighs the same.
    class_accuracy: float
    by_class: dict[str, float]
    corrupted: Corrupted | None


@dataclass(frozen=True)
class Score:
    """One model on one data set. A part with no samples is None."""

    run: str
    dataset: str
    all: Tally
    #: Views inside, and outside, the range that this model trained on.
    id: Tally | None
    ood: Tally | None
    known_objects: Tally | None
    new_objects: Tally | None


@dataclass(frozen=True)
class Answers:
    dataset: Dataset
    #: (N,) bool.
    right: np.ndarray
    #: (S,) sample numbers, and (corruption, severity, S) bool.
    subset: np.ndarray
    right_when_corrupted: np.ndarray | None

    def tally(self, chosen: np.ndarray) -> Tally | None:
        """Over the samples of an (N,) mask."""
        if not chosen.any():
            return None
        right, targets = self.right[chosen], self.dataset.targets[chosen]
        by_class = {self.dataset.classes[t]: float(right[targets == t].mean()) for t in np.unique(targets)}
        corrupted = None
        if self.right_when_corrupted is not None and (part := chosen[self.subset]).any():
            table = self.right_when_corrupted[..., part].mean(axis=2)
            clean = float(self.right[self.subset[part]].mean())
            by_name = dict(zip(NAMES, table.tolist(), strict=True))
            corrupted = Corrupted(int(part.sum()), clean, float(table.mean()), table.mean(axis=0).tolist(), by_name)
        return Tally(len(right), float(right.mean()), float(np.mean(list(by_class.values()))), by_class, corrupted)
