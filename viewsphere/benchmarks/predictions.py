"""Running models over a data set. Answers are stored, so a rerun computes only what is missing."""

from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
import torch

from viewsphere.benchmarks.corruptions import NAMES, SEVERITIES, CorruptedImages
from viewsphere.shards.reader import Dataset
from viewsphere.support.files import replacing
from viewsphere.support.hardware import worker_count
from viewsphere.support.identity import digest
from viewsphere.support.progress import progress
from viewsphere.training.loading import Images, decoding_workers, in_batches, made_ahead
from viewsphere.training.runs import Run


class Predictor:
    """Each batch is made once, and shown to every model that still needs it."""

    def __init__(
        self, runs: list[Run], dataset: Dataset, folder: Path, device: torch.device, workers: int | None
    ) -> None:
        self._runs, self._dataset, self._folder, self._device, self._workers = runs, dataset, folder, device, workers

    def clean(self) -> list[np.ndarray]:
        """For each run, (N,) classes."""
        jobs = in_batches(np.arange(len(self._dataset)), self._dataset.settings["size"])

        def batches(names: list[str]) -> Iterator[tuple[str, torch.Tensor]]:
            workers = decoding_workers(self._workers, self._device)
            return (("clean", images) for _, images in made_ahead(Images(self._dataset), jobs, workers))

        return [answers["clean"] for answers in self._answers("clean", "", ["clean"], len(self._dataset), batches)]

    def corrupted(self, subset: np.ndarray, seed: int) -> list[np.ndarray]:
        """For each run, (corruption, severity, sample of the subset) classes."""
        parts = in_batches(subset, self._dataset.settings["size"])

        def batches(names: list[str]) -> Iterator[tuple[str, torch.Tensor]]:
            jobs = [(name, severity, part) for name in names for severity in SEVERITIES for part in parts]
            made = made_ahead(CorruptedImages(self._dataset, seed), jobs, worker_count(self._workers))
            return ((job[0], images) for job, images in made)

        protocol = digest(["imagecorruptions", subset.tolist(), seed])
        stored = self._answers("corrupted", protocol, NAMES, len(SEVERITIES) * len(subset), batches)
        return [np.stack([answers[name].reshape(len(SEVERITIES), -1) for name in NAMES]) for answers in stored]

    def _answers(
        self,
        title: str,
        protocol: str,
        names: list[str],
        count: int,
        batches: Callable[[list[str]], Iterator[tuple[str, torch.Tensor]]],
    ) -> list[dict[str, np.ndarray]]:
        """For each run, `count` answers under each name."""
        keys = [
            digest([run.record["weights_sha256"], run.record["trained_on"]["size"], self._dataset.identity, protocol])
            for run in self._runs
        ]
        paths = [self._folder / f"{key[:32]}.npz" for key in keys]
        answers = [dict(np.load(path)) if path.exists() else {} for path in paths]
        missing = [name for name in names if any(name not in known for known in answers)]
        if not missing:
            return answers
        models = {n: run.model(self._device) for n, run in enumerate(self._runs) if set(names) - set(answers[n])}
        with progress(f"score {self._dataset.folder.name}, {title}", count * len(missing)) as advance:
            for name, group in groupby(batches(missing), key=lambda batch: batch[0]):
                fresh: dict[int, list[torch.Tensor]] = {n: [] for n in models if name not in answers[n]}
                for _, images in group:
                    for n, predicted in fresh.items():
                        predicted.append(models[n].predict(images))
                    advance(len(images))
                for n, predicted in fresh.items():
                    answers[n][name] = torch.cat(predicted).numpy().astype(np.int32)
                    with replacing(paths[n]) as file:
                        np.savez_compressed(file, **answers[n])
        return answers
