"""Tables of boxes and angles, true or detected."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from viewsphere.photos.files import PICTURES
from viewsphere.support.errors import UserError
from viewsphere.support.tables import fold, read_table

CORNERS = ("x1", "y1", "x2", "y2")
#: The numbers of azimuth bins that PASCAL3D+ scores with.
BIN_COUNTS = (4, 8, 16, 24)
_FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False, "": False}


@dataclass(frozen=True)
class Labels:
    """One row an object. An unknown angle is NaN."""

    image: np.ndarray
    category: np.ndarray
    #: (N, 4), from 0 and with exclusive ends.
    box: np.ndarray
    #: (N, 3): azimuth, elevation and tilt.
    angles: np.ndarray
    #: (N, 4): the azimuth to score with each of BIN_COUNTS.
    binned: np.ndarray
    score: np.ndarray
    difficult: np.ndarray
    #: Neither difficult, truncated nor occluded.
    easy: np.ndarray

    @classmethod
    def of(cls, image: Any, category: Any, box: Any, angles: Any, **given: Any) -> "Labels":
        angles = np.array(angles, float).reshape(-1, 3)
        count = len(angles)
        usual = {
            "binned": np.repeat(angles[:, :1], len(BIN_COUNTS), axis=1),
            "score": np.ones(count),
            "difficult": np.zeros(count, bool),
            "easy": np.ones(count, bool),
        }
        rest = {name: np.array(given.get(name, own), own.dtype).reshape(own.shape) for name, own in usual.items()}
        return cls(np.array(image, str), np.array(category, str), np.array(box, float).reshape(-1, 4), angles, **rest)

    @classmethod
    def joined(cls, parts: Sequence["Labels"]) -> "Labels":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.image)

    def __getitem__(self, chosen: Any) -> "Labels":
        return Labels(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def by_image(self) -> dict[str, np.ndarray]:
        """The row numbers of each image."""
        order = np.argsort(self.image, kind="stable")
        names, starts = np.unique(self.image[order], return_index=True)
        return dict(zip(names.tolist(), np.split(order, starts[1:]), strict=False))


def image_name(name: str) -> str:
    """The form in which two tables name a picture alike: without its extension."""
    name = name.replace("\\", "/").removeprefix("./")
    return name.rsplit(".", 1)[0] if name.lower().endswith(PICTURES) else name


def read_labels(path: Path, needs: Sequence[str] = ("azimuth",)) -> Labels:
    """Boxes in the file follow PASCAL: from 1, with inclusive ends."""
    rows = []
    for line, row in read_table(path, ["image", "class", *CORNERS, *needs]):
        try:
            rows.append(_parsed(row, needs))
        except ValueError as error:
            raise UserError(f"{path}, line {line}: {error}.") from None
    image, category, box, angles, binned, score, difficult, easy = zip(*rows, strict=True) if rows else [()] * 8
    if rows and np.max(box) <= 1:
        raise UserError(f"{path} gives its boxes as shares of the picture. Give them in pixels.")
    return Labels.of(image, category, box, angles, binned=binned, score=score, difficult=difficult, easy=easy)


def _parsed(row: dict[str, str], needs: Sequence[str]) -> tuple[Any, ...]:
    if empty := [name for name in ("image", "class") if not row.get(name)]:
        raise ValueError(f"{empty[0]} is empty")
    x1, y1, x2, y2 = (_number(row, name) for name in CORNERS)
    if not (x2 > x1 - 1 and y2 > y1 - 1):
        raise ValueError("the box must be given by its corners, with x1 and y1 first")
    azimuth, elevation = _number(row, "azimuth") % 360, _number(row, "elevation")
    if abs(elevation) > 90:
        raise ValueError("elevation must lie between -90 and 90 degrees")
    angles = (azimuth, elevation, _number(row, "tilt" if "tilt" in row else "theta"))
    binned = [_number(row, f"azimuth_{k}") % 360 if row.get(f"azimuth_{k}") else azimuth for k in BIN_COUNTS]
    difficult = _flag(row, "difficult")
    easy = _flag(row, "easy") if "easy" in row else not (_flag(row, "truncated") or _flag(row, "occluded"))
    score = _number(row, "score") if "score" in needs else 1
    box = (x1 - 1, y1 - 1, x2, y2)
    return image_name(row["image"]), fold(row["class"]), box, angles, binned, score, difficult, easy and not difficult


def _number(row: dict[str, str], name: str) -> float:
    text = row.get(name, "")
    if name.startswith(("azimuth", "elevation", "tilt", "theta")) and text.lower() in ("", "nan", "na"):
        return math.nan
    try:
        if math.isfinite(value := float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))):
            return value
    except ValueError:
        pass
    raise ValueError(f"{name} must be a number, and not {text!r}")


def _flag(row: dict[str, str], name: str) -> bool:
    if (flag := _FLAGS.get(row.get(name, "").lower().removesuffix(".0"))) is None:
        raise ValueError(f"{name} must be 0 or 1, and not {row[name]!r}")
    return flag
