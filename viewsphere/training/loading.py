"""Batches of images, read straight from the shards."""

import math
import signal
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader

from viewsphere.shards.reader import Dataset
from viewsphere.support.errors import UserError
from viewsphere.support.hardware import worker_count
from viewsphere.support.seeds import seed_of
from viewsphere.training.devices import own_cores
from viewsphere.training.lifecycle import STOP_SIGNALS

_MOST_WORKERS = 16


def epoch_batches(count: int, batch_size: int, seed: int, epoch: int) -> list[np.ndarray]:
    """Every sample once, in a fresh order. Batches differ by one sample at most, so the last is never tiny."""
    order = np.random.default_rng(seed_of("order", seed, epoch)).permutation(count)
    return np.array_split(order, math.ceil(count / batch_size))


def in_batches(samples: np.ndarray, size: int) -> list[np.ndarray]:
    """Batches for inference on images of this size."""
    return np.array_split(samples, math.ceil(len(samples) / min(max(2**22 // size**2, 4), 256)))


def as_batch(images: Iterable[np.ndarray]) -> torch.Tensor:
    """(H, W, 3) arrays to (N, 3, H, W)."""
    return torch.from_numpy(np.stack(list(images))).permute(0, 3, 1, 2)


@dataclass
class _Jobs(torch.utils.data.Dataset):
    make: Callable[[Any], Any]

    def __getitem__(self, job: Any) -> tuple[Any, Any]:
        try:
            return job, self.make(job)
        except UserError as error:  # Raised here, torch would bury it in a traceback.
            return job, error


def _as_it_is(result: Any) -> Any:
    return result


def _outlast_signals(number: int) -> None:
    """A scheduler signals every process. If a loader died of it, torch would abort the checkpoint."""
    for stop in STOP_SIGNALS:
        signal.signal(stop, signal.SIG_IGN)


def made_ahead(make: Callable[[Any], Any], jobs: Iterable[Any], workers: int) -> Generator[tuple[Any, Any], None, None]:
    """Each job with `make(job)`, in order, computed ahead in `workers` processes."""
    # With a generator of its own, the loader leaves the training's random numbers alone.
    loader = DataLoader(
        _Jobs(make),
        None,
        sampler=jobs,
        num_workers=workers,
        collate_fn=_as_it_is,
        generator=torch.Generator(),
        worker_init_fn=_outlast_signals,
    )
    made = iter(loader)
    try:
        for job, batch in made:
            if isinstance(batch, UserError):
                raise batch
            yield job, batch
    except RuntimeError as error:
        if "shared memory" in str(error) or "shm" in str(error):
            raise UserError("The loaders ran out of shared memory. Enlarge /dev/shm, or lower --workers.") from error
        raise
    finally:
        if workers:  # They ignore SIGTERM, so the interpreter would wait for them for ever.
            made._shutdown_workers()  # type: ignore[attr-defined]


@dataclass
class Images:
    """Turns sample numbers into a uint8 batch."""

    dataset: Dataset

    def __call__(self, samples: np.ndarray) -> torch.Tensor:
        return as_batch(self.dataset.image(sample) for sample in samples)


def decoding_workers(asked: int | None, device: torch.device) -> int:
    """On a CPU, decoding is a sliver of the work, and the network needs every core."""
    return (
        worker_count(asked, min(max(own_cores() - 1, 1), _MOST_WORKERS))
        if asked is not None or device.type == "cuda"
        else 0
    )
