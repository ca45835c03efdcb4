"""The files of a data set, and the index that gives random access into its tars."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from viewsphere.support.files import read_record, replacing

FORMAT_VERSION = 1
DESCRIPTION = "dataset.json"
MEMBERS = ("image", "mask", "labels", "background")

#: One row a sample. Each of MEMBERS is an offset and a length in the tar. `object` and `scene` are positions in
#: dataset.json's tables. `camera` is a hash of the pose, by which shared samples are found.
ROW = np.dtype(
    [
        *((member, "<u8", 2) for member in MEMBERS),
        *((table, "<u4") for table in ("object", "scene")),
        *((angle, "<f8") for angle in ("azimuth", "polar", "tilt")),
        ("bbox", "<u2", 4),
        ("camera", "<u8"),
    ]
)


def shard_path(folder: Path, number: int) -> Path:
    return folder / f"shard-{number:06d}.tar"


def read_description(folder: Path) -> dict[str, Any]:
    return read_record(folder / DESCRIPTION, "render", FORMAT_VERSION)


@dataclass(frozen=True)
class Index:
    """Written after its tar, so it is also the receipt that the shard is finished."""

    rows: np.ndarray
    #: The shard's entry in dataset.json.
    entry: dict[str, Any]

    @staticmethod
    def path(folder: Path, number: int) -> Path:
        return folder / "index" / f"shard-{number:06d}.npz"

    def save(self, folder: Path, number: int) -> None:
        with replacing(self.path(folder, number)) as file:
            np.savez(file, rows=self.rows, entry=np.bytes_(json.dumps(self.entry)))

    @classmethod
    def load_entry(cls, folder: Path, number: int) -> dict[str, Any] | None:
        """Without the rows, which are most of the file."""
        index = cls.load(folder, number, with_rows=False)
        return index.entry if index else None

    @classmethod
    def load(cls, folder: Path, number: int, with_rows: bool = True) -> "Index | None":
        """None if it is missing or damaged."""
        try:
            with cls.path(folder, number).open("rb") as file, np.load(file) as stored:
                return cls(stored["rows"] if with_rows else np.empty(0, ROW), json.loads(stored["entry"].item()))
        except (FileNotFoundError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
            return None


def finished_shards(folder: Path, count: int, identity: str) -> dict[int, dict[str, Any]]:
    """The entries of those of the first `count` shards that are finished, and belong to this data set."""
    # Listing the folders also makes NFS forget that a file was not there.
    present = {path.name for pattern in ("*", "index/*") for path in folder.glob(pattern)}
    entries = {n: Index.load_entry(folder, n) for n in range(count) if shard_path(folder, n).name in present}
    return {number: entry for number, entry in entries.items() if entry and entry["dataset"] == identity}
