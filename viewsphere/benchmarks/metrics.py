"""From right and wrong answers to accuracies. All are shares from 0 to 1."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from viewsphere.benchmarks.corruptions.names import COMMON, NAMES
from viewsphere.benchmarks.entries import Entry
from viewsphere.benchmarks.estimators import EstimatorEntry
from viewsphere.benchmarks.intervals import interval
from viewsphere.photos.labelled import LabelledPhotos
from viewsphere.shards.reader import Dataset
from viewsphere.training.runs import Run

Interval = tuple[float, float] | None
PARTS = ("all", "id", "ood", "mirrored", "not_mirrored", "known_objects", "new_objects", "easy")
#: The upper ends of the bands of angular distance from the training range.
DISTANCES = (0, 10, 20, 30, 45, 60, 90, 120, 180)
_SHUFFLES = 20


@dataclass(frozen=True)
class Corrupted:
    count: int
    #: On exactly the images that were corrupted.
    clean: float
    #: The mean over corruptions and severities.
    accuracy: float
    interval: Interval
    by_severity: list[float]
    by_corruption: dict[str, list[float]]


@dataclass(frozen=True)
class Tally:
    count: int
    objects: int
    accuracy: float
    interval: Interval
    #: The mean of `by_class`, in which each class weighs the same.
    class_accuracy: float
    by_class: dict[str, float]
    corrupted: Corrupted | None
    #: An estimator's median errors in degrees, and how often it has the right bin.
    pose: dict[str, Any] | None


@dataclass(frozen=True)
class Control:
    """On the images without their objects."""

    accuracy: float
    interval: Interval
    #: What the same answers score when they are dealt to other images.
    guessing: float


@dataclass(frozen=True)
class Score:
    """One model on one data set. A part with no samples is None."""

    run: str
    dataset: str
    all: Tally
    #: Views inside, and outside, the range that this model trained on.
    id: Tally | None
    ood: Tally | None
    #: The OOD views whose mirror image is a training view, and the others.
    mirrored: Tally | None
    not_mirrored: Tally | None
    known_objects: Tally | None
    new_objects: Tally | None
    #: Of labelled photos, the objects that are neither truncated nor occluded.
    easy: Tally | None
    by_distance: list[dict[str, float]]
    background: Control | None
    #: A detector's scores in percent, on the stored "pictures" and on composed "scenes".
    detection: dict[str, Any]


@dataclass
class Answers:
    """All that one model said about one data set."""

    entry: Entry
    dataset: str
    clean: np.ndarray
    subset: np.ndarray
    when_corrupted: np.ndarray | None = None
    on_background: np.ndarray | None = None
    embeddings: np.ndarray | None = None
    detection: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def right(self) -> np.ndarray:
        return self.entry.right(self.clean, slice(None))

    @cached_property
    def right_when_corrupted(self) -> np.ndarray:
        """(corruption, severity, sample of the subset) bool."""
        assert self.when_corrupted is not None
        return np.array([[self.entry.right(own, self.subset) for own in kind] for kind in self.when_corrupted])

    @cached_property
    def objects(self) -> np.ndarray:
        return self.entry.data.geometries()

    @cached_property
    def parts(self) -> dict[str, np.ndarray]:
        """An (N,) mask for each of PARTS."""
        model, data, scored = self.entry.model, self.entry.data, self.entry.targets >= 0
        masks = {"all": scored}
        if isinstance(data, Dataset) and model.views:
            azimuth, polar = data.rows["azimuth"], data.rows["polar"]
            familiar = model.familiar_views(data) if isinstance(model, Run) else model.views.contains(azimuth, polar)
            mirrors = model.views.contains(-azimuth % 360, polar) & ~model.views.contains(azimuth, polar)
            masks |= {"id": familiar, "ood": ~familiar, "mirrored": mirrors, "not_mirrored": ~familiar & ~mirrors}
        if isinstance(data, Dataset) and isinstance(model, Run):
            masks |= {"known_objects": (known := model.known_objects(data)), "new_objects": ~known}
        if isinstance(data, LabelledPhotos):
            masks["easy"] = data.labels.easy
        return {name: scored & masks.get(name, False) for name in PARTS}

    @cached_property
    def bands(self) -> np.ndarray | None:
        """(N,) positions in DISTANCES."""
        data, views = self.entry.data, self.entry.model.views
        if not (isinstance(data, Dataset) and views):
            return None
        return np.searchsorted(DISTANCES, views.distance(data.rows["azimuth"], data.rows["polar"]))

    def tally(self, chosen: np.ndarray) -> Tally | None:
        if not chosen.any():
            return None
        entry, right, objects = self.entry, self.right[chosen], self.objects[chosen]
        targets = entry.data.targets[chosen]
        by_class = {entry.data.classes[t]: float(right[targets == t].mean()) for t in np.unique(targets)}
        return Tally(
            len(right),
            len(np.unique(objects)),
            float(right.mean()),
            interval(right[None], objects),
            float(np.mean(list(by_class.values()))),
            by_class,
            self._corrupted(chosen[self.subset]),
            entry.pose_scores(self.clean, chosen) if isinstance(entry, EstimatorEntry) else None,
        )

    def _corrupted(self, part: np.ndarray) -> Corrupted | None:
        if self.when_corrupted is None or not part.any():
            return None
        right, samples = self.right_when_corrupted[..., part], self.subset[part]
        table, limits = right.mean(axis=2), interval(right.mean(axis=(0, 1))[None], self.objects[samples])
        by_name, clean = dict(zip(NAMES, table.tolist(), strict=True)), float(self.right[samples].mean())
        return Corrupted(len(samples), clean, float(table.mean()), limits, table.mean(axis=0).tolist(), by_name)

    def _control(self) -> Control | None:
        if self.on_background is None:
            return None
        entry, samples, chance = self.entry, np.flatnonzero(self.parts["all"]), np.random.default_rng(0)
        # An estimator is told the class, so a guess may use that.
        told = entry.targets[samples] * isinstance(entry, EstimatorEntry)
        samples, told = samples[np.argsort(told, kind="stable")], np.sort(told)
        dealt = (samples[np.lexsort((chance.random(len(samples)), told))] for _ in range(_SHUFFLES))
        guessing = np.mean([entry.right(self.on_background[others], samples).mean() for others in dealt])
        right = entry.right(self.on_background[samples], samples)
        return Control(float(right.mean()), interval(right[None], self.objects[samples]), float(guessing))

    @cached_property
    def score(self) -> Score:
        by_distance = [
            {"up_to": limit, "count": int(chosen.sum()), "accuracy": float(self.right[chosen].mean())}
            for band, limit in enumerate(DISTANCES)
            if self.bands is not None and (chosen := self.parts["all"] & (self.bands == band)).any()
        ]
        whole = self.tally(self.parts["all"])
        tallies: Any = {n: whole if (m == self.parts["all"]).all() else self.tally(m) for n, m in self.parts.items()}
        tallies |= {"by_distance": by_distance, "background": self._control(), "detection": self.detection}
        return Score(self.entry.name, self.dataset, **tallies)


def corruption_errors(own: list[Corrupted], baseline: list[Corrupted]) -> dict[str, Any]:
    """Hendrycks and Dietterich's measures, from the mean errors over seeds. 1 is as good as the baseline."""

    def ratios(relative: bool) -> dict[str, float | None]:
        def errors(scores: list[Corrupted], name: str) -> float:
            return float(np.mean([(c.clean if relative else 1) - np.array(c.by_corruption[name]) for c in scores]))

        # A baseline that a corruption does not harm gives nothing to divide by.
        return {n: errors(own, n) / theirs if (theirs := errors(baseline, n)) > 1e-9 else None for n in NAMES}

    def mean(by_name: dict[str, Any]) -> float | None:
        common = [by_name[name] for name in COMMON]
        return None if None in common else float(np.mean(common))

    plain, relative = ratios(False), ratios(True)
    return {"mCE": mean(plain), "relative_mCE": mean(relative), "CE": plain, "relative_CE": relative}
