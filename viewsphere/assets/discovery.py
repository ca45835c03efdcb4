"""Finding the meshes in a folder."""

import unicodedata
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from viewsphere.assets import shapenet
from viewsphere.assets.catalog import CATALOG
from viewsphere.assets.manifest import apply_manifest
from viewsphere.assets.settings import PrepareSettings
from viewsphere.assets.source import USUAL_UP, Source
from viewsphere.support.claims import is_output_of
from viewsphere.support.errors import UserError, unknown
from viewsphere.support.files import StrPath
from viewsphere.support.tables import fold

_OTHER_FORMATS = {".3ds", ".3mf", ".abc", ".c4d", ".dae", ".ma", ".max", ".mb", ".skp", ".step", ".stp", ".wrl", ".x3d"}


def is_built_in(source: StrPath) -> bool:
    """A real folder of that name comes first."""
    return str(source) == "builtin" and not Path(source).exists()


def find_sources(source: Path, settings: PrepareSettings) -> list[Source]:
    """Every mesh of the categories that were asked for, in the order of their ids."""
    if not source.exists():
        raise UserError(f"{source} does not exist.")
    if (source / CATALOG).is_file():
        raise UserError(f"{source} holds prepared assets already. Give it to `viewsphere render`.")
    source = source.absolute()
    root = source if source.is_dir() else source.parent
    found = list(_sources_in(source, root, set()))
    if not found:
        raise UserError(f"{source} holds no mesh. The formats are: {' '.join(USUAL_UP)}.")
    if source.is_dir():
        found = apply_manifest(root, found)

    categories = {item.category for item in found}
    wanted = {fold(name) for name in settings.categories} or categories
    if missing := sorted(wanted - categories):
        raise unknown("category", missing[0], categories)
    return sorted((item for item in found if item.category in wanted), key=lambda item: item.id)


def _sources_in(path: Path, root: Path, visited: set[Path]) -> Iterator[Source]:
    if shapenet.is_synset(path):
        yield from shapenet.models_in(path, PurePosixPath(path.relative_to(root).parent))
    elif path.is_dir():
        is_output = is_output_of(path, CATALOG)
        if path.resolve() not in visited and not is_output:
            for entry in sorted(path.iterdir()):
                if not entry.name.startswith((".", "__MACOSX")):
                    yield from _sources_in(entry, root, visited | {path.resolve()})
    elif (suffix := path.suffix.lower()) in USUAL_UP or suffix in _OTHER_FORMATS:
        relative = path.relative_to(root)
        category = fold(relative.parts[0] if len(relative.parts) > 1 else root.resolve().name)
        problem = f"{suffix} files are not supported: export it as GLB" if suffix in _OTHER_FORMATS else ""
        problem = problem if path.is_file() else "it is a broken link"
        name = unicodedata.normalize("NFC", relative.as_posix())
        yield shapenet.with_glb_edition(Source(name, category, path, root, problem=problem))
