"""A mesh's coverage, worked out from its outline. Traced coverage is noisy, and the denoiser leaves it so."""

import numpy as np

from viewsphere.render.lattice import Lattice
from viewsphere.views.camera import Camera


class Silhouette:
    def __init__(self, points: np.ndarray, triangles: np.ndarray) -> None:
        """`points` (V, 3) in world axes, and `triangles` (F, 3) of their numbers."""
        places = np.ascontiguousarray(points, np.float32).view("V12").ravel()
        _, first, joined = np.unique(places, return_index=True, return_inverse=True)
        self._points, self._corners = points[first].astype(float), joined[triangles.T]
        start, end = self._corners, np.roll(self._corners, -1, axis=0)
        edges, self._edge = np.unique(
            (np.minimum(start, end) * len(first) + np.maximum(start, end)).ravel(), return_inverse=True
        )
        self._ends = np.stack(np.divmod(edges, len(first)))
        self._direction = np.sign(end - start)

    def coverage(self, camera: Camera, window: tuple[int, int, int, int]) -> np.ndarray:
        """(H, W) float32 over the window."""
        pixels = camera.project(self._points)
        lattice = Lattice.over(window, pixels, (4, 1))
        x, y = lattice.from_image[:, :2] @ pixels + lattice.from_image[:, 2:] - 0.5
        a, b, c = self._corners
        facing = np.sign((x[b] - x[a]) * (y[c] - y[a]) - (y[b] - y[a]) * (x[c] - x[a]))
        # Going down a column, each edge adds or removes a layer. Between faces that face alike, the two cancel.
        layers = np.bincount(self._edge, (self._direction * facing).ravel())
        outline = np.flatnonzero(layers)
        start, end = self._ends[:, outline]
        first, last = (np.ceil(x[point]).clip(0, lattice.width).astype(int) for point in (start, end))
        count = np.abs(last - first)
        edge = np.repeat(np.arange(len(outline)), count)
        column = np.arange(count.sum()) + (np.minimum(first, last) - np.cumsum(count) + count)[edge]
        slope = (y[end] - y[start]) / np.where(count, x[end] - x[start], 1)
        row = np.ceil(y[start][edge] + slope[edge] * (column - x[start][edge])).clip(0, lattice.height).astype(int)
        steps = np.zeros((lattice.height + 1, lattice.width), np.int16)
        np.add.at(
            steps.ravel(),
            row * lattice.width + column,
            (layers[outline] * np.sign(last - first)).astype(np.int16)[edge],
        )
        covered = np.cumsum(steps[:-1], axis=0, dtype=np.int16) != 0
        return lattice.resolve(covered.view(np.uint8) * np.uint8(255)) / np.float32(255)
