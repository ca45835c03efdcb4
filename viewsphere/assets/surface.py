"""A mesh as plain arrays, between Blender's importers and its exporter."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from viewsphere.views.camera import OBJECT_RADIUS

#: The layer of linear RGBA vertex colours. Every other layer is a UV map.
COLOUR = "Color"
MAIN_UV = "UVMap"
_GRID = 2**21  # Three such coordinates fit one integer.


@dataclass(frozen=True)
class Surface:
    """F triangles that share nothing. Indexing selects triangles."""

    #: (F, 3, 3) float32 each: triangle, corner, axis.
    corners: np.ndarray
    normals: np.ndarray
    #: (F,) positions in a list of materials.
    materials: np.ndarray
    #: (F, 3, 2) or (F, 3, 4) float32 each.
    layers: dict[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.corners)

    def __getitem__(self, chosen: np.ndarray) -> "Surface":
        if chosen.dtype == bool and chosen.all():
            return self
        layers = {name: layer[chosen] for name, layer in self.layers.items()}
        return Surface(self.corners[chosen], self.normals[chosen], self.materials[chosen], layers)

    @classmethod
    def join(cls, parts: list["Surface"]) -> "Surface":
        if len(parts) == 1:
            return parts[0]
        widths = {name: layer.shape[2] for part in parts for name, layer in part.layers.items()}
        layers = {
            name: np.concatenate(
                [p.layers.get(name, np.broadcast_to(np.float32(1), (len(p), 3, width))) for p in parts]
            )
            for name, width in widths.items()
        }
        corners, normals, materials = zip(*((p.corners, p.normals, p.materials) for p in parts), strict=True)
        return cls(np.concatenate(corners), np.concatenate(normals), np.concatenate(materials), layers)

    @cached_property
    def _cross(self) -> np.ndarray:
        first, second, third = (self.corners[:, corner].astype(np.float64) for corner in range(3))
        return np.cross(second - first, third - first)

    @cached_property
    def areas(self) -> np.ndarray:
        """(F,)"""
        return np.linalg.norm(self._cross, axis=1) / 2

    @cached_property
    def facing(self) -> np.ndarray:
        """(F, 3) unit normals, by the winding."""
        return (self._cross / np.maximum(2 * self.areas, 1e-300)[:, None]).astype(np.float32)

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        axes = [self.corners[..., axis] for axis in range(3)]  # Far faster than a reduction over a short last axis.
        return np.array([axis.min() for axis in axes], float), np.array([axis.max() for axis in axes], float)

    def vertex_ids(self, cells: int = _GRID - 1) -> np.ndarray:
        """(F, 3), from 0 up, equal for corners in one cell of a grid with `cells` along the longest side."""
        low, high = self.bounds()
        key = np.zeros(self.corners.shape[:2], np.int64)
        for axis in range(3):
            # Off-centre, so that no cell's wall lies on a plane of symmetry, where rounding would pick the side.
            steps = (self.corners[..., axis] - low[axis]).astype(float) * (cells / (high - low).max()) + 0.318
            key = key * _GRID + steps.astype(np.int64)
        return np.unique(key.ravel(), return_inverse=True)[1].reshape(-1, 3)

    def transformed(self, matrix: np.ndarray) -> "Surface":
        """Moved by a (4, 4) matrix. A mirroring one reverses the winding, so that outside stays outside."""
        linear = matrix[:3, :3]
        cofactors = np.cross(linear[[1, 2, 0]], linear[[2, 0, 1]])
        sign = -1 if np.linalg.det(linear) < 0 else 1
        corners = (self.corners.reshape(-1, 3) @ linear.T + matrix[:3, 3]).astype(np.float32)
        normals = self.normals.reshape(-1, 3) @ np.float32(sign * cofactors.T / (np.abs(cofactors).max() or 1))
        layers = {name: layer[:, ::sign] for name, layer in self.layers.items()}
        return Surface(
            corners.reshape(-1, 3, 3)[:, ::sign], normals.reshape(-1, 3, 3)[:, ::sign], self.materials, layers
        )

    def normalised(self) -> "Surface":
        """Centred on its bounding box and scaled to the standard radius."""
        low, high = self.bounds()
        corners = ((self.corners - (low + high) / 2) / (high - low).max()).astype(np.float32)
        radius = np.sqrt(np.einsum("fcx,fcx->fc", corners, corners).max())
        return replace(self, corners=corners * np.float32(OBJECT_RADIUS / radius))

    def moments(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The exact centroid (3,) and covariance (3, 3) of the surface, however it is cut into triangles."""
        weights = weights * self.areas / (weights @ self.areas)
        total = self.corners.sum(axis=1, dtype=np.float64)
        centroid = weights @ total / 3
        second = sum(
            np.einsum("f,fi,fj->ij", weights, p, p, optimize=True) for p in (total, *self.corners.swapaxes(0, 1))
        )
        return centroid, second / 12 - np.outer(centroid, centroid)

    def shape(self, weights: np.ndarray) -> list[float]:
        """Measures that survive moving, scaling, turning, mirroring and another file format.

        The first is the number of faces, and counts for little, since importers differ on a few.
        """
        centroid, covariance = self.moments(weights)
        spread = np.trace(covariance)
        offsets = self.corners - centroid.astype(np.float32)
        reach = np.einsum("fcx,fcx->fc", offsets, offsets).max()
        shares = np.linalg.eigvalsh(covariance)[:2] / spread
        logs = np.log([weights.sum(), weights @ self.areas / spread, reach / spread])
        return [float(value) for value in (logs[0] / 100, *shares, *logs[1:])]


def coarsely(values: "np.typing.ArrayLike") -> list[int]:
    """Rounded to about a thousandth, on a grid whose edges miss the round numbers that simple shapes give."""
    return np.floor(np.ravel(values) * 997 + 0.318).astype(int).tolist()
