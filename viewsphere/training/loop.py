"""Running a trainer into a folder, resumably."""

import io
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch

from viewsphere import __version__
from viewsphere.support.errors import Interrupted, UserError
from viewsphere.support.files import replacing, sha256, write_bytes, write_json
from viewsphere.support.identity import require_same
from viewsphere.support.progress import progress, say
from viewsphere.training import ranks, runs
from viewsphere.training.lifecycle import noting_signals, writing
from viewsphere.training.logs import Logs
from viewsphere.training.settings import FORMAT_VERSION, RECORD, read_run_record
from viewsphere.training.trainer import Trainer

_LATEST, _PLATEAU = "checkpoint.pt", "plateau.pt"
_SECONDS_BETWEEN_CHECKPOINTS = 60


def run_training(
    folder: Path,
    inputs: dict[str, Any],
    lengths: dict[str, int],
    seen: dict[str, np.ndarray],
    make_trainer: Callable[[], Trainer],
    device: torch.device,
) -> None:
    """`inputs` are the run's identity. `lengths` may grow, and `seen` has hashes of what it learns from."""
    with writing(folder, RECORD, "train"):
        if ranks.by_leader(lambda: _is_finished(folder, inputs, lengths)):
            return
        record: dict[str, Any] = {"format_version": FORMAT_VERSION, **inputs, "lengths": lengths}

        def begin() -> None:
            write_json(folder / RECORD, record | {"complete": False})
            with replacing(folder / runs.SEEN) as file:
                np.savez(file, **seen)

        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            trainer = make_trainer()
            _resume(trainer, folder)
            ranks.by_leader(begin)
            _fit(trainer, folder)
        trainer.network.load_state_dict(trainer.best or trainer.weights())
        _save(folder / runs.WEIGHTS, trainer.weights())
        versions = {"viewsphere": __version__, "torch": str(torch.__version__)}
        record |= trainer.summary() | {
            "weights_sha256": ranks.by_leader(lambda: sha256(folder / runs.WEIGHTS)),
            "versions": versions | {"device": device.type, "ranks": ranks.count()},
        }
        ranks.by_leader(lambda: write_json(folder / RECORD, record | {"complete": True}))
        (folder / _LATEST).unlink(missing_ok=True)


def _is_finished(folder: Path, inputs: dict[str, Any], lengths: dict[str, int]) -> bool:
    if not (folder / RECORD).exists():
        return False
    stored = read_run_record(folder)
    require_same(folder, {name: stored.get(name) for name in inputs}, inputs)
    if not stored["complete"]:
        return False
    for name, length in lengths.items():
        if length < (done := stored["lengths"][name]):
            unit = name.replace("_", " ")
            raise UserError(f"{folder} has trained for {done} {unit}. For {length}, choose another --out.")
    weights = folder / runs.WEIGHTS
    return lengths == stored["lengths"] and weights.is_file() and sha256(weights) == stored["weights_sha256"]


def _resume(trainer: Trainer, folder: Path) -> None:
    saved = [
        torch.load(path, "cpu", weights_only=True) for path in (folder / _LATEST, folder / _PLATEAU) if path.exists()
    ]
    any(trainer.resume(state) for state in sorted(saved, key=lambda state: -state["step"]))
    if (reached := max((state["step"] for state in saved), default=0)) > trainer.steps:
        raise UserError(f"{folder} has trained for {reached} steps. For {trainer.steps}, choose another --out.")
    if reached > trainer.step:
        say(f"the new length changes the schedule, so {folder.name} goes on from step {trainer.step}, not {reached}")


def _fit(trainer: Trainer, folder: Path) -> None:
    with (
        closing(trainer.batches_left()) as batches,
        closing(Logs(folder)) as logs,
        progress(f"train {folder.name}", trainer.steps - trainer.step) as advance,
        noting_signals() as asked_to_stop,
    ):
        saved_at = time.monotonic()
        for batch in batches:
            trainer.take_step(batch)
            advance(1)
            if title := trainer.line_title():
                trainer.end_line(title)
                ranks.by_leader(lambda: logs.write(trainer.log))
            if trainer.step == trainer.branch_step:
                _save(folder / _PLATEAU, trainer.state())
            stop, due = ranks.any_rank(
                asked_to_stop.is_set(), time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS
            )
            if stop or due or trainer.step == trainer.steps:
                _save(folder / _LATEST, trainer.state())
                saved_at = time.monotonic()
            if stop:
                raise Interrupted(
                    f"{folder} stopped at step {trainer.step} of {trainer.steps}. Run this again to carry on."
                )


def _save(path: Path, content: Any) -> None:
    def write() -> None:
        torch.save(content, data := io.BytesIO())  # Straight to a file, a full disk would give an obscure error.
        write_bytes(path, data.getvalue())

    ranks.by_leader(write)
