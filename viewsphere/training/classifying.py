"""`train`: a classifier from a data set."""

import math
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from viewsphere.shards.reader import Dataset
from viewsphere.support.errors import UserError, some
from viewsphere.support.files import StrPath
from viewsphere.support.seeds import seed_of
from viewsphere.support.settings import Device
from viewsphere.training import ranks
from viewsphere.training.devices import choose_device, compiled, sent, tuned_convolutions
from viewsphere.training.feeding import Feed
from viewsphere.training.inference import predict_groups
from viewsphere.training.loading import Images, decoding_workers, epoch_batches, in_batches
from viewsphere.training.loop import run_training
from viewsphere.training.models import Classifier, check_fits
from viewsphere.training.runs import Run, refuse_test_split, seen_in
from viewsphere.training.settings import TrainSettings
from viewsphere.training.trainer import PLATEAU_SHARE, Trainer, plateau_rate, shared

_EPOCHS_A_STEP_DOWN = 10


@tuned_convolutions()
def train(
    dataset: StrPath | Dataset,
    out: StrPath,
    settings: TrainSettings | None = None,
    *,
    val: StrPath | Dataset | None = None,
    workers: int | None = None,
    device: Device = "auto",
) -> Run:
    """Train a classifier. The result is the last epoch, or the best one on `val` if that is given."""
    settings, folder = settings or TrainSettings(), Path(out)
    data, val_data = Dataset.of(dataset), None if val is None else Dataset.of(val)
    check_fits(settings, data.settings["size"])
    _check_data(data, val_data)
    inputs = {
        "kind": "classifier",
        "settings": settings.model_dump(exclude={"epochs", "compile"}) | {"weight_decay": settings.decay},
        "classes": data.classes,
        "trained_on": data.settings,
        "dataset": data.identity,
        "val": val_data and val_data.identity,
    }
    chosen = choose_device(device)
    run_training(
        folder,
        inputs,
        {"epochs": settings.epochs},
        seen_in([data, *([val_data] if val_data else [])]),
        lambda: ClassifierTrainer(settings, data, val_data, chosen, decoding_workers(workers, chosen)),
        chosen,
    )
    return Run(folder)


def _check_data(data: Dataset, val: Dataset | None) -> None:
    if len(np.unique(data.targets)) < 2:
        raise UserError(f"{data.folder} shows one class, and a classifier needs two. Give each category a folder.")
    refuse_test_split(data)
    if val and (val.settings["split"] != "val" or np.isin(val.fingerprints(), data.fingerprints()).any()):
        raise UserError(f"{val.folder} cannot choose the epoch: that takes other samples, rendered with --split val.")
    if val and (strange := sorted(set(val.classes) - set(data.classes))):
        raise UserError(f"{val.folder} has classes that {data.folder} lacks: {some(strange)}.")


def augmented(images: torch.Tensor, shift: float, flips: bool) -> torch.Tensor:
    """Move each image by whole pixels, repeating its edge, which changes neither the view nor any pixel's value."""
    count, _, size, _ = images.shape
    most, device = round(shift * size), images.device
    moves = torch.randint(-most, most + 1, (2, count, 1), device=device)
    rows, columns = (torch.arange(size, device=device) + moves).clamp(0, size - 1)
    if flips:
        columns = torch.where(torch.rand(count, 1, device=device) < 0.5, size - 1 - columns, columns)
    each = torch.arange(count, device=device)[:, None, None]
    return images.permute(0, 2, 3, 1)[each, rows[:, :, None], columns[:, None]].permute(0, 3, 1, 2)


class ClassifierTrainer(Trainer):
    def __init__(
        self, settings: TrainSettings, data: Dataset, val: Dataset | None, device: torch.device, workers: int
    ) -> None:
        self.settings, self._data, self._val, self._workers = settings, data, val, workers
        self._steps_an_epoch = math.ceil(len(data) / settings.batch_size)
        if len(data) // self._steps_an_epoch < 2 * ranks.count():
            raise UserError(
                f"{ranks.count()} ranks need batches of at least {2 * ranks.count()} images. Raise --batch-size."
            )
        self.steps = settings.epochs * self._steps_an_epoch
        plateau = int(settings.epochs * PLATEAU_SHARE) * self._steps_an_epoch
        self.branch_step = plateau if settings.schedule == "plateau" else self.steps

        torch.manual_seed(seed_of("weights", settings.seed))
        self.model = Classifier(settings, len(data.classes), data.settings["size"]).to(device)
        self._forward = compiled(shared(self.model, device), settings.compile, device, self.steps)
        options: dict[str, Any] = {"weight_decay": settings.decay, "fused": True}
        optimiser = (
            torch.optim.AdamW(self.model.parameters(), **options)
            if settings.optimiser == "adamw"
            else torch.optim.SGD(self.model.parameters(), momentum=0.9, **options)
        )
        super().__init__(self.model.network, optimiser, settings.seed, device)

    def batches_left(self) -> Generator[tuple[np.ndarray, torch.Tensor], None, None]:
        feed = Feed(self._data, self.device, self._workers)
        if self.steps - self.step > self._steps_an_epoch * ranks.count():  # Else each image is decoded once anyway.
            feed.keep_if_it_fits()
        return feed.batches(self._samples_left())

    def _samples_left(self) -> Iterator[np.ndarray]:
        first, done = divmod(self.step, self._steps_an_epoch)
        for epoch in range(first, self.settings.epochs):
            batches = epoch_batches(len(self._data), self.settings.batch_size, self.seed, epoch)
            yield from (batch[ranks.rank() :: ranks.count()] for batch in batches[done if epoch == first else 0 :])

    def measure(self, batch: tuple[np.ndarray, torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
        samples, images = batch
        targets = sent(torch.from_numpy(self._data.targets[samples]), self.device)
        if not self.model.training:
            self.model.train()
        scores = self._forward(augmented(images, self.settings.shift, self.settings.flips))
        return nn.functional.cross_entropy(scores, targets), scores.argmax(dim=1) == targets

    def plan(self, step: int) -> tuple[str, float]:
        if self.settings.schedule == "steps":
            return "", self.settings.learning_rate / 10 ** (step // self._steps_an_epoch // _EPOCHS_A_STEP_DOWN)
        return "", self.settings.learning_rate * plateau_rate(step, self.branch_step, self.steps)

    def line_title(self) -> dict[str, Any] | None:
        epoch, within = divmod(self.step, self._steps_an_epoch)
        return None if within else {"epoch": epoch}

    def validate(self) -> float | None:
        return self._accuracy(self._val) if self._val else None

    def summary(self) -> dict[str, Any]:
        best = max(self.log, key=lambda line: (line.get("val_accuracy", 0), line["epoch"]))
        return {"train_accuracy": self._accuracy(self._data), "chosen_epoch": best["epoch"]}

    def _accuracy(self, dataset: Dataset) -> float:
        def answer(samples: np.ndarray, images: torch.Tensor) -> np.ndarray:
            return self.model.predict(images).numpy()

        jobs = in_batches(np.arange(len(dataset)), dataset.settings["size"])
        ((predicted,),) = predict_groups([([answer], jobs)], Images(dataset), self._workers)
        targets = np.array([self._data.classes.index(name) for name in dataset.classes])[dataset.targets]
        return float(np.mean(targets == predicted))
