"""One input mesh, before it is prepared."""

from dataclasses import dataclass
from pathlib import Path

#: Each format's usual up axis. FBX and USD files state theirs, and Blender turns it to +Z.
USUAL_UP = {
    **dict.fromkeys((".glb", ".gltf", ".obj"), "+Y"),
    **dict.fromkeys((".fbx", ".ply", ".stl", ".off", ".usd", ".usda", ".usdc", ".usdz", ".blend"), "+Z"),
}


#: Where copies of a mesh are given different splits, the later in this list wins.
SPLITS = ["", "train", "val", "test"]


@dataclass(frozen=True)
class Source:
    #: Its path from the source folder, which is also how a manifest names it.
    id: str
    category: str
    path: Path
    #: Textures and other companions must lie inside this folder.
    root: Path
    #: The mesh's name inside `path`, if that is a zip.
    member: str = ""
    up: str = ""
    front: str = ""
    author: str = ""
    licence: str = ""
    split: str = ""
    #: Why it is skipped without being opened.
    problem: str = ""

    @property
    def suffix(self) -> str:
        return Path(self.member or self.path).suffix.lower()
