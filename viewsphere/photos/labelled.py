"""Photos with boxes and angles."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from viewsphere.photos.files import find_files, open_picture, stored_size
from viewsphere.photos.folder import file_hashes
from viewsphere.photos.labels import Labels, image_name, read_labels
from viewsphere.photos.pascal3d import Part, read_pascal3d
from viewsphere.support.errors import UserError, some
from viewsphere.support.hardware import allotted_cores
from viewsphere.support.identity import digest
from viewsphere.support.progress import progress, say


def matched(names: np.ndarray, files: list[str], table: Path) -> dict[str, str]:
    """The file for each name in a table, which may leave out the extension and the first folders."""
    by_ending = defaultdict(list)
    for file in files:
        parts = image_name(file).split("/")
        for start in range(len(parts)):
            by_ending["/".join(parts[start:])].append(file)
    found = {}
    for name in np.unique(names).tolist():
        found[name] = [file for file in by_ending[name] if image_name(file) == name] or by_ending[name]
        if len(found[name]) > 1:
            raise UserError(f"{table} names {name}, which could be any of: {some(found[name])}.")
    return {name: candidates[0] for name, candidates in found.items() if candidates}


def check_boxes(boxes: np.ndarray, picture: Image.Image, name: object) -> None:
    if ((boxes[:, :2] >= picture.size) | (boxes[:, 2:] <= 0)).any():
        raise UserError(f"A box lies outside {name}, which is {picture.width} by {picture.height} pixels.")


class LabelledPhotos:
    """The objects of PASCAL3D+, or of a CSV file with its photos beside or below it, numbered from 0."""

    def __init__(self, path: Path, part: Part) -> None:
        self.folder = path.absolute()
        # PASCAL3D+ was labelled on the stored pixels.
        self._is_upright = not path.is_dir()
        self.labels: Labels
        if path.is_dir():
            self.labels, self.files = read_pascal3d(self.folder, part)
        else:
            self.labels = read_labels(path)
            names = matched(self.labels.image, find_files(path.parent), path)
            self.files = {name: self.folder.parent / file for name, file in names.items()}
        if not len(self.labels):
            raise UserError(f"{path} lists no object.")
        named = sorted({*self.labels.image.tolist(), *self.files})
        if absent := [name for name in named if not (name in self.files and self.files[name].is_file())]:
            raise UserError(f"Photos that {path} labels were not found beside or below it: {some(absent)}.")
        if path.is_dir():
            self._drop_unsound()
        classes, self.targets = np.unique(self.labels.category, return_inverse=True)
        self.classes: list[str] = classes.tolist()
        self.rows_of = self.labels.by_image()

    def _drop_unsound(self) -> None:
        """A user cannot mend PASCAL3D+'s records."""
        sizes, box = {name: stored_size(file) for name, file in self.files.items()}, self.labels.box
        is_sound = (np.minimum(box[:, 2:], [sizes[name] for name in self.labels.image]) > box[:, :2].clip(min=0)).all(
            axis=1
        )
        if not is_sound.all():
            say(
                f"left out {(~is_sound).sum()} objects with no box in the picture: {some(self.labels.image[~is_sound])}"
            )
        self.labels = self.labels[is_sound]

    def check(self) -> None:
        """Open every photo now. One that failed after days of training could not be mended without starting again."""
        with (
            ThreadPoolExecutor(len(allotted_cores())) as threads,
            progress("check photos", len(self.rows_of)) as advance,
        ):
            for _ in threads.map(lambda name: self.picture(name).size, self.rows_of):
                advance(1)

    def __len__(self) -> int:
        return len(self.labels)

    def key(self, sample: int) -> str:
        return str(self.labels.image[sample])

    def picture(self, name: str) -> Image.Image:
        picture = open_picture(self.files[name], self._is_upright)
        check_boxes(self.labels.box[self.rows_of.get(name, [])], picture, self.files[name])
        return picture

    def image(self, sample: int) -> np.ndarray:
        return np.array(self.picture(self.key(sample)))

    def boxes(self) -> np.ndarray:
        return self.labels.box

    def angles(self) -> np.ndarray:
        return self.labels.angles

    @cached_property
    def _hashes(self) -> dict[str, int]:
        return dict(zip(self.files, file_hashes(list(self.files.values())).tolist(), strict=True))

    def geometries(self) -> np.ndarray:
        """(N,) uint64: which photo each object is in, whatever its name."""
        return np.array([self._hashes[name] for name in self.labels.image], np.uint64)

    @cached_property
    def identity(self) -> str:
        columns: list[Any] = [column.tolist() for column in vars(self.labels).values()]
        return digest([columns, self._hashes])
