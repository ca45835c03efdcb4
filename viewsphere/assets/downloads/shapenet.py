"""`fetch shapenet`: ShapeNetCore v2, with the user's own access."""

import zipfile
from pathlib import Path

from viewsphere.assets.downloads.hub import download
from viewsphere.assets.downloads.settings import ShapeNetSettings
from viewsphere.assets.shapenet import V2_SYNSETS
from viewsphere.support.errors import UserError, some, unknown
from viewsphere.support.files import StrPath


def fetch_shapenet(out: StrPath, settings: ShapeNetSettings | None = None) -> Path:
    """Download a zip for each category into `out`, which `prepare` reads as it is."""
    folder = Path(out)
    names = missing_zips(folder, settings or ShapeNetSettings())
    for name in names:
        (folder / name).unlink(missing_ok=True)
    if failures := download("ShapeNet/ShapeNetCore", names, folder, "fetch ShapeNet"):
        raise UserError(
            f"Could not download {some(f'{k} ({v})' for k, v in failures.items())}. Run this again to retry."
        )
    return folder


def missing_zips(folder: Path, settings: ShapeNetSettings) -> list[str]:
    numbers = {name: number for number, name in V2_SYNSETS.items()} | {number: number for number in V2_SYNSETS}
    wanted = [name.replace("_", " ") for name in settings.categories] or list(V2_SYNSETS)
    if strange := [name for name in wanted if name not in numbers]:
        raise unknown("ShapeNet category", strange[0], V2_SYNSETS.values())
    synsets = sorted({numbers[name] for name in wanted})
    return [f"{s}.zip" for s in synsets if not ((folder / s).is_dir() or zipfile.is_zipfile(folder / f"{s}.zip"))]
