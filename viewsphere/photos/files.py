"""Finding and opening picture files."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from viewsphere.support.claims import has_lock
from viewsphere.support.errors import UserError

PICTURES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp", ".ppm", ".pgm")
VIDEOS = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg")


def find_files(folder: Path, suffixes: tuple[str, ...] = PICTURES) -> list[str]:
    """Paths below `folder`, with frame2 before frame10. Hidden files, and our own outputs, are passed over."""
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        start = Path(parent).relative_to(folder)
        if start.parts and has_lock(names):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__MACOSX"]
        found += [(start / n).as_posix() for n in names if n.lower().endswith(suffixes) and not n.startswith(".")]
    return sorted(found, key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name))


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as stored:
            yield stored
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(f"{path} cannot be read as a picture ({error}). Replace or remove it.") from error


def stored_size(path: Path) -> tuple[int, int]:
    with _opened(path) as stored:
        return stored.size


def open_picture(path: Path, upright: bool = True, most: int | None = None) -> Image.Image:
    """In RGB. `upright` turns it as its EXIF tag says, and `most` limits its shorter side."""
    with _opened(path) as stored:
        stored.draft(None, (most, most) if most else None)
        picture = flattened(ImageOps.exif_transpose(stored) if upright else stored.copy())
    return ImageOps.cover(picture, (most, most)) if most and min(picture.size) > most else picture


def flattened(picture: Image.Image) -> Image.Image:
    """As 8-bit RGB, laid over grey where it is transparent."""
    if picture.mode.startswith("I;16"):  # Pillow would clip it to white.
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "grey"), picture.convert("RGBA"))
    return picture if picture.mode == "RGB" else picture.convert("RGB")
