"""A trained model's folder, and what the model has seen."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from viewsphere.shards.reader import Dataset
from viewsphere.support.errors import UserError
from viewsphere.support.files import StrPath, sha256
from viewsphere.training.models import Classifier
from viewsphere.training.settings import TrainSettings, read_run_record
from viewsphere.views.ranges import Views

WEIGHTS, SEEN = "model.pt", "seen.npz"


def refuse_test_split(dataset: Dataset) -> None:
    if dataset.settings["split"] == "test":
        raise UserError(f"{dataset.folder} is a test split. Train on a data set rendered with --split train.")


def seen_in(used: Sequence[Dataset]) -> dict[str, np.ndarray]:
    """Kept with the run, so that a leak is found even where the training set is not at hand."""
    return {
        "samples": np.unique(np.concatenate([dataset.fingerprints() for dataset in used])),
        "geometries": np.unique(np.concatenate([dataset.geometries() for dataset in used])),
    }


class Run:
    """A finished training run."""

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder).absolute()
        self.record: dict[str, Any] = read_run_record(self.folder)
        if not self.record["complete"]:
            raise UserError(f"{folder} is unfinished. Run the same training command again to finish it.")
        self.classes: list[str] = self.record["classes"]
        self.train_accuracy: float = self.record["train_accuracy"]
        self.is_estimator: bool = self.record["kind"] == "estimator"
        #: Photos and videos may show any view, so after those none is unseen.
        self._saw_photos = bool(self.is_estimator and len(self.seen["photos"]))
        self.views = Views.parse("full" if self._saw_photos else self.record["trained_on"]["views"])

    def weights(self) -> dict[str, torch.Tensor]:
        if sha256(self.folder / WEIGHTS) != self.record["weights_sha256"]:
            raise UserError(f"{self.folder / WEIGHTS} is not the file that this run wrote. Run the training again.")
        return torch.load(self.folder / WEIGHTS, "cpu", weights_only=True)

    def model(self, device: torch.device | str = "cpu") -> Classifier:
        if self.is_estimator:
            raise UserError(f"{self.folder} holds a viewpoint estimator. Open it with viewsphere.load_estimator.")
        settings = TrainSettings(**self.record["settings"])
        with torch.random.fork_rng(devices=[]):
            model = Classifier(settings, len(self.classes), self.record["trained_on"]["size"], first_weights=False)
        model.network.load_state_dict(self.weights())
        return model.to(device).eval()

    @cached_property
    def seen(self) -> dict[str, np.ndarray]:
        with np.load(self.folder / SEEN) as stored:
            return dict(stored)

    def seen_samples(self, dataset: Dataset) -> np.ndarray:
        """(N,) bool: the same mesh from the same camera was trained or validated on."""
        return np.isin(dataset.fingerprints(), self.seen["samples"])

    def known_objects(self, dataset: Dataset) -> np.ndarray:
        """(N,) bool: the same mesh was trained or validated on, from any camera."""
        return np.isin(dataset.geometries(), self.seen["geometries"])

    def familiar_views(self, dataset: Dataset) -> np.ndarray:
        """(N,) bool: the angles lie in the ranges that the training views were drawn from. The rest are OOD."""
        rows, (least, most) = dataset.rows, (-180, 180) if self._saw_photos else self.record["trained_on"]["tilt"]
        inside = self.views.contains(rows["azimuth"], rows["polar"])
        return inside & (rows["tilt"] >= least - 1e-8) & (rows["tilt"] <= most + 1e-8)
