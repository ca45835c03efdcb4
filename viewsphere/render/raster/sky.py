"""A panorama as the shaders use it: a sun or two that cast shadows, and the soft remainder."""

import math
from functools import cache
from itertools import pairwise

import cv2
import numpy as np

from viewsphere.assets.panoramas import BRIGHTNESS, LUMINANCE, resized, solid_angles
from viewsphere.views.camera import turn_z

MOST_SUNS = 2
_LEAST_SUN_SHARE = 0.06
_GOLDEN = (1 + math.sqrt(5)) / 2
#: Occlusion is kept for 12 lobes of the sky: along these axes, and then against them. common.glsl has the same.
LOBES = np.array([np.roll([0, side, _GOLDEN], turn) for turn in range(3) for side in (1, -1)]) / math.hypot(1, _GOLDEN)
LOBES = np.vstack([LOBES, -LOBES]).astype(np.float32)
_COARSE, _MIRROR_SIDE, _BLURRED_SIDE = 64, 96, 24
_ROUGHNESSES = (0.2, 0.4, 0.6, 0.8, 1.0)


@cache
def _directions(width: int) -> tuple[np.ndarray, np.ndarray]:
    """The direction (N, 3) and solid angle (N,) of each pixel in a panorama."""
    down, around = (np.mgrid[: width // 2, :width] + 0.5) * 2 * np.pi / width
    directions = np.stack([-np.sin(down) * np.cos(around), np.sin(down) * np.sin(around), np.cos(down)], axis=-1)
    return directions.reshape(-1, 3).astype(np.float32), np.repeat(solid_angles(width // 2), width).astype(np.float32)


def _octahedral(side: int) -> np.ndarray:
    """(side, side, 3) directions, with texels on the very border so that its halves meet without a seam."""
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    z = 1 - np.abs(x) - np.abs(y)
    directions = np.stack([x + np.sign(x) * np.minimum(z, 0), y + np.sign(y) * np.minimum(z, 0), z], axis=-1)
    return (directions / np.linalg.norm(directions, axis=-1, keepdims=True)).astype(np.float32)


@cache
def _kernels() -> tuple[np.ndarray, np.ndarray]:
    """Matrices from a coarse panorama to its means over and against the lobes, and to its GGX blurs."""
    directions, areas = _directions(_COARSE)
    lobes = np.stack([np.maximum(LOBES @ directions.T, 0) ** 6, np.maximum(-LOBES @ directions.T, 0)]) * areas
    cosine = _octahedral(_BLURRED_SIDE).reshape(-1, 3) @ directions.T
    blurs = np.stack([np.maximum(cosine, 0) * areas / ((1 + cosine) / 2 * (r**4 - 1) + 1) ** 2 for r in _ROUGHNESSES])
    return lobes / lobes.sum(axis=2, keepdims=True), blurs / blurs.sum(axis=2, keepdims=True)


class Sky:
    def __init__(self, light: np.ndarray) -> None:
        soft = resized(light, 256).copy()
        #: Each one's direction, and the radiance of a white surface that faces it.
        self._suns = [sun for _ in range(MOST_SUNS) if (sun := _take_sun(soft))]
        self._coarse = resized(soft, _COARSE)
        blurs = _kernels()[1]

        x, y, z = np.moveaxis(_octahedral(_MIRROR_SIDE), 2, 0)
        places = [angle * (128 / np.pi) - 0.5 for angle in (np.arctan2(y, -x) % (2 * np.pi), np.arccos(z.clip(-1, 1)))]
        layers = [cv2.remap(soft, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)]
        stretch = np.eye(2, 3) * (_MIRROR_SIDE - 1) / (_BLURRED_SIDE - 1)
        for blurred in (blurs @ self._coarse.reshape(-1, 3)).reshape(-1, _BLURRED_SIDE, _BLURRED_SIDE, 3):
            layers.append(cv2.warpAffine(blurred, stretch, layers[0].shape[:2], borderMode=cv2.BORDER_REPLICATE))
        # With a layer for every twentieth of roughness, a shader needs one look-up and no blend.
        steps = [cv2.addWeighted(a, 1 - t, b, t, 0) for a, b in pairwise(layers) for t in (0, 0.25, 0.5, 0.75)]
        squeezed = np.sqrt(1 - 1 / (1 + np.stack([*steps, layers[-1]])))
        #: (21, side, side, 4) uint8: what is reflected at each roughness, as the square root of x / (1 + x).
        #: At roughness 1 that is the diffuse light.
        self.reflections = np.pad(np.rint(255 * squeezed).astype(np.uint8), [(0, 0)] * 3 + [(0, 1)])

    def suns(self, yaw: float) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(turn_z(yaw) @ direction, colour) for direction, colour in self._suns]

    def lobes(self, yaw: float) -> np.ndarray:
        """(2, 12, 3): the mean radiance in each lobe, and that of a white surface facing away from it."""
        return _kernels()[0] @ np.roll(self._coarse, -round(yaw / 360 * _COARSE), axis=1).reshape(-1, 3)


def _take_sun(light: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Remove the brightest spot from `light` and return it, if it is strong enough for its shadows to show."""
    directions, areas = _directions(light.shape[1])
    pixels = light.reshape(-1, 3)
    luminance = pixels @ LUMINANCE
    excess = np.maximum(luminance - 6 * BRIGHTNESS, 0)
    peak = cv2.GaussianBlur((excess * areas).reshape(light.shape[:2]), (0, 0), 3).argmax()
    excess *= directions @ directions[peak] > math.cos(math.radians(14))
    if excess @ areas < _LEAST_SUN_SHARE * 4 * np.pi * BRIGHTNESS:
        return None
    taken = pixels * (excess / np.maximum(luminance, 1e-9))[:, None]
    pixels -= taken
    direction = (excess * areas) @ directions
    return direction / np.linalg.norm(direction), areas @ taken / np.pi
