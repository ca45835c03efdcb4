"""Running models over a data set. Answers are stored, so a rerun computes only what is missing."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch

from viewsphere.benchmarks.corruptions import NAMES, SEVERITIES, CorruptedImages
from viewsphere.shards.reader import Dataset
from viewsphere.support.files import replacing
from viewsphere.support.hardware import worker_count
from viewsphere.support.identity import digest
from viewsphere.support.progress import progress
from viewsphere.training import ranks
from viewsphere.training.inference import predict_groups
from viewsphere.training.loading import Images, decoding_workers, in_batches, own_cores
from viewsphere.training.runs import Run


class Predictor:
    """Each batch is made once, and shown to every model that still needs it."""

    def __init__(
        self, runs: list[Run], dataset: Dataset, folder: Path, device: torch.device, workers: int | None
    ) -> None:
        self._runs, self._dataset, self._folder, self._device, self._workers = runs, dataset, folder, device, workers

    def clean(self) -> list[np.ndarray]:
        """For each run, (N,) classes."""
        jobs = {"clean": in_batches(np.arange(len(self._dataset)), self._dataset.settings["size"])}
        workers = decoding_workers(self._workers, self._device)
        return [known["clean"] for known in self._answers("", jobs, Images(self._dataset), len(self._dataset), workers)]

    def corrupted(self, subset: np.ndarray, seed: int) -> list[np.ndarray]:
        """For each run, (corruption, severity, sample of the subset) classes."""
        parts = in_batches(subset, self._dataset.settings["size"])
        jobs = {name: [(name, severity, part) for severity in SEVERITIES for part in parts] for name in NAMES}
        protocol, count = digest(["imagecorruptions", subset.tolist(), seed]), len(SEVERITIES) * len(subset)
        workers = worker_count(self._workers, own_cores())
        stored = self._answers(protocol, jobs, CorruptedImages(self._dataset, seed), count, workers)
        return [np.stack([known[name].reshape(len(SEVERITIES), -1) for name in NAMES]) for known in stored]

    def _answers(
        self, protocol: str, jobs: dict[str, Any], make: Callable[[Any], torch.Tensor], count: int, workers: int
    ) -> list[dict[str, np.ndarray]]:
        """For each run, the `count` answers to each name's jobs."""
        facts = [[run.record["weights_sha256"], run.record["trained_on"]["size"]] for run in self._runs]
        paths = [self._folder / f"{digest([*own, self._dataset.identity, protocol])[:32]}.npz" for own in facts]
        answers = ranks.by_leader(lambda: [dict(np.load(path)) if path.exists() else {} for path in paths])
        lacking = {name: ns for name in jobs if (ns := [n for n, known in enumerate(answers) if name not in known])}
        models = {n: self._runs[n].model(self._device) for n in set().union(*lacking.values())}
        groups = [([models[n] for n in takers], jobs[name]) for name, takers in lacking.items()]
        title = f"score {self._dataset.folder.name}, {'corrupted' if protocol else 'clean'}"
        with (
            progress(title, count * len(lacking)) as advance,
            closing(predict_groups(groups, make, workers, advance)) as predictions,
        ):
            for name, fresh in zip(lacking, predictions, strict=True):
                for n, predicted in zip(lacking[name], fresh, strict=True):
                    answers[n][name] = predicted.astype(np.int32)
                    if ranks.rank() == 0:
                        with replacing(paths[n]) as file:
                            np.savez_compressed(file, **answers[n])
        return answers
