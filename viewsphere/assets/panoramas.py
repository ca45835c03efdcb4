"""Reading a panorama as light.

Columns run clockwise seen from above, with +X in the middle, as in Blender. The top row is +Z.
"""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import OpenEXR
from PIL import Image

from viewsphere.support.colour import display, srgb_to_linear

HIGH_RANGE = (".hdr", ".exr")
#: The mean luminance of every panorama. A white surface then shows as light grey, and as near white facing the sun.
BRIGHTNESS = 0.6
LUMINANCE = np.array([0.2126, 0.7152, 0.0722], np.float32)


@dataclass(frozen=True, eq=False)
class Panorama:
    name: str
    #: (H, 2H, 3) float32 linear RGB at the common brightness.
    light: np.ndarray
    #: (H, 2H, 3) uint8, as it looks behind an object.
    picture: np.ndarray


def resized(panorama: np.ndarray, width: int) -> np.ndarray:
    method = cv2.INTER_AREA if width <= panorama.shape[1] else cv2.INTER_CUBIC
    return cv2.resize(panorama, (width, width // 2), interpolation=method)


def solid_angles(height: int) -> np.ndarray:
    """(H, 1): the solid angle of a pixel in each row."""
    return -np.diff(np.cos(np.linspace(0, np.pi, height + 1)))[:, None] * np.pi / height


@lru_cache(maxsize=12)
def read_panorama(path: Path, most_width: int) -> Panorama:
    is_high_range = path.suffix.lower() in HIGH_RANGE
    stored = _read_high_range(path) if is_high_range else np.asarray(Image.open(path).convert("RGB"))
    height, width = stored.shape[:2]
    if abs(width - 2 * height) > 0.02 * width:
        raise ValueError(f"a panorama is twice as wide as high, and this is {width} x {height}")
    stored = resized(stored, min(most_width, width // 2 * 2))
    light = stored if is_high_range else srgb_to_linear(stored / 255)
    mean = (light @ LUMINANCE * solid_angles(len(light))).sum() / (4 * np.pi)
    light = light * np.float32(BRIGHTNESS / max(mean, 1e-12))
    return Panorama(str(path), light, display(light) if is_high_range else stored)


def _read_high_range(path: Path) -> np.ndarray:
    if path.suffix.lower() == ".exr":
        channels = OpenEXR.File(str(path)).channels()
        if not (colour := channels.get("RGB") or channels.get("RGBA")):
            raise ValueError("it has no RGB channels")
        pixels = colour.pixels[..., :3]
    elif (stored := cv2.imread(str(path), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)) is not None:
        pixels = stored[..., ::-1]
    else:
        raise ValueError("it is not a Radiance HDR file")
    return np.nan_to_num(pixels.astype(np.float32), posinf=65504, neginf=0).clip(0)
