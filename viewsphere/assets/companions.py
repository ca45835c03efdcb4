"""Finding the files that a mesh names, without leaving its source folder."""

import posixpath
import re
from functools import cached_property
from pathlib import Path

from viewsphere.support.files import sha256
from viewsphere.support.tables import fold

_IMAGES = {".png", ".jpg", ".jpeg", ".tga", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".dds"}
_TEXTURE_FOLDERS = {"textures", "texture", "tex", "images", "maps", "materials"}


def _loosely(name: str) -> str:
    return re.sub(r"%20|[ _]", "", fold(name))


class Companions:
    def __init__(self, mesh: Path, root: Path) -> None:
        self.mesh = mesh
        # A linked mesh is the user's own choice, and its textures lie beside the real file.
        self._roots = [root.resolve(), *([mesh.resolve().parent] if not _inside(mesh, [root.resolve()]) else [])]
        #: Each name that was asked for, with the SHA-256 of what was found. A change means preparing again.
        self.asked: dict[str, str] = {}

    def allows(self, path: Path) -> bool:
        return _inside(path, self._roots)

    def find(self, name: str) -> Path | None:
        """The file that `name` means, from the mesh's folder. It may have been moved, respelt or converted."""
        name = name.strip("\"' ").replace("\\", "/")
        if Path(name).is_relative_to(self.mesh.parent):
            name = Path(name).relative_to(self.mesh.parent).as_posix()
        found = self._search(name) if name and "\0" not in name else None
        self.asked[name] = sha256(found) if found else ""
        return found

    def unchanged(self, asked: dict[str, str]) -> bool:
        for name in asked:
            self.find(name)
        return self.asked == asked

    def _search(self, name: str) -> Path | None:
        for folder in (self.mesh.parent, self.mesh.resolve().parent):
            if len(name.encode(errors="replace")) < 255 and self.allows(folder / name) and (folder / name).is_file():
                return folder / name
        wanted = Path(_loosely(posixpath.basename(name)))
        same_name = [path for path in self._nearby if _loosely(path.name) == wanted.name]
        converted = [
            path
            for path in self._nearby
            if {path.suffix.lower(), wanted.suffix or ".png"} <= _IMAGES and _loosely(path.stem) == wanted.stem
        ]
        return next((path for path in same_name + converted if self.allows(path) and path.is_file()), None)

    @cached_property
    def _nearby(self) -> list[Path]:
        """Files beside the mesh or in a texture folder near it. Further away, a namesake is another mesh's."""
        beside = sorted(self.mesh.parent.iterdir())
        above = sorted(self.mesh.parent.parent.iterdir()) if self.allows(self.mesh.parent.parent) else []
        names = _TEXTURE_FOLDERS | {fold(self.mesh.stem), fold(f"{self.mesh.stem}.fbm")}
        folders = [path for path in beside + above if fold(path.name) in names and path.is_dir()]
        return beside + [path for folder in folders for path in sorted(folder.iterdir())]


def _inside(path: Path, roots: list[Path]) -> bool:
    return any(path.resolve().is_relative_to(root) for root in roots)
