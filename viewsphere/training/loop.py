"""`train`: a classifier from a data set, resumably."""

import io
import json
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch

from viewsphere import __version__
from viewsphere.shards.reader import Dataset
from viewsphere.support.errors import Interrupted, UserError, some
from viewsphere.support.files import StrPath, sha256, write_bytes, write_json
from viewsphere.support.identity import require_same
from viewsphere.support.progress import progress
from viewsphere.support.settings import Device
from viewsphere.training import ranks, runs
from viewsphere.training.inference import predict_groups
from viewsphere.training.lifecycle import noting_signals, writing
from viewsphere.training.loading import Images, decoding_workers, in_batches, made_ahead
from viewsphere.training.models import Classifier, check_fits, choose_device
from viewsphere.training.settings import RECORD, TrainSettings
from viewsphere.training.trainer import Trainer, plateau_epochs

_LATEST, _PLATEAU = "checkpoint.pt", "plateau.pt"
_SECONDS_BETWEEN_CHECKPOINTS = 60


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
    check_fits(settings, data.settings["size"])
    _check_data(data, val_data)
    inputs = {
        "settings": settings.model_dump(exclude={"epochs"}),
        "trained_on": data.settings,
        "dataset": data.identity,
        "val": val_data and val_data.identity,
    }
    torch_device = choose_device(device)
    with writing(folder, RECORD, "train"):
        if ranks.by_leader(lambda: _is_finished(folder, inputs, settings.epochs)):
            return runs.Run(folder)
        record: dict[str, Any] = {
            "format_version": runs.FORMAT_VERSION,
            **inputs,
            "epochs": settings.epochs,
            "classes": data.classes,
        }
        ranks.by_leader(lambda: write_json(folder / RECORD, record | {"complete": False}))
        ranks.by_leader(lambda: runs.save_seen(folder, data, val_data))
        with torch.random.fork_rng(devices=[torch_device] if torch_device.type == "cuda" else []):
            trainer = Trainer(settings, data.targets, len(data.classes), data.settings["size"], torch_device)
            workers = decoding_workers(workers, torch_device)
            _fit(trainer, folder, data, val_data, workers)
        trainer.model.network.load_state_dict(trainer.best or trainer.weights())
        _save(folder / runs.WEIGHTS, trainer.weights())
        versions = {"viewsphere": __version__, "torch": str(torch.__version__)}
        record |= {
            "train_accuracy": _accuracy(trainer.model, data, data.classes, workers),
            "chosen_epoch": max(trainer.log, key=lambda line: (line.get("val_accuracy", 0), line["epoch"]))["epoch"],
            "weights_sha256": ranks.by_leader(lambda: sha256(folder / runs.WEIGHTS)),
            "versions": versions | {"device": torch_device.type, "ranks": ranks.count()},
        }
        ranks.by_leader(lambda: write_json(folder / RECORD, record | {"complete": True}))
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
    if not (folder / RECORD).exists():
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
    saved = [
        torch.load(path, "cpu", weights_only=True) for path in (folder / _LATEST, folder / _PLATEAU) if path.exists()
    ]
    any(trainer.resume(state) for state in sorted(saved, key=lambda state: -state["step"]))
    del saved
    epochs, steps = trainer.settings.epochs, trainer.steps_an_epoch
    saved_at = time.monotonic()
    with (
        progress(f"train {folder.name}", round((epochs - trainer.step / steps) * len(data))) as advance,
        noting_signals() as asked_to_stop,
        closing(made_ahead(Images(data), trainer.batches_left(), workers)) as batches,
    ):
        for samples, images in batches:
            trainer.take_step(samples, images)
            advance(len(samples) * ranks.count())
            if trainer.step % steps == 0:
                _end_epoch(trainer, folder, data, val, workers)
            if trainer.step == plateau_epochs(epochs) * steps:
                _save(folder / _PLATEAU, trainer.state())
            stop, due = ranks.any_rank(
                asked_to_stop.is_set(), time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS
            )
            if stop or due or trainer.step == epochs * steps:
                _save(folder / _LATEST, trainer.state())
                saved_at = time.monotonic()
            if stop:
                raise Interrupted(
                    f"{folder} stopped at step {trainer.step} of {epochs * steps}. Run this again to carry on."
                )


def _end_epoch(trainer: Trainer, folder: Path, data: Dataset, val: Dataset | None, workers: int) -> None:
    line = trainer.end_epoch()
    if val:
        line["val_accuracy"] = _accuracy(trainer.model, val, data.classes, workers)
        if line["val_accuracy"] >= max(earlier["val_accuracy"] for earlier in trainer.log):
            trainer.best = trainer.weights()
    if ranks.rank() == 0:
        write_bytes(folder / runs.LOG, "".join(json.dumps(line) + "\n" for line in trainer.log).encode())


def _accuracy(model: Classifier, dataset: Dataset, classes: list[str], workers: int) -> float:
    jobs = in_batches(np.arange(len(dataset)), dataset.settings["size"])
    ((predicted,),) = predict_groups([([model], jobs)], Images(dataset), workers)
    return float(np.mean(np.array([classes.index(name) for name in dataset.classes])[dataset.targets] == predicted))


def _save(path: Path, content: Any) -> None:
    def write() -> None:
        torch.save(content, data := io.BytesIO())  # Straight to a file, a full disk would give an obscure error.
        write_bytes(path, data.getvalue())

    ranks.by_leader(write)
