"""Linear filters on float (N, C, H, W) grey levels.

Weights and values are kept on grids so coarse that float32 holds every sum exactly. The order of summing, which
changes with the batch, the threads and the device, then changes nothing.
"""

import math
from functools import lru_cache
from typing import Literal

import numpy as np
import torch
from torch.nn import functional

#: Lengths in pixels are given for images of this size, and shrink for smaller ones.
REFERENCE = 224
Edge = Literal["edge", "reflect", "symmetric"]


def scale_of(images: torch.Tensor) -> float:
    return min(*images.shape[2:], REFERENCE) / REFERENCE


def layer_shape(images: torch.Tensor) -> tuple[int, int]:
    """The size at which to draw a layer for these images, before `shrunk`."""
    scale = scale_of(images)
    return round(images.shape[2] / scale), round(images.shape[3] / scale)


def shrunk(layer: torch.Tensor, images: torch.Tensor) -> torch.Tensor:
    if layer.shape[2:] == images.shape[2:]:
        return layer
    return functional.adaptive_avg_pool2d(layer.contiguous(), (images.shape[2], images.shape[3]))


def on_grid(weights: np.ndarray, bits: int) -> np.ndarray:
    """Rounded so that the errors cancel along the last axis."""
    return np.diff(np.rint(np.cumsum(weights, axis=-1) * 2**bits), prepend=0) / 2**bits


def nearer(kernel: np.ndarray, scale: float) -> np.ndarray:
    """A centred kernel with every tap moved towards the middle, and its empty rim cut off."""
    for axis in range(kernel.ndim):
        places = (np.arange(kernel.shape[axis]) - kernel.shape[axis] // 2) * scale
        inner = np.trunc(places)
        # A tap between two pixels is shared so that the kernel's variance is kept.
        outward = (places**2 - inner**2) / (2 * np.abs(inner) + 1)
        pixels = np.arange(np.floor(places[0]), np.ceil(places[-1]) + 1)[:, None]
        moves = (pixels == inner) * (1 - outward) + (pixels == inner + np.sign(places)) * outward
        kernel = np.moveaxis(np.tensordot(moves, kernel, (1, axis)), 0, axis)
    while len(kernel) > 1 and np.max(kernel[0]) < 1e-6:
        kernel = kernel[(slice(1, -1),) * kernel.ndim]
    return kernel


@lru_cache(maxsize=64)
def _padding(length: int, rim: int, edge: Edge, device: torch.device) -> torch.Tensor:
    return torch.from_numpy(np.pad(np.arange(length), rim, edge)).to(device)


def padded(images: torch.Tensor, rows: int, columns: int, edge: Edge) -> torch.Tensor:
    """`edge` is as NumPy names it. The rim may be wider than the image."""
    height, width = images.shape[2:]
    if edge == "edge" or (edge == "reflect" and rows < height and columns < width):
        return functional.pad(images, (columns, columns, rows, rows), "replicate" if edge == "edge" else edge)
    return images[:, :, _padding(height, rows, edge, images.device)][..., _padding(width, columns, edge, images.device)]


def filtered(images: torch.Tensor, kernel: np.ndarray, edge: Edge) -> torch.Tensor:
    """Correlated with one (h, w) kernel."""
    images = padded(images, kernel.shape[0] // 2, kernel.shape[1] // 2, edge)
    planes = images.shape[0] * images.shape[1]
    weights = torch.tensor(kernel, dtype=torch.float32, device=images.device).expand(planes, 1, -1, -1)
    result = functional.conv2d(images.reshape(1, planes, *images.shape[2:]), weights.contiguous(), groups=planes)
    return result.view(*images.shape[:2], *result.shape[2:])


@lru_cache(maxsize=64)
def _bell(deviation: float, cut: float, scale: float) -> np.ndarray:
    reach = int(cut * deviation + 0.5)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / deviation) ** 2)
    return on_grid(nearer(weights / weights.sum(), scale), 12)


def sixteenths(values: torch.Tensor) -> torch.Tensor:
    return values.mul_(16).round_().div_(16)


def gaussian(
    images: torch.Tensor, down: float, across: float, scale: float = 1, edge: Edge = "edge", cut: float = 4
) -> torch.Tensor:
    """Takes whole sixteenths below 256."""
    rows = sixteenths(filtered(images, _bell(down, cut, scale)[:, None], edge))
    return filtered(rows, _bell(across, cut, scale)[None], edge)


def streaked(images: torch.Tensor, radius: int, deviation: float, degrees: np.ndarray, scale: float) -> torch.Tensor:
    """Smeared to one side, each image at its own angle. Takes whole sixteenths below 256."""
    weights = np.exp(-0.5 * (np.arange(2 * radius + 1) / deviation) ** 2)
    weights = np.trim_zeros(on_grid(weights / weights.sum(), 12), "b")
    along, angles = scale * np.arange(len(weights))[:, None], np.radians(degrees)
    down, right = (np.ceil(along * part(angles) - 0.5).astype(int) for part in (np.sin, np.cos))
    rim = math.ceil(along.max())
    whole = padded(images, rim, rim, "edge")
    count, channels, height, width = whole.shape
    # Laid flat, a shift is an offset, and each image's shifted copy is one run of memory.
    inner = (channels * height - 2 * rim) * width - 2 * rim
    runs = whole.flatten().unfold(0, inner, 1)
    starts = torch.from_numpy((np.arange(count) * channels * height + rim + down) * width + rim + right)
    total = whole.new_zeros(count, channels * height * width)
    for weight, start in zip(weights, starts.to(images.device), strict=True):
        total[:, :inner].add_(runs[start], alpha=weight)
    return total.view(whole.shape)[:, :, : images.shape[2], : images.shape[3]]


def zoomed(images: torch.Tensor, factor: float) -> torch.Tensor:
    """The middle, enlarged bilinearly to the images' size or a little more."""
    sizes = images.shape[2:]
    kept = [math.ceil(size / factor) for size in sizes]
    top, left = ((size - part) // 2 for size, part in zip(sizes, kept, strict=True))
    middle = images[:, :, top : top + kept[0], left : left + kept[1]].reshape(-1, 1, *kept)
    # Given three channels, torch would round differently on one thread than on several.
    larger = functional.interpolate(middle, [round(n * factor) for n in kept], mode="bilinear", align_corners=True)
    return larger.view(*images.shape[:2], *larger.shape[2:])
