"""Blurs and warps."""

from functools import lru_cache

import numpy as np
import torch
from torch.nn import functional

from viewsphere.benchmarks.corruptions import filters
from viewsphere.benchmarks.corruptions.draws import Draws
from viewsphere.benchmarks.corruptions.filters import scale_of


def gaussian_blur(images: torch.Tensor, level: int, draws: Draws) -> torch.Tensor:
    deviation = (1, 2, 3, 4, 6)[level]
    return filters.gaussian(images, deviation, deviation, scale_of(images))


@lru_cache(maxsize=16)
def _disc(radius: int, softness: float, scale: float) -> np.ndarray:
    reach, rim = (8, 1) if radius <= 8 else (radius, 2)
    squares = np.arange(-reach, reach + 1) ** 2
    disc = squares[:, None] + squares <= radius**2
    bell = np.exp(-0.5 * (np.arange(-rim, rim + 1) / softness) ** 2)
    # Where the disc fills its grid, the mirrored rim makes it sum to a little over 1. The reference does so too.
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(disc / disc.sum(), rim, "reflect"), (len(bell),) * 2)
    return filters.on_grid(filters.nearer(windows @ bell @ bell / bell.sum() ** 2, scale), 15)


def defocus_blur(images: torch.Tensor, level: int, draws: Draws) -> torch.Tensor:
    radius, softness = ((3, 0.1), (4, 0.5), (6, 0.5), (8, 0.5), (10, 0.5))[level]
    return filters.filtered(images, _disc(radius, softness, scale_of(images)), "reflect")


def motion_blur(images: torch.Tensor, level: int, draws: Draws) -> torch.Tensor:
    radius, deviation = ((10, 3), (15, 5), (15, 8), (15, 12), (20, 15))[level]
    return filters.streaked(images, radius, deviation, 90 * draws.numbers(1)[:, 0] - 45, scale_of(images))


def zoom_blur(images: torch.Tensor, level: int, draws: Draws) -> torch.Tensor:
    count, step = ((12, 0.01), (16, 0.01), (11, 0.02), (13, 0.02), (11, 0.03))[level]
    total = 2 * images
    for factor in np.arange(1, 2, step)[1:count]:
        total += filters.zoomed(images, factor)[:, :, : images.shape[2], : images.shape[3]]
    return total.div_(count + 1)


def glass_blur(images: torch.Tensor, level: int, draws: Draws) -> torch.Tensor:
    deviation, reach, passes = ((0.7, 1, 2), (0.9, 2, 1), (1, 2, 3), (1.1, 3, 2), (1.5, 4, 2))[level]
    scale = scale_of(images)
    sources = _copy_sources(images, reach, draws)
    for _ in range(passes - 1):
        sources = sources.index_select(0, _copy_sources(images, reach, draws))
    blurred = filters.gaussian(images, deviation, deviation, scale).floor_()
    places = (sources % (images.shape[2] * images.shape[3])).view(len(images), 1, -1).long().expand(-1, 3, -1)
    return filters.gaussian(blurred.flatten(2).gather(2, places).view(images.shape), deviation, deviation, scale)


def _copy_sources(images: torch.Tensor, reach: int, draws: Draws) -> torch.Tensor:
    """Where each of the batch's pixels ends up coming from, if from last to first each copies a random neighbour."""
    (count, _, height, width), scale = images.shape, scale_of(images)
    own = torch.arange(count * height * width, dtype=torch.int32, device=images.device)
    margin = int(np.ceil(reach * scale))
    inside = (slice(None), *(slice(margin + 1, max(size - margin + (scale == 1), 0)) for size in (height, width)))
    moves = draws.uniform(2, height, width).mul_(reach).floor_()
    if scale < 1:  # A move of a fraction of a pixel is made that often.
        moves.mul_(scale).add_(draws.uniform(2, height, width).div_(2)).round_()
    jump = own.new_zeros(count, height, width)
    jump[inside] = moves[:, 0].mul_(width).add_(moves[:, 1])[inside]
    # A later neighbour has been overwritten already, so it leads on to its own source.
    chain = own + jump.flatten().clamp(min=0)
    for _ in range(5 if reach > 1 else 0):  # Chains longer than 32 do not occur.
        chain = chain.index_select(0, chain)
    return (own + jump.flatten()).index_select(0, chain)


def elastic_transform(images: torch.Tensor, level: int, draws: Draws) -> torch.Tensor:
    strength, (height, width) = (12.5, 16.25, 21.25, 25, 30)[level], filters.layer_shape(images)
    rough = draws.uniform(2, height, width).mul_(255).round_()
    smooth = filters.gaussian(rough, 0.01 * height, 0.01 * width, edge="symmetric", cut=3)
    moves = filters.shrunk(smooth, images).mul_(0.005 * height * strength * scale_of(images) / 255)
    down, across = (torch.arange(size, device=images.device) + 0.5 for size in images.shape[2:])
    places = (moves[:, 0].add_(across).mul_(2 / len(across)), moves[:, 1].add_(down[:, None]).mul_(2 / len(down)))
    return functional.grid_sample(images, torch.stack(places, 3).sub_(1), "bilinear", "reflection", False)
