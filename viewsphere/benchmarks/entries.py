"""One model paired with one data set: the checks that they must pass, the model's answers, and which are right."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch

from viewsphere.benchmarks.class_maps import map_classes
from viewsphere.benchmarks.models import Model, ready
from viewsphere.benchmarks.samples import Batch, Job, Samples
from viewsphere.photos.labelled import LabelledPhotos
from viewsphere.shards.reader import Dataset
from viewsphere.support.aliases import Aliases
from viewsphere.support.errors import UserError, some
from viewsphere.training.inference import Answerer
from viewsphere.training.runs import Run


class Entry(ABC):
    #: (N,) each sample's class as the model numbers it, or -1 for one that is not scored.
    targets: np.ndarray

    def __init__(self, name: str, model: Run | Model, data: Samples) -> None:
        self.name, self.model, self.data = name, model, data
        if isinstance(model, Run):
            refuse_leaks(model, data)

    @abstractmethod
    def facts(self) -> Any:
        """All that decides the answers, beside the images. None if that cannot be told."""

    @abstractmethod
    def answerer(self, device: torch.device) -> Answerer: ...

    @abstractmethod
    def right(self, answers: np.ndarray, samples: Any) -> np.ndarray:
        """Whether the (N, columns) answers fit these samples."""

    @abstractmethod
    def confidence(self, answers: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def mistake(self, answers: np.ndarray, sample: int) -> str:
        """A caption for a wrong answer."""


def refuse_leaks(run: Run, data: Samples) -> None:
    if not isinstance(data, Dataset):
        if shared := np.count_nonzero(np.isin(data.geometries(), run.seen.get("photos", ()))):
            raise UserError(
                f"{shared} of the {len(data)} samples in {data.folder} are photos that {run.folder} has seen."
            )
        return
    if shared := np.count_nonzero(run.seen_samples(data)):
        raise UserError(
            f"{shared} of the {len(data)} samples in {data.folder} show a mesh from a camera that {run.folder} "
            "was trained or validated on. Score it on a data set rendered with --split test and an aim above 0."
        )
    if data.description["held_out"] and (known := run.known_objects(data)).any():
        names = [data.objects[index]["id"] for index in np.unique(data.rows["object"][known])]
        raise UserError(
            f"{data.folder} is a set of held-out objects, but {run.folder} has seen {some(names)}. "
            "Render the training set with the same --holdout and manifest."
        )


def _scores_in(output: Any) -> torch.Tensor:
    """Some networks return them under the name logits, or first in a tuple."""
    output = output.get("logits", ()) if isinstance(output, dict) else getattr(output, "logits", output)
    return torch.as_tensor(output[0] if isinstance(output, tuple) and output else output)


class ClassifierEntry(Entry):
    """An answer is a choice's number and its probability."""

    def __init__(self, name: str, model: Run | Model, data: Samples, aliases: Aliases) -> None:
        super().__init__(name, model, data)
        if isinstance(data, LabelledPhotos):
            raise UserError(f"{data.folder} has boxes and angles, for an estimator. {name} is a classifier.")
        self.map = map_classes(model.classes, data.classes, np.unique(data.targets), aliases, name, data.folder)
        self.targets = self.map.of_classes[data.targets]

    def facts(self) -> Any:
        record = self.model.record
        if isinstance(self.model, Run):
            own: Any = [record["weights_sha256"], record["trained_on"]["size"], record["settings"]["crop"]]
        else:
            own = record.get("identity")
        return own and [own, self.map.of_outputs.tolist()]

    def answerer(self, device: torch.device) -> Answerer:
        preprocess, network = ready(self.model, device)

        @torch.no_grad()
        def answer(job: Job, batch: Batch) -> np.ndarray:
            try:
                inputs = [preprocess(run) for run in batch]
                if len(inputs) > 1 and all(torch.is_tensor(x) and x.shape[1:] == inputs[0].shape[1:] for x in inputs):
                    inputs = [torch.cat(inputs)]
                outputs = [network(part) for part in inputs]
            except (RuntimeError, AssertionError) as error:
                if self.model.record["kind"] != "exported":
                    raise
                raise UserError(f"{self.name} refused its input. Check --model.input-size: {error}") from error
            return self._chosen(torch.cat([_scores_in(output) for output in outputs]), job)

        return answer

    def _chosen(self, outputs: torch.Tensor, job: Job) -> np.ndarray:
        """The choice whose outputs' probabilities have the greatest sum."""
        owners, scores = self.map.of_outputs, outputs.cpu().double().numpy()
        if scores.shape == (len(job.samples),) and np.isin(scores, np.arange(len(owners))).all():
            return np.column_stack([owners[scores.astype(int)], np.ones(len(scores))])
        if scores.shape != (len(job.samples), len(owners)):
            raise UserError(
                f"For {len(job.samples)} images {self.name} returned the shape {scores.shape}, but it has "
                f"{len(owners)} named classes. Name its outputs with --model.classes, or in viewsphere.Model."
            )
        if (np.isnan(scores) | np.isposinf(scores)).any():
            raise UserError(f"{self.name} returned NaN or infinity. Check its weights and preprocessing.")
        are_chances = scores.min() >= 0 and np.allclose(scores.sum(axis=1), 1, atol=0.01)
        scores = scores[:, owners >= 0]
        chances = scores if are_chances else np.exp(scores - scores.max(axis=1, keepdims=True))
        sums = chances @ np.eye(len(self.map.choices))[owners[owners >= 0]]
        return np.column_stack([sums.argmax(axis=1), sums.max(axis=1) / np.maximum(sums.sum(axis=1), 1e-30)])

    def right(self, answers: np.ndarray, samples: Any) -> np.ndarray:
        return answers[:, 0] == self.targets[samples]

    def confidence(self, answers: np.ndarray) -> np.ndarray:
        return answers[:, 1]

    def mistake(self, answers: np.ndarray, sample: int) -> str:
        choice = int(answers[sample, 0])
        return f"taken for {self.map.choices[choice] if choice >= 0 else 'another class'}"
