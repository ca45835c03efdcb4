"""Pixelation and JPEG, as Pillow and libjpeg work them out."""

import io
from functools import lru_cache

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from viewsphere.benchmarks.corruptions.draws import Draws
from viewsphere.benchmarks.corruptions.filters import scale_of

# Lifts a value that should be exactly on a half over it, whichever way its sum was rounded.
_HALF = 0.5 + 1e-7


@lru_cache(maxsize=32)
def _boxes(length: int, share: float, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """Which pixels make up each coarse pixel, as 0 or 1, and which coarse pixel each one then shows."""
    coarse = max(int(length * share), 1)
    members = np.asarray(Image.fromarray(np.eye(length, dtype="f")).resize((coarse, length), Image.Resampling.BOX)) > 0
    shown = np.asarray(
        Image.fromarray(np.arange(coarse, dtype="f")[None]).resize((length, 1), Image.Resampling.NEAREST)
    )
    return torch.tensor(members, dtype=torch.float32, device=device), torch.tensor(shown[0], device=device).long()


def pixelate(images: torch.Tensor, level: int, draws: Draws) -> torch.Tensor:
    share, scale = (0.6, 0.5, 0.4, 0.3, 0.25)[level], scale_of(images)
    if scale < 1:  # No block is less than a pixel, so what shrinks is the part beyond that.
        share = 1 / (1 + (1 / share - 1) * scale)
    (rows, down), (columns, across) = (_boxes(length, share, images.device) for length in images.shape[2:])
    narrow = (images @ columns).div_(columns.sum(0)).add_(0.5).floor_()
    small = (rows.T @ narrow).div_(rows.sum(0)[:, None]).add_(0.5).floor_()
    return small.gather(3, across.expand(*small.shape[:3], -1)).index_select(2, down)


@lru_cache
def _steps(quality: int, device: torch.device) -> torch.Tensor:
    """(2, 64): the quantisation of brightness and of colour."""
    Image.new("RGB", (8, 8)).save(file := io.BytesIO(), "jpeg", quality=quality)
    return torch.tensor(list(getattr(Image.open(file), "quantization").values()), device=device).double()  # noqa: B009


@lru_cache
def _cosines(device: torch.device) -> torch.Tensor:
    waves = np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8) / 2
    waves[0] /= np.sqrt(2)
    return torch.from_numpy(np.kron(waves, waves)).to(device)


def _quantised(planes: torch.Tensor, steps: torch.Tensor) -> torch.Tensor:
    """Each 8 by 8 block of (N, C, H, W) values about zero, through the cosine transform and back."""
    count, channels, height, width = planes.shape
    blocks = planes.reshape(-1, 8, width // 8, 8).transpose(1, 2)
    cosines = _cosines(planes.device)
    eighths = (blocks.reshape(-1, 64).double() @ (8 * cosines.T)).round_()
    kept = eighths.mul_((1 + 1e-9) / (8 * steps)).round_()
    back = (kept @ (steps[:, None] * cosines)).add_(_HALF).floor_().float().clamp_(-128, 127)
    return back.view(blocks.shape).transpose(1, 2).reshape(count, channels, height, width)


def jpeg_compression(images: torch.Tensor, level: int, draws: Draws) -> torch.Tensor:
    steps, (height, width) = _steps((25, 18, 15, 10, 7)[level], images.device), images.shape[2:]
    red, green, blue = functional.pad(images, (0, -width % 16, 0, -height % 16), "replicate").split(1, 1)
    grey = 0.299 * red + 0.587 * green + 0.114 * blue
    colour = torch.cat([(blue - grey).div_(1.772), (red - grey).div_(1.402)], 1).round_()
    pairs = colour[:, :, ::2] + colour[:, :, 1::2]
    fours = pairs[..., ::2] + pairs[..., 1::2]
    # libjpeg rounds halves down and up in turn.
    halved = fours.add_(1 + torch.arange(fours.shape[3], device=images.device) % 2).div_(4).floor_()
    rows, columns = (height + 1) // 2, (width + 1) // 2
    halved[:, :, rows:] = halved[:, :, rows - 1 : rows]
    halved = _quantised(halved, steps[1])[:, :, :rows, :columns]
    blueness, redness = functional.interpolate(halved, scale_factor=2, mode="bilinear").round_().split(1, 1)
    grey = _quantised(grey.round_().sub_(128), steps[0])[:, :, : 2 * rows, : 2 * columns].add_(128.5)
    offsets = torch.cat([1.402 * redness, -0.344136 * blueness - 0.714136 * redness, 1.772 * blueness], 1)
    return offsets.add_(grey)[:, :, :height, :width]
