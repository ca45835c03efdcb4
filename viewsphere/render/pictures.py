"""From an engine's frame to a sample's encoded pictures."""

import cv2
import numpy as np

from viewsphere.render.backdrops import backdrop
from viewsphere.render.engine import Frame
from viewsphere.render.plan import Shot
from viewsphere.render.settings import RenderSettings
from viewsphere.support.colour import display, lay_over

#: The length of one step in a 16-bit depth picture.
DEPTH_UNIT = 1e-4
# Colour stays at full resolution: subsampling it would smear thin parts.
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)


def bounding_box(frame: Frame, size: int) -> list[int] | None:
    """Around the pixels of at least half coverage, or None if too few are for anyone to see an object."""
    solid = (_mask(frame) >= 128).view(np.uint8)
    if cv2.countNonZero(solid) < max(size * size // 4096, 1):
        return None
    x, y, width, height = cv2.boundingRect(solid)
    return [frame.left + x, frame.top + y, frame.left + x + width, frame.top + y + height]


def encode_pictures(frame: Frame, shot: Shot, settings: RenderSettings) -> dict[str, bytes]:
    """By extension, the image first."""

    def whole(part: np.ndarray) -> np.ndarray:
        picture = np.zeros((settings.size, settings.size, *part.shape[2:]), part.dtype)
        picture[frame.window] = part
        return picture

    mask = _mask(frame)
    if settings.backgrounds == "none":
        behind = np.zeros((settings.size, settings.size, 4), np.uint8)
        image = whole(np.dstack([display(frame.colour) * (mask > 0)[..., None], mask]))
    else:
        image = (behind := backdrop(shot)).copy()
        lay_over(image[frame.window], frame.colour, frame.coverage)
    pictures = {settings.extension: image, "mask.png": whole(mask)}
    if "background" in settings.passes:
        pictures[f"background.{settings.extension}"] = behind
    if frame.depth is not None:
        pictures["depth.png"] = whole(np.rint(_filled(frame.depth) * (mask >= 128) / DEPTH_UNIT).astype(np.uint16))
    if frame.normals is not None:
        normals = frame.normals @ shot.camera.world_to_camera[:3, :3].T
        normals /= np.maximum(np.linalg.norm(normals, axis=2, keepdims=True), 1e-9)
        pictures["normals.png"] = whole(np.rint(127.5 * (normals + 1) * (mask >= 128)[..., None]).astype(np.uint8))
    return {extension: _encoded(picture, extension) for extension, picture in pictures.items()}


def _mask(frame: Frame) -> np.ndarray:
    return cv2.convertScaleAbs(frame.coverage, alpha=255)


def _filled(depth: np.ndarray) -> np.ndarray:
    """A pixel can be half covered while its centre misses. It takes its nearest neighbour's depth."""
    for _ in range(2):
        nearest = cv2.erode(np.where(depth > 0, depth, np.float32(1e3)), None)
        depth = np.where((depth == 0) & (nearest < 1e3), nearest, depth)
    return depth


def _encoded(picture: np.ndarray, extension: str) -> bytes:
    if picture.ndim == 3:
        picture = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR if picture.shape[2] == 3 else cv2.COLOR_RGBA2BGRA)
    return cv2.imencode(f".{extension}", picture, _JPEG if extension.endswith("jpg") else ())[1].tobytes()
