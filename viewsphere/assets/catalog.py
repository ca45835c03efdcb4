"""assets.json: what a folder of prepared assets holds."""

from dataclasses import asdict, dataclass
from pathlib import Path

from viewsphere.support.files import StrPath, read_record, write_json

FORMAT_VERSION = 1
CATALOG = "assets.json"


@dataclass(frozen=True, slots=True)
class Asset:
    id: str
    category: str
    #: A self-contained GLB, relative to the folder.
    file: str
    sha256: str
    source: str
    author: str
    licence: str
    #: The source file's axes.
    up: str
    front: str
    front_known: bool
    #: "train", "val" or "test" where the manifest says so, and otherwise empty.
    split: str
    #: Equal for the same shape under any name, colour, scale or orientation.
    geometry: str
    triangles: int
    repairs: list[str]


@dataclass(frozen=True)
class Skipped:
    source: str
    reason: str


@dataclass(frozen=True)
class Scene:
    name: str
    kind: str
    #: Relative to the folder of assets, or absolute.
    file: str
    sha256: str
    author: str
    licence: str
    is_panorama: bool = True


@dataclass(frozen=True)
class Catalog:
    assets: list[Asset]
    skipped: list[Skipped]
    scenes: list[Scene]
    detail: int

    def save(self, folder: Path) -> None:
        write_json(folder / CATALOG, {"format_version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def load(cls, folder: StrPath) -> "Catalog":
        record = read_record(Path(folder, CATALOG), "prepare", FORMAT_VERSION)
        return cls(
            [Asset(**asset) for asset in record["assets"]],
            [Skipped(**skipped) for skipped in record["skipped"]],
            [Scene(**scene) for scene in record["scenes"]],
            record["detail"],
        )
