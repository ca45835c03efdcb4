"""Noise. Every corruption takes float grey levels, which it may overwrite, and a level from 0 to 4."""

from functools import lru_cache

import torch

from viewsphere.benchmarks.corruptions.draws import Draws, looked_up

_QUANTILES = 4096


def gaussian_noise(images: torch.Tensor, level: int, draws: Draws) -> torch.Tensor:
    return draws.normal(*images.shape[1:]).mul_(255 * (0.08, 0.12, 0.18, 0.26, 0.38)[level]).add_(images)


def speckle_noise(images: torch.Tensor, level: int, draws: Draws) -> torch.Tensor:
    return draws.normal(*images.shape[1:]).mul_((0.15, 0.2, 0.35, 0.45, 0.6)[level]).add_(1).mul_(images)


def impulse_noise(images: torch.Tensor, level: int, draws: Draws) -> torch.Tensor:
    """Values beyond either end of the range of a draw become black or white."""
    end = 1 - (0.03, 0.06, 0.09, 0.17, 0.27)[level]
    return draws.uniform(*images.shape[1:]).div_(end).trunc_().mul_(255).add_(images)


@lru_cache
def _poisson_table(photons: int, device: torch.device) -> torch.Tensor:
    """Flat (grey level, quantile): the grey level that is counted, when white is this many photons."""
    means, counts = torch.arange(256.0, dtype=torch.float64)[:, None] / 255 * photons, torch.arange(1.0, photons + 1)
    at_most = torch.special.gammaincc(counts.double(), means)
    quantiles = ((torch.arange(_QUANTILES, dtype=torch.float64) + 0.5) / _QUANTILES).expand(256, -1).contiguous()
    return (torch.searchsorted(at_most, quantiles) * 255 // photons).to(device, torch.uint8).flatten()


def shot_noise(images: torch.Tensor, level: int, draws: Draws) -> torch.Tensor:
    places = draws.integers(*images.shape[1:]).bitwise_and_(_QUANTILES - 1).add_(images.mul_(_QUANTILES).int())
    return looked_up(_poisson_table((60, 25, 12, 5, 3)[level], images.device), places)
