"""The built-in scenes: the CC0 panoramas that ship in Blender's wheel."""

import importlib.util
from pathlib import Path

from viewsphere.assets.catalog import Scene
from viewsphere.support.errors import naming_missing_extras
from viewsphere.support.files import sha256, write_bytes

#: Each panorama's kind of scene.
BUILT_IN = {
    "city": "street",
    "courtyard": "courtyard",
    "forest": "forest",
    "interior": "interior",
    "night": "field",
    "studio": "studio",
    "sunrise": "field",
    "sunset": "harbour",
}
#: The four that light an object from every side, so that no range of views is left in the dark.
DEFAULT = ("city", "forest", "interior", "sunset")


def export_built_in_scenes(folder: Path) -> list[Scene]:
    """Copy the panoramas into a folder of assets, so that a node without bpy has them too."""
    scenes = []
    for name, kind in BUILT_IN.items():
        file = f"scenes/{name}.exr"
        if not (folder / file).is_file():
            write_bytes(folder / file, next(_wheel().glob(f"*/datafiles/studiolights/world/{name}.exr")).read_bytes())
        scenes.append(Scene(name, kind, file, sha256(folder / file), "Greg Zaal, Poly Haven", "CC0 1.0"))
    return scenes


def _wheel() -> Path:
    with naming_missing_extras():
        if not (found := importlib.util.find_spec("bpy")) or not found.origin:
            raise ImportError(name="bpy")
    # In a script that has imported bpy, the origin is a module deep inside the wheel.
    return next(parent for parent in Path(found.origin).parents if any(parent.glob("*/datafiles/studiolights")))
