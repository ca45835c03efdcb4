"""A viewpoint estimator paired with a data set, and what a detector finds in it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image

from viewsphere.benchmarks.entries import Entry
from viewsphere.benchmarks.samples import Batch, Job, Samples, has_backgrounds, in_runs
from viewsphere.photos.folder import ClassFolders
from viewsphere.photos.labelled import LabelledPhotos
from viewsphere.photos.labels import BIN_COUNTS, Labels
from viewsphere.shards.reader import Dataset
from viewsphere.support.aliases import Aliases, one_each
from viewsphere.support.errors import UserError
from viewsphere.support.seeds import seed_of
from viewsphere.training.inference import Answerer
from viewsphere.training.runs import Run
from viewsphere.viewpoint.angles import apart, bin_of, pose_error, read_out
from viewsphere.viewpoint.detector import Detector
from viewsphere.viewpoint.networks import load_estimator
from viewsphere.viewpoint.pictures import Picture
from viewsphere.viewpoint.scoring import WITHIN, detection_scores, estimates_as_labels
from viewsphere.viewpoint.sources import Renders

_MOST_SCENES, _MOST_EMBEDDED = 1000, 400


class EstimatorEntry(Entry):
    """An answer has `angles.COLUMNS`. It is for the true box and class, and right if it is within 30 degrees."""

    model: Run
    data: Dataset | LabelledPhotos

    def __init__(self, name: str, run: Run, data: Samples, aliases: Aliases) -> None:
        super().__init__(name, run, data)
        if isinstance(data, ClassFolders):
            raise UserError(f"{data.folder} has no boxes or angles. Give {name} a data set or a CSV file of labels.")
        self.angles, self.boxes, self.is_detector = (
            data.angles(),
            data.boxes(),
            run.record["settings"]["architecture"] == "detector",
        )
        has_pose = ~np.isnan(self.angles[:, 0])
        if not has_pose.any():
            raise UserError(f"{data.folder} has no object with a known front and azimuth.")
        shown, lookup = np.unique(data.targets[has_pose]), np.full(len(data.classes), -1)
        lookup[shown] = one_each([data.classes[target] for target in shown], aliases, run.classes, name, data.folder)
        #: Also for the objects with no pose, which a detector should still find.
        self.classes = lookup[data.targets]
        is_scored = has_pose & (~data.labels.difficult if isinstance(data, LabelledPhotos) else True)
        self.targets = np.where(is_scored, self.classes, -1)
        if self.targets.max() < 0:
            raise UserError(f"Every class of {data.folder} is left out.")
        self._lookup = lookup

    def facts(self) -> Any:
        return [self.model.record["weights_sha256"], self.model.record["settings"]["size"], self._lookup.tolist()]

    def answerer(self, device: torch.device) -> Answerer:
        model = load_estimator(self.model, device)

        def answer(job: Job, batch: Batch) -> np.ndarray:
            images = [Image.fromarray(image) for run in batch for image in run.permute(0, 2, 3, 1).cpu().numpy()]
            if job.kind in ("pictures", "scenes"):
                assert isinstance(model, Detector)
                found = zip(job.samples, model.detect(images), strict=True)
                rows = (
                    (np.full(len(d.scores), n), d.classes, d.scores, d.boxes, read_out(d.distributions))
                    for n, d in found
                )
                return np.concatenate([np.column_stack(columns) for columns in rows])
            # A box would give the outline away.
            boxes = [(0, 0, *image.size) for image in images] if job.kind == "background" else self.boxes[job.samples]
            pictures = map(Picture.unposed, images, boxes, self.classes[job.samples, None].clip(min=0))
            distributions, embeddings = model.estimate(list(pictures))
            return embeddings if job.kind == "embeddings" else read_out(distributions)

        return answer

    def errors(self, answers: np.ndarray, samples: Any) -> np.ndarray:
        return pose_error(answers[:, :3].astype(float), self.angles[samples])

    def right(self, answers: np.ndarray, samples: Any) -> np.ndarray:
        return self.errors(answers, samples) < WITHIN

    def confidence(self, answers: np.ndarray) -> np.ndarray:
        return answers[:, 3]

    def mistake(self, answers: np.ndarray, sample: int) -> str:
        (error,) = self.errors(answers[[sample]], [sample])
        return f"{error:.0f}° off, azimuth {self.angles[sample, 0]:.0f}° taken for {answers[sample, 0]:.0f}°"

    def pose_scores(self, answers: np.ndarray, chosen: np.ndarray) -> dict[str, Any]:
        own, azimuths, targets = answers[chosen], self.angles[chosen, 0], self.targets[chosen]
        errors = self.errors(own, chosen)
        same = {str(k): bin_of(own[:, 4 + n], k) == bin_of(azimuths, k) for n, k in enumerate(BIN_COUNTS)}
        return {
            "median_error": float(np.median(errors)),
            "class_median_error": float(np.mean([np.median(errors[targets == t]) for t in np.unique(targets)])),
            "median_azimuth_error": float(np.median(apart(own[:, 0], azimuths))),
            "right_bin": {count: float(right.mean()) for count, right in same.items()},
        }

    @cached_property
    def embedded(self) -> np.ndarray:
        """The samples of one class whose embeddings are plotted: aeroplanes as in the paper, or the commonest."""
        counts = np.bincount(self.targets[self.targets >= 0], minlength=len(self.model.classes))
        counts = counts * [len(self.data) if name in ("aeroplane", "airplane") else 1 for name in self.model.classes]
        own = np.flatnonzero(self.targets == counts.argmax())
        return np.sort(np.random.default_rng(0).permutation(own)[:_MOST_EMBEDDED])


@dataclass
class Searched:
    """The pictures that a detector searches: the stored ones, or scenes composed from a data set's."""

    entry: EstimatorEntry
    kind: str

    @classmethod
    def all_of(cls, entry: EstimatorEntry) -> list["Searched"]:
        kinds = ("pictures", "scenes") if has_backgrounds(entry.data) else ("pictures",)
        return [cls(entry, kind) for kind in kinds if entry.is_detector]

    @cached_property
    def _names(self) -> list[str]:
        data = self.entry.data
        if isinstance(data, LabelledPhotos):
            return list(data.files)
        return list(map(str, range(min(len(data), _MOST_SCENES) if self.kind == "scenes" else len(data))))

    @cached_property
    def _renders(self) -> Renders:
        assert isinstance(self.entry.data, Dataset)
        return Renders(self.entry.data, self.entry.classes, ("truncation", "occlusion"))

    def __len__(self) -> int:
        return len(self._names)

    def scene(self, number: int) -> Picture:
        chance = np.random.default_rng(seed_of("scene", number))
        return self._renders.scene(self._renders.reference(chance), self.entry.model.record["settings"]["size"], chance)

    def __call__(self, job: Job) -> Batch:
        data = self.entry.data
        if isinstance(data, LabelledPhotos):
            return in_runs(np.asarray(data.picture(self._names[number])) for number in job.samples)
        return in_runs(np.asarray(self.scene(n).image) if self.kind == "scenes" else data.image(n) for n in job.samples)

    def truth(self) -> Labels:
        entry, names = self.entry, np.array(self.entry.model.classes)
        if self.kind == "scenes":
            scenes = map(self.scene, range(len(self)))
            return Labels.joined(
                [Labels.of([n] * len(s.boxes), names[s.classes], s.boxes, s.angles) for n, s in enumerate(scenes)]
            )
        if isinstance(entry.data, LabelledPhotos):
            labels = entry.data.labels
            flags = {"difficult": labels.difficult, "easy": labels.easy}
            return Labels.of(labels.image, names[entry.classes], entry.boxes, entry.angles, **flags)[entry.classes >= 0]
        return Labels.of(self._names, names[entry.classes], entry.boxes, entry.angles)[entry.classes >= 0]

    def scores(self, rows: np.ndarray) -> dict[str, Any]:
        images, classes = np.array(self._names)[rows[:, 0].astype(int)], np.array(self.entry.model.classes)
        found = estimates_as_labels(images, classes[rows[:, 1].astype(int)], rows[:, 3:7], rows[:, 2], rows[:, 7:])
        truth = self.truth()
        has_others = bool(set(truth.category.tolist()) - {"bottle"})
        return detection_scores(truth, found, ("bottle",) if has_others else ()) | {"pictures": len(self)}
