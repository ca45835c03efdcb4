"""Drops of water at severities 1 to 3, and mud at 4 and 5."""

import torch
from torch.nn import functional

from viewsphere.benchmarks.corruptions import filters
from viewsphere.benchmarks.corruptions.draws import Draws

_LEVELS = (
    # The liquid's mean, deviation, blur and threshold; then the water's strength, or the mud's blur.
    (0.65, 0.3, 4, 0.69, 0.6),
    (0.65, 0.3, 3, 0.68, 0.6),
    (0.65, 0.3, 2, 0.68, 0.5),
    (0.65, 0.3, 1, 0.65, 1.5),
    (0.67, 0.4, 1, 0.65, 1.5),
)
_WATER, _MUD = (175, 238, 238), (63, 42, 20)
_FARTHEST = 20


def spatter(images: torch.Tensor, level: int, draws: Draws) -> torch.Tensor:
    mean, deviation, blur, threshold, last = _LEVELS[level]
    rough = filters.sixteenths(draws.normal(1, *filters.layer_shape(images)).mul_(32))
    liquid = functional.threshold(filters.gaussian(rough, blur, blur).mul_(deviation / 32).add_(mean), threshold, 0)
    if level < 3:
        shine = _relief(liquid := liquid.mul_(255).floor_()).mul_(liquid)
        shine = filters.shrunk(shine.mul_(last / shine.amax((2, 3), keepdim=True).clamp_(min=1)), images)
        return images.add_(shine * images.new_tensor(_WATER)[:, None, None])
    cover = filters.shrunk(
        functional.threshold(filters.gaussian(255 * liquid.sign_(), last, last) / 255, 0.8, 0), images
    )
    return images.mul_(1 - cover).add_(cover * images.new_tensor(_MUD)[:, None, None])


class _Around:
    """An image's neighbours, as around[down, right]."""

    def __init__(self, values: torch.Tensor, edge: filters.Edge | None = None) -> None:
        self._whole = filters.padded(values, 1, 1, edge) if edge else functional.pad(values, (1, 1, 1, 1))
        self._height, self._width = values.shape[2:]

    def __getitem__(self, step: tuple[int, int]) -> torch.Tensor:
        return self._whole[:, :, 1 + step[0] :, 1 + step[1] :][:, :, : self._height, : self._width]

    def total(self) -> torch.Tensor:
        rows = self._whole[:, :, :-2] + self._whole[:, :, 1:-1] + self._whole[:, :, 2:]
        return rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]


def _relief(liquid: torch.Tensor) -> torch.Tensor:
    """The distance from the drops' outlines, equalised and embossed."""
    distance = _Around(_distances(_outlines(liquid)), "reflect").total().div_(9).add_(1e-4).floor_()
    near = _Around(_equalised(distance), "reflect")
    embossed = 2 * (near[1, 1] - near[-1, -1]) + near[0, 1] - near[0, -1] + near[1, 0] - near[-1, 0] + near[0, 0]
    return _Around(embossed.clamp_(0, 255), "reflect").total().div_(9).round_()


def _outlines(liquid: torch.Tensor) -> torch.Tensor:
    """Canny's edges with thresholds 50 and 150, as bool."""
    near = _Around(liquid, "edge")
    falling, rising = near[1, 1] - near[-1, -1], near[-1, 1] - near[1, -1]
    across, down = falling + rising + 2 * (near[0, 1] - near[0, -1]), falling - rising + 2 * (near[1, 0] - near[-1, 0])
    sideways, upright = across.abs(), down.abs()
    slope = _Around(sideways + upright)
    own, is_level, is_steep = slope[0, 0], upright < 0.41421 * sideways, upright > 2.41421 * sideways
    is_slanted, is_falling = ~(is_level | is_steep), across * down > 0
    ridges = is_level & (own > slope[0, -1]) & (own >= slope[0, 1])
    ridges |= is_steep & (own > slope[-1, 0]) & (own >= slope[1, 0])
    ridges |= is_slanted & is_falling & (own > torch.maximum(slope[-1, -1], slope[1, 1]))
    ridges |= is_slanted & ~is_falling & (own > torch.maximum(slope[-1, 1], slope[1, -1]))
    weak, edges = ridges & (own > 50), ridges & (own > 150)
    for _ in range(3):  # A drop's rim is always strong, and weak ridges within it are short.
        edges = weak & _Around(edges).total()
    return edges


def _distances(edges: torch.Tensor) -> torch.Tensor:
    """From the nearest edge pixel, up to _FARTHEST, in sixteenths of a pixel."""
    squares = (~edges).to(torch.int16).mul_(_FARTHEST**2)
    for axis in (2, 3):
        before, length = squares.clone(), squares.shape[axis]
        for step in range(1, min(_FARTHEST, length)):
            further = before + step**2
            for start in (0, step):
                part = squares.narrow(axis, start, length - step)
                torch.minimum(part, further.narrow(axis, step - start, length - step), out=part)
    return filters.sixteenths(squares.float().sqrt_())


def _equalised(values: torch.Tensor) -> torch.Tensor:
    """Whole numbers up to _FARTHEST, spread so that their histogram is level."""
    places = values.flatten(1).long()
    counts = values.new_zeros(len(values), _FARTHEST + 1).scatter_add_(1, places, values.new_ones(1).expand_as(places))
    above_lowest = counts.cumsum(1) - counts.gather(1, places.amin(1, keepdim=True))
    return (255 * above_lowest / above_lowest[:, -1:].clamp(min=1)).round_().gather(1, places).view(values.shape)
