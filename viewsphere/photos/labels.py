"""Tables of boxes and angles, true or detected."""

import math
from collections.abc import Callable, Sequence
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
    table = _Columns(path, ["image", "class", *CORNERS, *needs])
    images, classes = table.texts("image", image_name), table.texts("class", fold)
    box = np.column_stack([table.numbers(name) for name in CORNERS]) - [1, 1, 0, 0]
    table.require((box[:, 2:] > box[:, :2]).all(axis=1), "the box must be given by its corners, with x1 and y1 first")
    if len(box) and box.max() <= 1:
        raise UserError(f"{path} gives its boxes as shares of the picture. Give them in pixels.")
    azimuth, elevation, tilt = map(table.angles, ("azimuth", "elevation", "tilt" if table.has("tilt") else "theta"))
    table.require(~(np.abs(elevation) > 90), "elevation must lie between -90 and 90 degrees")
    binned = np.column_stack([table.angles(f"azimuth_{count}") for count in BIN_COUNTS])
    difficult = table.flags("difficult")
    easy = table.flags("easy") if table.has("easy") else ~(table.flags("truncated") | table.flags("occluded"))
    return Labels.of(
        images,
        classes,
        box,
        np.column_stack([azimuth % 360, elevation, tilt]),
        binned=np.where(np.isnan(binned), azimuth[:, None], binned) % 360,
        score=table.numbers("score") if "score" in needs else np.ones(len(box)),
        difficult=difficult,
        easy=easy & ~difficult,
    )


class _Columns:
    """A table's cells, converted a column at a time, with errors that name the line."""

    def __init__(self, path: Path, required: Sequence[str]) -> None:
        numbered = list(read_table(path, required))
        self._path, self._lines, self._rows = path, [line for line, _ in numbered], [row for _, row in numbered]
        self._names: set[str] = set().union(*self._rows)

    def has(self, name: str) -> bool:
        return name in self._names

    def require(self, holds: np.ndarray, message: str, column: str = "") -> None:
        if not holds.all():
            found = f", and not {self._rows[holds.argmin()].get(column, '')!r}" if column else ""
            raise UserError(f"{self._path}, line {self._lines[holds.argmin()]}: {message}{found}.")

    def _converted(self, name: str, convert: Callable[[str], Any], kind: type) -> np.ndarray:
        if not self.has(name):
            return np.full(len(self._rows), convert(""))
        cells = [row.get(name, "") for row in self._rows]
        return np.array(list(map({cell: convert(cell) for cell in set(cells)}.get, cells)), kind)

    def texts(self, name: str, tidy: Callable[[str], str]) -> np.ndarray:
        self.require((texts := self._converted(name, tidy, str)) != "", f"{name} is empty")
        return texts

    def numbers(self, name: str) -> np.ndarray:
        self.require(np.isfinite(values := self._converted(name, _number, float)), f"{name} must be a number", name)
        return values

    def angles(self, name: str) -> np.ndarray:
        self.require(~np.isinf(values := self._converted(name, _number, float)), f"{name} must be a number", name)
        return values

    def flags(self, name: str) -> np.ndarray:
        values = self._converted(name, lambda cell: _FLAGS.get(cell.lower().removesuffix(".0"), -1), int)
        self.require(values >= 0, f"{name} must be 0 or 1", name)
        return values.astype(bool)


def _number(text: str) -> float:
    """NaN for a cell that says nothing, and infinity for one that is no number."""
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan if text.lower() in ("", "na") else math.inf
