"""Random access to a finished data set."""

import io
import json
import mmap
import tarfile
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from viewsphere.photos.files import flattened
from viewsphere.shards.layout import ROW, Index, read_description, shard_path
from viewsphere.support.errors import UserError, with_reasons
from viewsphere.support.files import StrPath
from viewsphere.support.identity import digest


@lru_cache(maxsize=512)  # Each map holds a descriptor, and a process often gets only 1,024.
def _mapped(path: Path, checksum: str) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


class Dataset:
    """The samples of a data set, numbered from 0. Objects that failed, or are named in `without`, are left out."""

    def __init__(self, folder: StrPath, without: Collection[str] = ()) -> None:
        self.folder = Path(folder).absolute()
        self.description = read_description(self.folder)
        if not self.description["complete"]:
            raise UserError(f"{folder} is unfinished. Run the same `viewsphere render` command again to finish it.")
        self.settings: dict[str, Any] = self.description["settings"]
        self.classes: list[str] = self.description["classes"]
        self.objects: list[dict[str, Any]] = [{"id": name, **o} for name, o in self.description["objects"].items()]
        left_out = {*without, *self.description["failed"]} & self.description["objects"].keys()
        self.identity = digest([self.description["identity"], sorted(left_out)])

        is_kept = np.array([o["id"] not in left_out for o in self.objects])
        entries = self.description["shards"]
        rows, counts, filled = np.empty(sum(entry["count"] for entry in entries), ROW), [], 0
        for number, entry in enumerate(entries):
            part = self._rows_of(number, entry)
            part = part[is_kept[part["object"]]] if left_out else part
            rows[filled : filled + len(part)].view(np.uint8)[:] = part.view(np.uint8)  # Field by field is far slower.
            counts.append(len(part))
            filled += len(part)
        #: (N,) of `layout.ROW`.
        self.rows = rows[:filled]
        self._shards = np.repeat(np.arange(len(entries), dtype=np.uint32), counts)
        if not len(self):
            reasons = with_reasons(self.description["failed"])
            raise UserError(f"{folder} has no samples, since every object failed or is left out: {reasons}.")
        #: (N,) positions in `classes`.
        self.targets = np.array([self.classes.index(o["category"]) for o in self.objects])[self.rows["object"]]

    @classmethod
    def of(cls, dataset: "StrPath | Dataset") -> "Dataset":
        return dataset if isinstance(dataset, Dataset) else cls(dataset)

    def _rows_of(self, number: int, entry: dict[str, Any]) -> np.ndarray:
        index, path = Index.load(self.folder, number), shard_path(self.folder, number)
        if not (index and index.entry == entry and path.is_file() and path.stat().st_size == entry["bytes"]):
            raise UserError(f"{path} or its index is missing or damaged. Run `viewsphere render` again to remake it.")
        return index.rows

    def __len__(self) -> int:
        return len(self.rows)

    def _shard_of(self, sample: int) -> mmap.mmap:
        number = int(self._shards[sample])
        return _mapped(shard_path(self.folder, number), self.description["shards"][number]["sha256"])

    def encoded(self, sample: int, member: str = "image") -> bytes:
        offset, length = self.rows[member][sample].tolist()
        return self._shard_of(sample)[offset : offset + length]

    def key(self, sample: int) -> str:
        """The name that the sample's members share in the tar."""
        offset = int(self.rows["image"][sample][0])
        return self._shard_of(sample)[offset - tarfile.BLOCKSIZE : offset].split(b".")[0].decode()

    def _decode(self, sample: int, member: str) -> Image.Image:
        try:
            picture = Image.open(io.BytesIO(self.encoded(sample, member)))
            picture.load()
        except OSError as error:
            path = shard_path(self.folder, int(self._shards[sample]))
            raise UserError(
                f"Sample {sample} in {path} is damaged. Run `viewsphere render` again to remake it."
            ) from error
        return picture

    def image(self, sample: int) -> np.ndarray:
        """(H, W, 3) uint8 RGB. An image with no background is laid over grey."""
        return np.array(flattened(self._decode(sample, "image")))

    def background(self, sample: int) -> np.ndarray:
        """The same image without its object."""
        if "background" not in self.settings["passes"]:
            raise UserError(f"{self.folder} was rendered without --passes background.")
        return np.array(flattened(self._decode(sample, "background")))

    def mask(self, sample: int) -> np.ndarray:
        """(H, W) uint8 coverage."""
        return np.array(self._decode(sample, "mask"))

    def labels(self, sample: int) -> dict[str, Any]:
        return json.loads(self.encoded(sample, "labels"))

    def boxes(self) -> np.ndarray:
        """(N, 4), from 0 and with exclusive ends."""
        return self.rows["bbox"].astype(float)

    def angles(self) -> np.ndarray:
        """(N, 3): azimuth, elevation and tilt. They are NaN for an object whose front is not known."""
        angles = np.stack([self.rows["azimuth"], 90 - self.rows["polar"], self.rows["tilt"]], axis=1)
        angles[~np.array([o["front_known"] for o in self.objects])[self.rows["object"]]] = np.nan
        return angles

    def geometries(self) -> np.ndarray:
        """(N,) uint64: which mesh each sample shows, whatever its name, colour or format."""
        return np.array([int(o["geometry"][:16], 16) for o in self.objects], np.uint64)[self.rows["object"]]

    def fingerprints(self) -> np.ndarray:
        """(N,) uint64, equal where two samples show one mesh from one camera."""
        return self.geometries() ^ self.rows["camera"]
