"""Snow, frost and fog."""

import math
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from viewsphere.benchmarks.corruptions import filters
from viewsphere.benchmarks.corruptions.draws import Draws

_SNOW = (
    # The flakes' mean, size and threshold; their streak's radius and deviation; the share of the image that stays.
    (0.1, 3, 0.5, 10, 4, 0.8),
    (0.2, 2, 0.5, 12, 4, 0.7),
    (0.55, 4, 0.9, 12, 8, 0.7),
    (0.55, 4.5, 0.85, 12, 8, 0.65),
    (0.55, 2.5, 0.85, 12, 12, 0.55),
)


def snow(images: torch.Tensor, level: int, draws: Draws) -> torch.Tensor:
    mean, zoom, threshold, radius, deviation, kept = _SNOW[level]
    height, width = filters.layer_shape(images)
    seeds = draws.normal(1, math.ceil(height / zoom), math.ceil(width / zoom)).mul_(0.3).add_(mean)
    flakes = functional.interpolate(seeds, [round(n * zoom) for n in seeds.shape[2:]], None, "bilinear", True)
    flakes = functional.threshold(flakes, threshold, 0).clamp_(max=1).mul_(255).round_()
    streaks = filters.streaked(flakes, radius, deviation, -45 - 90 * draws.numbers(1)[:, 0], 1)
    layer = filters.shrunk(streaks[:, :, :height, :width].round(), images)
    red, green, blue = images.split(1, 1)
    whitened = torch.maximum(images, (0.299 * red + 0.587 * green + 0.114 * blue).mul_(1.5).add_(127.5))
    return images.mul_(kept).add_(whitened.mul_(1 - kept)).add_(layer + layer.flip(2, 3))


@lru_cache
def _frost_photos() -> list[torch.Tensor]:
    """They are read from the `imagecorruptions` package, which is not imported: that takes seconds."""
    if not ((package := find_spec("imagecorruptions")) and package.origin):
        raise ModuleNotFoundError(name="imagecorruptions")
    paths = sorted(Path(package.origin).with_name("frost").glob("frost*"))
    return [torch.from_numpy(np.array(Image.open(path).convert("RGB"))).permute(2, 0, 1) for path in paths]


@lru_cache(maxsize=24)
def _frost_pane(number: int, height: int, width: int, scale: float, device: torch.device) -> torch.Tensor:
    """A photo at a size from which an image of this size can be cut."""
    photo = _frost_photos()[number][None].float()
    factor = 1.1 * max(height / photo.shape[2], width / photo.shape[3], scale)
    size = [math.ceil(length * factor) for length in photo.shape[2:]]
    pane = functional.interpolate(photo, size, mode="bicubic", antialias=factor < 1)
    return pane[0].round_().clamp_(0, 255).to(device, torch.uint8, memory_format=torch.contiguous_format)


def frost(images: torch.Tensor, level: int, draws: Draws) -> torch.Tensor:
    kept, added = ((1, 0.4), (0.8, 0.6), (0.7, 0.7), (0.65, 0.7), (0.6, 0.75))[level]
    (height, width), cuts = images.shape[2:], []
    for which, down, across in draws.numbers(3):
        pane = _frost_pane(int(which * len(_frost_photos())), height, width, filters.scale_of(images), images.device)
        top, left = int(down * (pane.shape[1] - height)), int(across * (pane.shape[2] - width))
        cuts.append(pane[:, top : top + height, left : left + width])
    return images.mul_(kept).add_(torch.stack(cuts).float().mul_(added))


def fog(images: torch.Tensor, level: int, draws: Draws) -> torch.Tensor:
    thickness, decay = ((1.5, 2), (2, 2), (2.5, 1.7), (2.5, 1.5), (3, 1.4))[level]
    height, width = images.shape[2:]
    cloud = _plasma(1 << max(height - 1, width - 1, 1).bit_length(), decay, draws)[:, None, :height, :width]
    brightest = images.amax((1, 2, 3), keepdim=True)
    return images.add_(cloud * (255 * thickness)).mul_(brightest / (brightest + 255 * thickness))


def _plasma(size: int, decay: float, draws: Draws) -> torch.Tensor:
    """(N, size, size) from 0 to 1, by the diamond-square rule on a torus."""
    noise = draws.uniform(size, size)
    corners, roughness = noise.new_zeros(len(noise), 1, 1), 1.0
    while (side := corners.shape[1]) < size:
        rough = noise.flatten(1)[:, side**2 : 4 * side**2].reshape(-1, 3, side, side) * roughness
        beside, below = corners + corners.roll(-1, 2), corners + corners.roll(-1, 1)
        middles = (beside + beside.roll(-1, 1)).div_(4).add_(rough[:, 0])
        finer = noise.new_empty(len(noise), 2 * side, 2 * side)
        finer[:, ::2, ::2], finer[:, 1::2, 1::2] = corners, middles
        finer[:, ::2, 1::2] = (beside + middles + middles.roll(1, 1)).div_(4).add_(rough[:, 1])
        finer[:, 1::2, ::2] = (below + middles + middles.roll(1, 2)).div_(4).add_(rough[:, 2])
        corners, roughness = finer, roughness / decay**2
    corners -= corners.amin((1, 2), keepdim=True)
    return corners.div_(corners.amax((1, 2), keepdim=True))
