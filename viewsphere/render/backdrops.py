"""What is seen behind the object."""

import math
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from viewsphere.assets.panoramas import Panorama, read_panorama, resized
from viewsphere.render.plan import Shot
from viewsphere.views.camera import Camera, turn_z


def panorama_of(shot: Shot) -> Panorama:
    return read_panorama(Path(shot.light.file), max(1024, _matching_width(shot.camera)))


def backdrop(shot: Shot) -> np.ndarray:
    """(size, size, 3) uint8."""
    return _look_at_panorama(shot) if shot.scene.is_panorama else _crop_photo(shot)


def _matching_width(camera: Camera) -> int:
    """The width of a panorama whose pixels are as large as the camera's."""
    return min(2 * round(math.pi * camera.K[0, 0]), 8192)


@lru_cache(maxsize=12)
def _sampling_picture(panorama: Panorama, width: int) -> np.ndarray:
    """With a rim of one pixel that joins the seam and the poles, and four channels, which remap far faster."""
    picture = cv2.cvtColor(resized(panorama.picture, width), cv2.COLOR_RGB2RGBA)
    return cv2.copyMakeBorder(
        cv2.copyMakeBorder(picture, 0, 0, 1, 1, cv2.BORDER_WRAP), 1, 1, 0, 0, cv2.BORDER_REPLICATE
    )


def _look_at_panorama(shot: Shot) -> np.ndarray:
    camera, width = shot.camera, _matching_width(shot.camera)
    to_ray = (turn_z(-shot.yaw) @ camera.world_to_camera[:3, :3].T @ np.linalg.inv(camera.K)).astype(np.float32)
    centres = np.arange(camera.size, dtype=np.float32) + 0.5
    x, y, z = (
        (row[0] * centres + row[2]) + (row[1] * centres)[:, None]
        for row in to_ray * np.array([[-1], [1], [1]], np.float32)
    )
    level, around = cv2.cartToPolar(x, y)
    down = cv2.phase(z, level)
    for angles in (around, down):
        angles *= width / (2 * math.pi)
        angles += 0.5
    seen = cv2.remap(
        _sampling_picture(panorama_of(shot), width), around, down, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
    return cv2.cvtColor(seen, cv2.COLOR_RGBA2RGB)


def _crop_photo(shot: Shot) -> np.ndarray:
    size, (right, down, share) = shot.camera.size, shot.crop
    with Image.open(shot.scene.file) as stored:
        stored.draft("RGB", (2 * size, 2 * size))
        photo = ImageOps.exif_transpose(stored).convert("RGB")
    side = share * min(photo.size)
    left, top = right * (photo.width - side), down * (photo.height - side)
    box = (left, top, min(left + side, photo.width), min(top + side, photo.height))
    return np.array(photo.resize((size, size), Image.Resampling.BICUBIC, box))
