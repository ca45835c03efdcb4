"""`train`: a classifier from a data set, resumably."""

import json
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from viewsphere import __version__
from viewsphere.shards.reader import Dataset
from viewsphere.support.errors import UserError, some
from viewsphere.support.files import StrPath, claiming, replacing, sha256, write_bytes, write_json
from viewsphere.support.identity import require_same
from viewsphere.support.progress import progress
from viewsphere.support.settings import Device
from viewsphere.training import runs
from viewsphere.training.loading import Images, decoding_workers, epoch_batches, in_batches, made_ahead
from viewsphere.training.models import Classifier, choose_device
from viewsphere.training.networks import check_name
from viewsphere.training.settings import TrainSettings
from viewsphere.training.trainer import Trainer, plateau_epochs

_LATEST, _PLATEAU = "checkpoint.pt", "plateau.pt"
_SECONDS_BETWEEN_CHECKPOINTS = 30


def train(
    dataset: StrPath | Dataset,
    out: StrPath,
    settings: TrainSettings | None = None,
    *,
    val: StrPath | Dataset | None = None,
    workers: int | None = None,
    device: Device = "auto",
) -> runs.Run:
    """Train a classifier. The result is the last epoch, or the best one on `val` if that is given."""
    settings, folder = settings or TrainSettings(), Path(out)
    data, val_data = Dataset.of(dataset), None if val is None else Dataset.of(val)
    check_name(settings.model, settings.pretrained)
    _check_data(data, val_data)
    inputs = {
        "settings": settings.model_dump(exclude={"epochs"}),
        "trained_on": data.settings,
        "dataset": data.identity,
        "val": val_data and val_data.identity,
    }
    torch_device = choose_device(device)
    with claiming(folder, runs.RECORD):
        if _is_finished(folder, inputs, settings.epochs):
            return runs.Run(folder)
        record: dict[str, Any] = {
            "format_version": runs.FORMAT_VERSION,
            **inputs,
            "epochs": settings.epochs,
            "classes": data.classes,
        }
        write_json(folder / runs.RECORD, record | {"complete": False})
        runs.save_seen(folder, data, val_data)
        with torch.random.fork_rng(devices=[0] if torch_device.type == "cuda" else []):
            trainer = Trainer(settings, data.targets, len(data.classes), data.settings["size"], torch_device)
            workers = decoding_workers(workers, torch_device)
            _fit(trainer, folder, data, val_data, workers)
        trainer.model.network.load_state_dict(trainer.best or trainer.weights())
        _save(folder / runs.WEIGHTS, trainer.weights())
        record |= {
            "train_accuracy": _accuracy(trainer.model, data, data.classes, workers),
            "chosen_epoch": max(trainer.log, key=lambda line: (line.get("val_accuracy", 0), line["epoch"]))["epoch"],
            "weights_sha256": sha256(folder / runs.WEIGHTS),
            "versions": {"viewsphere": __version__, "torch": str(torch.__version__), "device": torch_device.type},
        }
        write_json(folder / runs.RECORD, record | {"complete": True})
        (folder / _LATEST).unlink(missing_ok=True)
    return runs.Run(folder)


def _check_data(data: Dataset, val: Dataset | None) -> None:
    if len(np.unique(data.targets)) < 2:
        raise UserError(f"{data.folder} shows one class, and a classifier needs two. Give each category a folder.")
    if data.settings["split"] == "test":
        raise UserError(f"{data.folder} is a test split. Train on a data set rendered with --split train.")
    if val and (val.settings["split"] != "val" or np.isin(val.fingerprints(), data.fingerprints()).any()):
        raise UserError(f"{val.folder} cannot choose the epoch: that takes other samples, rendered with --split val.")
    if val and (strange := sorted(set(val.classes) - set(data.classes))):
        raise UserError(f"{val.folder} has classes that {data.folder} lacks: {some(strange)}.")


def _is_finished(folder: Path, inputs: dict[str, Any], epochs: int) -> bool:
    if not (folder / runs.RECORD).exists():
        return False
    stored = runs.read_run_record(folder)
    require_same(folder, {name: stored[name] for name in inputs}, inputs)
    if stored["complete"] and epochs < stored["epochs"]:
        raise UserError(f"{folder} has trained for {stored['epochs']} epochs. For {epochs}, choose another --out.")
    weights = folder / runs.WEIGHTS
    return (
        stored["complete"]
        and epochs == stored["epochs"]
        and weights.is_file()
        and sha256(weights) == stored["weights_sha256"]
    )


def _fit(trainer: Trainer, folder: Path, data: Dataset, val: Dataset | None, workers: int) -> None:
    settings = trainer.settings
    for path in (folder / _LATEST, folder / _PLATEAU):
        if path.exists() and trainer.resume(torch.load(path, "cpu", weights_only=True)):
            break
    epochs = range(len(trainer.log), settings.epochs)
    order = (batch for epoch in epochs for batch in epoch_batches(len(data), settings.batch_size, settings.seed, epoch))
    saved_at = time.monotonic()
    with progress(f"train {folder.name}", len(epochs) * len(data)) as advance:
        batches = _counted(made_ahead(Images(data), order, workers), advance)
        for epoch in epochs:
            line = trainer.train_epoch(islice(batches, trainer.steps_an_epoch))
            if val:
                line["val_accuracy"] = _accuracy(trainer.model, val, data.classes, workers)
                if line["val_accuracy"] >= max(earlier["val_accuracy"] for earlier in trainer.log):
                    trainer.best = trainer.weights()
            write_bytes(folder / runs.LOG, "".join(json.dumps(line) + "\n" for line in trainer.log).encode())
            if epoch + 1 == plateau_epochs(settings.epochs):
                _save(folder / _PLATEAU, trainer.state())
            if time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
                _save(folder / _LATEST, trainer.state())
                saved_at = time.monotonic()


def _counted(
    batches: Iterator[tuple[Any, torch.Tensor]], advance: Callable[[int], None]
) -> Iterator[tuple[Any, torch.Tensor]]:
    for samples, images in batches:
        advance(len(samples))
        yield samples, images


def _accuracy(model: Classifier, dataset: Dataset, classes: list[str], workers: int) -> float:
    batches = made_ahead(Images(dataset), in_batches(np.arange(len(dataset)), dataset.settings["size"]), workers)
    predicted = torch.cat([model.predict(images) for _, images in batches]).numpy()
    return float(np.mean(np.array([classes.index(name) for name in dataset.classes])[dataset.targets] == predicted))


def _save(path: Path, content: Any) -> None:
    with replacing(path) as file:
        torch.save(content, file)
