"""PASCAL3D+ in the layout of its release."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np

from viewsphere.photos.labels import Labels, read_labels
from viewsphere.support.errors import UserError
from viewsphere.support.progress import progress

Part = Literal["train", "val"]
_LISTS = "PASCAL/VOCdevkit/VOC2012/ImageSets/Main"


def read_any_labels(path: Path, part: Part) -> Labels:
    """From a CSV file, or from a part of PASCAL3D+."""
    return read_pascal3d(path, part)[0] if path.is_dir() else read_labels(path)


def read_pascal3d(root: Path, part: Part) -> tuple[Labels, dict[str, Path]]:
    """The labels, and the file of every picture that is to be searched, with or without an object.

    "train" is VOC2012 train and all of ImageNet's pictures. "val" is VOC2012 val, the test set.
    """
    listing = root / _LISTS / f"{part}.txt"
    if not listing.is_file() or not (root / "Annotations").is_dir():
        raise UserError(f"{root} lacks Annotations/ or {_LISTS}/{part}.txt. Give PASCAL3D+'s folder, or a CSV file.")
    listed = set(listing.read_text().split())
    records = [path for path in sorted(root.glob("Annotations/*_pascal/*.mat")) if path.stem in listed]
    records += sorted(root.glob("Annotations/*_imagenet/*.mat")) if part == "train" else []
    whole_set = root / "PASCAL/VOCdevkit/VOC2012/JPEGImages"
    files = {name: whole_set / f"{name}.jpg" for name in sorted(listed)} if part == "val" else {}
    rows: list[tuple[Any, ...]] = []
    with progress(f"read {root.name}", len(records)) as advance:
        for path in records:
            suffix = ".jpg" if path.parent.name.endswith("_pascal") else ".JPEG"
            files[path.stem] = root / "Images" / path.parent.name / (path.stem + suffix)
            try:
                rows += _objects(path)
            except Exception as error:  # SciPy's reader raises errors of every type.
                raise UserError(f"{path} is not a PASCAL3D+ record ({error!r}).") from error
            advance(1)
    if not rows:
        raise UserError(f"{root} has no annotated object in its {part} part.")
    image, category, box, angles, difficult, easy = zip(*rows, strict=True)
    return Labels.of(image, category, box, angles, difficult=difficult, easy=easy), files


def _objects(path: Path) -> Iterator[tuple[Any, ...]]:
    from scipy.io import loadmat

    category = path.parent.name.rsplit("_", 1)[0]
    objects = loadmat(path, simplify_cells=True)["record"]["objects"]
    for entry in [objects] if isinstance(objects, dict) else objects:
        if entry["class"] == category:  # Each class's file lists the other classes' objects too.
            x1, y1, x2, y2 = np.asarray(entry["bbox"], float)
            difficult, *hidden = (bool(np.any(entry.get(name, 0))) for name in ("difficult", "truncated", "occluded"))
            angles = _angles(entry.get("viewpoint"))
            is_easy = not (difficult or any(hidden) or np.isnan(angles).any())
            yield path.stem, category, (x1 - 1, y1 - 1, x2, y2), angles, difficult, is_easy


def _angles(view: Any) -> tuple[float, float, float]:
    if not isinstance(view, dict):
        return np.nan, np.nan, np.nan

    def value(name: str) -> float:
        return float(view[name]) if np.size(view.get(name, ())) == 1 else np.nan

    if value("distance") > 0 and not np.isnan(value("azimuth")):
        return value("azimuth") % 360, value("elevation"), float(np.nan_to_num(value("theta")))
    return value("azimuth_coarse") % 360, value("elevation_coarse"), np.nan  # No pose was fitted.
