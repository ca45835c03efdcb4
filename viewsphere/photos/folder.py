"""A plain folder of pictures."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import numpy as np

from viewsphere.photos.files import PICTURES, find_files, open_picture
from viewsphere.support.errors import UserError, some
from viewsphere.support.files import sha256
from viewsphere.support.identity import digest
from viewsphere.support.tables import fold


def file_hashes(paths: list[Path]) -> np.ndarray:
    """(N,) uint64, of their contents."""
    with ThreadPoolExecutor() as threads:
        return np.array([int(checksum[:16], 16) for checksum in threads.map(sha256, paths)], np.uint64)


class Pictures:
    """All the pictures below a folder, or just one, numbered from 0."""

    def __init__(self, path: Path, size: int | None = None) -> None:
        self._size = size
        self.folder, self._names = (path.parent, [path.name]) if path.is_file() else (path, find_files(path))
        if not self._names:
            raise UserError(f"There is no picture at {path}. The formats are: {' '.join(PICTURES)}.")

    def __len__(self) -> int:
        return len(self._names)

    def key(self, sample: int) -> str:
        return self._names[sample]

    def image(self, sample: int) -> np.ndarray:
        return np.array(open_picture(self.folder / self._names[sample], most=self._size))

    @cached_property
    def _hashes(self) -> np.ndarray:
        return file_hashes([self.folder / name for name in self._names])

    @cached_property
    def identity(self) -> str:
        return digest([self._names, self._hashes.tolist(), self._size])

    def geometries(self) -> np.ndarray:
        """Nothing tells which pictures show one object, so each counts as its own."""
        return self._hashes


class ClassFolders(Pictures):
    """Pictures in a folder for each class, each shrunk to a shorter side of at most `size`."""

    def __init__(self, path: Path, size: int) -> None:
        super().__init__(path.absolute(), size)
        if loose := [name for name in self._names if "/" not in name]:
            raise UserError(f"{path} is no data set, and has pictures outside the classes' folders: {some(loose)}.")
        classes, self.targets = np.unique([fold(name.split("/")[0]) for name in self._names], return_inverse=True)
        self.classes: list[str] = classes.tolist()
