"""Several processes that train or score together, as torchrun or Slurm starts them. Alone, a process is rank 0 of 1."""

import os
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import distributed

from viewsphere.support.errors import UserError

Result = TypeVar("Result")


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def rank() -> int:
    return int(os.environ.get("RANK", 0)) if count() > 1 else 0


def join(device: torch.device) -> None:
    if count() > 1 and not distributed.is_initialized():
        # The others may wait for rank 0 to render a whole study. A rank that dies is noticed at once regardless.
        distributed.init_process_group(
            "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", timeout=timedelta(days=7)
        )


def gathered(own: Any) -> list[Any]:
    """Every rank's value, on every rank."""
    if count() == 1:
        return [own]
    values: list[Any] = [None] * count()
    distributed.all_gather_object(values, own)
    return values


def any_rank(*flags: bool) -> list[bool]:
    """For each flag, whether it is set on some rank. It stays on the CPU, so that no GPU has to be waited for."""
    votes = torch.tensor(flags, dtype=torch.int32)
    if count() > 1:
        distributed.all_reduce(votes)
    return [bool(vote) for vote in votes]


def by_leader(work: Callable[[], Result]) -> Result:
    """Rank 0 does `work`. Every rank gets its result, or its UserError."""
    if count() == 1:
        return work()
    try:
        outcome: Any = work() if rank() == 0 else None
    except UserError as error:
        outcome = error
    if isinstance(outcome := gathered(outcome)[0], UserError):
        raise outcome
    return outcome
