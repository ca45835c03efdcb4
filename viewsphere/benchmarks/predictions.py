"""Running models over a data set. Answers are stored, so a rerun computes only what is missing."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from viewsphere.benchmarks.corruptions.names import NAMES, REVISION, SEVERITIES
from viewsphere.benchmarks.entries import Entry
from viewsphere.benchmarks.samples import Batch, Job, Stored, batches_of, corrupted
from viewsphere.support.files import replacing
from viewsphere.support.identity import digest
from viewsphere.support.progress import progress
from viewsphere.training import ranks
from viewsphere.training.devices import sent
from viewsphere.training.inference import predict_groups


@dataclass
class Predictor:
    """Each batch is made once, and shown to every model that still needs it. The entries share one data set."""

    folder: Path
    device: torch.device
    workers: int
    seed: int

    def plain(
        self, entries: Sequence[Entry], kind: str, samples: np.ndarray, make: Callable[[Job], Batch] | None = None
    ) -> list[np.ndarray]:
        jobs = {kind: [Job(kind, part) for part in batches_of(entries[0].data, samples)]}
        return [known[kind] for known in self._answers(entries, kind, [kind, samples.tolist()], jobs, make)]

    def corrupted(self, entries: Sequence[Entry], subset: np.ndarray) -> list[np.ndarray]:
        """For each entry, (corruption, severity, sample of the subset, column) answers."""
        parts = batches_of(entries[0].data, subset)
        jobs = {name: [Job(name, part, severity) for severity in SEVERITIES for part in parts] for name in NAMES}
        stored = self._answers(entries, "corrupted", [REVISION, subset.tolist(), self.seed], jobs, None)
        return [np.stack([known[n].reshape(len(SEVERITIES), len(subset), -1) for n in NAMES]) for known in stored]

    def _answers(
        self, entries: Sequence[Entry], title: str, protocol: Any, jobs: dict[str, list[Job]], make: Any
    ) -> list[dict[str, np.ndarray]]:
        """For each entry, the answers to each name's jobs."""
        data = entries[0].data
        shared = digest([data.identity, protocol])
        paths = [(own := entry.facts()) and self.folder / f"{digest([own, shared])[:32]}.npz" for entry in entries]
        answers = ranks.by_leader(lambda: [dict(np.load(path)) if path and path.exists() else {} for path in paths])
        lacking = {name: ns for name in jobs if (ns := [n for n, known in enumerate(answers) if name not in known])}
        if not lacking:
            return answers

        def finish(job: Job, batch: Batch) -> Batch:
            batch = [sent(run, self.device) for run in batch]
            return corrupted(batch, job, data, self.seed) if job.severity else batch

        models = {n: entries[n].answerer(self.device) for n in set().union(*lacking.values())}
        groups = [([models[n] for n in takers], jobs[name]) for name, takers in lacking.items()]
        total = sum(len(job.samples) for name in lacking for job in jobs[name])
        with (
            progress(f"score {data.folder.name}, {title}", total) as advance,
            closing(
                predict_groups(groups, make or Stored(data), self.workers, lambda j: advance(len(j.samples)), finish)
            ) as predictions,
        ):
            for name, fresh in zip(lacking, predictions, strict=True):
                for n, predicted in zip(lacking[name], fresh, strict=True):
                    answers[n][name] = predicted.astype(np.float32)
                    if paths[n] and ranks.rank() == 0:
                        with replacing(paths[n]) as file:
                            np.savez(file, **answers[n])
        return answers
