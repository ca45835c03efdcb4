"""From angles to camera matrices."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

#: A prepared asset fits a sphere of this radius about the origin.
OBJECT_RADIUS = 0.4
#: Turns Blender's camera axes (y up, looking along -z) into OpenCV's (y down, looking along +z), and back.
FLIP_CAMERA_AXES = np.diag([1.0, -1.0, -1.0, 1.0])


def turn_z(degrees: float) -> np.ndarray:
    """(3, 3) rotation, counter-clockwise seen from +Z."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def _turn_x(degrees: float) -> np.ndarray:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])


@dataclass(frozen=True)
class Camera:
    azimuth: float
    polar: float
    tilt: float = 0.0
    distance: float = 1.0
    aim: tuple[float, float, float] = (0.0, 0.0, 0.0)
    fov: float = 60.0
    size: int = 256

    @cached_property
    def K(self) -> np.ndarray:
        """(3, 3) intrinsics. Pixel (0, 0) covers [0, 1) x [0, 1)."""
        centre = self.size / 2
        focal = round(centre / math.tan(math.radians(self.fov) / 2), 9)
        return np.array([[focal, 0, centre], [0, focal, centre], [0, 0, 1]])

    @cached_property
    def world_to_camera(self) -> np.ndarray:
        """(4, 4) pose in OpenCV's axes, rounded so that it is the same on every machine."""
        rotation = turn_z(self.tilt) @ _turn_x(-self.polar) @ turn_z(-self.azimuth)
        position = self.distance * rotation[2]
        # The smallest turn onto the aim point. A look-at would add roll that no label holds.
        towards = rotation @ (self.aim - position)
        x, y, z = towards / math.sqrt(towards @ towards)
        cross = np.array([[0, 0, x], [0, 0, y], [-x, -y, 0]])
        rotation = (np.eye(3) + cross + cross @ cross / (1 - z)) @ rotation
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = rotation, -rotation @ position
        return (FLIP_CAMERA_AXES @ pose).round(9) + 0.0  # Adding zero turns -0.0 into 0.0.

    def project(self, points: np.ndarray) -> np.ndarray:
        """World points (N, 3) to pixel coordinates (2, N)."""
        matrix = (self.K @ self.world_to_camera[:3]).astype(points.dtype)
        seen = matrix[:, :3] @ points.T + matrix[:, 3:]
        return seen[:2] / seen[2]

    def window(self, pixels: np.ndarray, margin: int = 1) -> tuple[int, int, int, int]:
        """The pixels x0, y0, x1, y1 (ends exclusive) around image points (2, N). Never empty."""
        x0, y0 = (min(max(math.floor(low) - margin, 0), self.size - 1) for low in pixels.min(axis=1))
        x1, y1 = (max(min(math.ceil(high) + margin, self.size), 1) for high in pixels.max(axis=1))
        return x0, y0, x1, y1
