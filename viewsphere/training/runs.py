"""A trained model's folder, and what the model has seen."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from viewsphere.shards.reader import Dataset
from viewsphere.support.errors import UserError
from viewsphere.support.files import StrPath, read_record, replacing, sha256
from viewsphere.training.models import Classifier
from viewsphere.training.settings import RECORD, TrainSettings
from viewsphere.views.ranges import Views

FORMAT_VERSION = 1
WEIGHTS, SEEN, LOG = "model.pt", "seen.npz", "metrics.jsonl"


def read_run_record(folder: Path) -> dict[str, Any]:
    return read_record(folder / RECORD, "train", FORMAT_VERSION)


def save_seen(folder: Path, training: Dataset, val: Dataset | None) -> None:
    """Kept with the run, so that a leak is found even where the training set is not at hand."""
    used = [training, *([val] if val else [])]
    with replacing(folder / SEEN) as file:
        samples = np.unique(np.concatenate([dataset.fingerprints() for dataset in used]))
        geometries = np.unique(np.concatenate([dataset.geometries() for dataset in used]))
        np.savez(file, samples=samples, geometries=geometries)


class Run:
    """A finished training run."""

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder).absolute()
        self.record = read_run_record(self.folder)
        if not self.record["complete"]:
            raise UserError(f"{folder} is unfinished. Run the same `viewsphere train` command again to finish it.")
        self.classes: list[str] = self.record["classes"]
        self.train_accuracy: float = self.record["train_accuracy"]

    def model(self, device: torch.device | str = "cpu") -> Classifier:
        if sha256(self.folder / WEIGHTS) != self.record["weights_sha256"]:
            raise UserError(
                f"{self.folder / WEIGHTS} is not the file that this run wrote. Run `viewsphere train` again."
            )
        settings = TrainSettings(**self.record["settings"])
        model = Classifier(settings, len(self.classes), self.record["trained_on"]["size"], first_weights=False)
        model.network.load_state_dict(torch.load(self.folder / WEIGHTS, "cpu", weights_only=True))
        return model.to(device).eval()

    @cached_property
    def _seen(self) -> dict[str, np.ndarray]:
        with np.load(self.folder / SEEN) as stored:
            return dict(stored)

    def seen_samples(self, dataset: Dataset) -> np.ndarray:
        """(N,) bool: the same mesh from the same camera was trained or validated on."""
        return np.isin(dataset.fingerprints(), self._seen["samples"])

    def known_objects(self, dataset: Dataset) -> np.ndarray:
        """(N,) bool: the same mesh was trained or validated on, from any camera."""
        return np.isin(dataset.geometries(), self._seen["geometries"])

    def familiar_views(self, dataset: Dataset) -> np.ndarray:
        """(N,) bool: the angles lie in the ranges that the training views were drawn from. The rest are OOD."""
        rows, trained_on = dataset.rows, self.record["trained_on"]
        least, most = trained_on["tilt"]
        inside = Views.parse(trained_on["views"]).contains(rows["azimuth"], rows["polar"])
        return inside & (rows["tilt"] >= least - 1e-8) & (rows["tilt"] <= most + 1e-8)
