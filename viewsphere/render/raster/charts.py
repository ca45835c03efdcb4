"""A texture layout in which each triangle has a patch of its own, to hold how much sky it sees."""

from dataclasses import dataclass

import numpy as np

_LONGEST = 48
_INSET = 0.002  # Texels stay off the very edge, where they would lie inside the neighbouring part.


@dataclass(frozen=True)
class Charts:
    #: (F, 3, 2) float32: each corner's place, from 0 to 1.
    uv: np.ndarray
    #: (H, W, 3) float32: each texel's place on the surface, and its triangle's normal.
    points: np.ndarray
    normals: np.ndarray


def lay_out(corners: np.ndarray, texel: float) -> Charts:
    """`corners` is (F, 3, 3). Texels lie about `texel` apart, and further on a surface with much hidden area."""
    each = np.arange(len(corners))[:, None]
    opposite = np.linalg.norm(corners[:, [1, 2, 0]] - corners[:, [2, 0, 1]], axis=2)
    order = np.argsort(-opposite, axis=1)  # The corner at the widest angle goes to the patch's own corner.
    origin, short_end, long_end = corners[each, order].transpose(1, 0, 2)
    lengths = opposite[each, order[:, 1:]]
    texel *= max(1, np.sqrt(lengths.prod(axis=1).sum() / 6))
    width, height = (np.rint(lengths / texel).clip(1, _LONGEST - 1).astype(np.int32) + 1).T

    # Shelves, tallest first. A patch that starts on a shelf may overhang its end.
    room = max(int(np.sqrt(width @ height.astype(float))), 2 * _LONGEST)
    tallest = np.argsort(-height, kind="stable")
    shelf, start = np.divmod(np.cumsum(width[tallest]) - width[tallest], room)
    shelf_heights = height[tallest][np.flatnonzero(np.diff(shelf, prepend=-1))]
    left, top = np.empty((2, len(corners)), np.int32)
    left[tallest], top[tallest] = start, (np.cumsum(shelf_heights) - shelf_heights)[shelf]
    shape = (int(shelf_heights.sum()), int((left + width).max()))

    uv = np.empty((len(corners), 3, 2), np.float32)
    uv[each, order] = np.stack([left, top, left, top + height - 1, left + width - 1, top], axis=1).reshape(-1, 3, 2)

    count = width * height
    owner = np.repeat(each[:, 0], count)
    row, column = np.divmod(np.arange(count.sum(), dtype=np.int32) - (np.cumsum(count) - count)[owner], width[owner])
    along = np.stack([column / (width[owner] - 1), row / (height[owner] - 1)]).astype(np.float32)
    along /= np.maximum(along.sum(axis=0), 1)
    along += (1 / 3 - along) * np.minimum(3 * _INSET / np.maximum(lengths.T, 1e-9), 0.5)[:, owner]
    facing = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facing /= np.maximum(np.linalg.norm(facing, axis=1, keepdims=True), 1e-20)
    frames = np.hstack([origin, long_end - origin, short_end - origin, facing]).take(owner, axis=0)
    points, normals = np.zeros((2, *shape, 3), np.float32)
    places = (top[owner] + row, left[owner] + column)
    points[places] = frames[:, :3] + along[0, :, None] * frames[:, 3:6] + along[1, :, None] * frames[:, 6:9]
    normals[places] = frames[:, 9:]
    return Charts((uv + 0.5) / np.array(shape[::-1], np.float32), points, normals)
