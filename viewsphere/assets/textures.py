"""Texture images: read by content whatever their name says, and stored as PNG or JPEG of a useful size."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from viewsphere.assets.limits import MOST_TEXTURE_PIXELS, Unusable

Image.MAX_IMAGE_PIXELS = None  # `tidy_texture` applies the stated limit, which is above Pillow's.


@dataclass(frozen=True)
class Texture:
    data: bytes
    suffix: str
    was_reduced: bool
    #: The greatest alpha, from 0 to 1.
    opacity: float
    is_normal_map: bool


def has_cut_outs(path: Path) -> bool:
    try:
        with Image.open(path) as image:
            small_enough = image.width * image.height <= MOST_TEXTURE_PIXELS
            return (
                small_enough and image.has_transparency_data and np.asarray(image.convert("RGBA"))[..., 3].min() < 128
            )
    except OSError:
        return False


def tidy_texture(data: bytes, most_side: int | None) -> Texture | None:
    """None if `data` is not a readable image."""
    try:
        image: Image.Image = Image.open(io.BytesIO(data))
        if image.width * image.height > MOST_TEXTURE_PIXELS:
            raise Unusable(f"a texture has {image.width} x {image.height} pixels, and the limit is 16384 x 16384")
        kind, mode, side = image.format, image.mode, max(image.size)
        shrink = min((most_side or side) / side, 1)
        size = (max(round(image.width * shrink), 1), max(round(image.height * shrink), 1))
        image.draft(None, size)
        if mode.startswith("I"):
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    except (OSError, SyntaxError, ValueError):
        return None
    if shrink < 1:
        # Band by band, since Pillow would blacken transparent texels, and opaque materials show those.
        bands = [band.resize(size, Image.Resampling.BICUBIC, reducing_gap=2) for band in image.split()]
        image = Image.merge(image.mode, bands)
    suffix = ".jpg" if kind == "JPEG" else ".png"
    if shrink < 1 or kind not in ("PNG", "JPEG") or mode not in ("RGB", "RGBA", "L", "P"):
        image.save(
            encoded := io.BytesIO(), "jpeg" if kind == "JPEG" else "png", quality=95, subsampling=0, compress_level=3
        )
        data = encoded.getvalue()
    red, green, blue = np.asarray(image.resize((16, 16), Image.Resampling.NEAREST))[..., :3].mean(axis=(0, 1))
    opacity = np.asarray(image)[..., 3].max() / 255 if image.mode == "RGBA" else 1.0
    return Texture(data, suffix, shrink < 1, float(opacity), bool(blue > 1.15 * max(red, green)))
