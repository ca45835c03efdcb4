"""Packing samples into WebDataset tars. The same samples always give the same bytes."""

import hashlib
import json
import tarfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from viewsphere.shards.layout import MEMBERS, ROW, Index, shard_path
from viewsphere.support.files import replacing


@dataclass(frozen=True)
class Sample:
    key: str
    #: Encoded pictures by extension: the image first, and "mask.png" among them.
    pictures: dict[str, bytes]
    labels: dict[str, Any]
    class_index: int
    object_index: int
    scene_index: int


@dataclass(frozen=True)
class Chunk:
    """A run of tar members, with offsets from its own start. Workers pack these, so a writer only joins them."""

    data: bytes
    rows: np.ndarray


def pack(samples: Iterable[Sample]) -> Chunk:
    data = bytearray()
    rows = []
    for sample in samples:
        labels = sample.labels
        members = sample.pictures | {"cls": b"%d" % sample.class_index, "json": json.dumps(labels).encode()}
        places = {}
        for extension, content in members.items():
            header = tarfile.TarInfo(f"{sample.key}.{extension}")
            header.size = len(content)
            data += header.tobuf(tarfile.USTAR_FORMAT)
            places[extension] = (len(data), len(content))
            data += content + bytes(-len(content) % tarfile.BLOCKSIZE)
        pose = hashlib.blake2b(np.array(labels["world_to_camera"], "<f8").tobytes(), digest_size=8).digest()
        image = next(iter(places))
        stored = (places[image], places["mask.png"], places["json"], places.get(f"background.{image}", (0, 0)))
        shown = (labels[name] for name in ("azimuth", "polar", "tilt", "bbox"))
        rows.append((*stored, sample.object_index, sample.scene_index, *shown, int.from_bytes(pose, "little")))
    return Chunk(bytes(data), np.array(rows, ROW))


def write_shard(folder: Path, number: int, chunks: Sequence[Chunk], notes: dict[str, Any]) -> Index:
    """Write one tar and then its index. `notes` join the shard's entry in dataset.json."""
    path = shard_path(folder, number)
    checksum = hashlib.sha256()
    parts: list[np.ndarray] = [np.empty(0, ROW)]
    with replacing(path) as file:
        for chunk in [*chunks, Chunk(bytes(2 * tarfile.BLOCKSIZE), parts[0])]:
            parts.append(chunk.rows.copy())
            for member in MEMBERS:
                parts[-1][member][:, 0] += file.tell()
            file.write(chunk.data)
            checksum.update(chunk.data)
        size = file.tell()
    rows = np.concatenate(parts)
    index = Index(rows, {"file": path.name, "count": len(rows), "bytes": size, "sha256": checksum.hexdigest(), **notes})
    index.save(folder, number)
    return index
