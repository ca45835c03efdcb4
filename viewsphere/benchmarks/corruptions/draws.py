"""Random numbers for a batch, in which each image's depend on its own identity alone.

They are hashes of a counter, so they take a few batched integer operations and are the same on every device.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch

from viewsphere.support.seeds import uniforms

_LEVELS = 1 << 16
_ODD = (0x7FEB352D, 0x2C1B3C6D)


@lru_cache(maxsize=16)
def _counters(count: int, device: torch.device) -> torch.Tensor:
    """Scrambled once, which spares each image a round of mixing."""
    return torch.from_numpy(np.random.PCG64(0).random_raw(count).astype(np.int32)).to(device)


@lru_cache
def _normal_quantiles(device: torch.device) -> torch.Tensor:
    return torch.special.ndtri((torch.arange(_LEVELS, dtype=torch.float64) + 0.5) / _LEVELS).float().to(device)


def looked_up(table: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
    return table.index_select(0, places.flatten()).view(places.shape)


class Draws:
    def __init__(self, identities: Sequence[str], device: torch.device) -> None:
        self._identities, self.device, self._turn = identities, device, 0

    def numbers(self, count: int) -> np.ndarray:
        """(N, count) in [0, 1), on the host."""
        self._turn += 1
        return np.array([uniforms(count, identity, self._turn) for identity in self._identities])

    def _signed(self, shape: Sequence[int]) -> torch.Tensor:
        keys = torch.from_numpy(((self.numbers(2) - 0.5) * 2**32).astype(np.int32)).to(self.device)
        count = math.prod(shape)
        words = (_counters((count + 1) // 2, self.device) ^ keys[:, :1]).mul_(_ODD[0])
        words ^= (words >> 15).bitwise_and_(0x1FFFF)
        words.add_(keys[:, 1:]).mul_(_ODD[1])
        words ^= (words >> 16).bitwise_and_(0xFFFF)
        return words.view(torch.int16)[:, :count].reshape(-1, *shape)

    def integers(self, *shape: int) -> torch.Tensor:
        """(N, *shape) int32 from 0 to 65535."""
        return self._signed(shape).int().add_(_LEVELS // 2)

    def uniform(self, *shape: int) -> torch.Tensor:
        """(N, *shape) in (-1, 1)."""
        return self._signed(shape).float().add_(0.5).mul_(2 / _LEVELS)

    def normal(self, *shape: int) -> torch.Tensor:
        return looked_up(_normal_quantiles(self.device), self.integers(*shape))
