"""What lets `prepare` skip a mesh that it has already done."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from viewsphere.assets.axes import settle
from viewsphere.assets.source import USUAL_UP, Source
from viewsphere.support.files import sha256, write_bytes, write_json


def orientation(source: Source) -> tuple[str, str]:
    return settle(source.up, source.front, USUAL_UP[source.suffix])


def glb_name(key: str) -> str:
    return f"objects/{key[:2]}/{key[:32]}.glb"  # Cluster file systems slow down on large folders.


@dataclass(frozen=True)
class Receipt:
    sha256: str
    geometry: str
    #: What `geometry` is a hash of, before rounding.
    shape: list[float]
    #: Equal for the same shape in the same pose and colours.
    look: str
    triangles: int
    repairs: list[str]
    #: The SHA-256 of each other file that the mesh named, or "" where it was missing.
    companions: dict[str, str]

    def save(self, folder: Path, key: str, glb: bytes) -> None:
        write_bytes(folder / glb_name(key), glb)
        write_json((folder / glb_name(key)).with_suffix(".json"), asdict(self))

    @classmethod
    def load(cls, folder: Path, key: str) -> "Receipt | None":
        """None unless the prepared file is there and whole."""
        path = folder / glb_name(key)
        try:
            receipt = cls(**json.loads(path.with_suffix(".json").read_bytes()))
            return receipt if sha256(path) == receipt.sha256 else None
        except (FileNotFoundError, ValueError, TypeError):
            return None


def record_failure(folder: Path, key: str, timeout: float, reason: str) -> None:
    """Otherwise each rerun would wait out a hang again, and a lucky one would change a study's objects."""
    write_json((folder / glb_name(key)).with_suffix(".failed"), {"timeout": timeout, "reason": reason})


def recorded_failure(folder: Path, key: str, timeout: float) -> str:
    """Why Blender failed before, unless it now has longer."""
    path = (folder / glb_name(key)).with_suffix(".failed")
    failure = json.loads(path.read_bytes()) if path.exists() else None
    return failure["reason"] if failure and timeout <= failure["timeout"] else ""
