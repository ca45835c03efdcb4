"""Every prepared object from its front, side and top, so that a wrong orientation can be seen and corrected."""

from importlib.util import find_spec
from pathlib import Path

from viewsphere.assets.axes import axis_name, file_to_world
from viewsphere.assets.catalog import Asset, Catalog
from viewsphere.support.files import cache_root, write_bytes
from viewsphere.support.hardware import worker_count
from viewsphere.support.html import write_page
from viewsphere.support.pool import Failure, run_tasks
from viewsphere.support.progress import progress

_OBJECTS_A_PAGE = 600


def write_assets_pages(folder: Path, page: Path, workers: int | None) -> None:
    catalog = Catalog.load(folder)
    missing = {folder.absolute() / asset.file: asset for asset in catalog.assets if not _preview(asset).is_file()}
    failures = {}
    engine = "cycles" if find_spec("bpy") else "raster"
    with progress("draw previews", len(missing)) as advance:
        for file, drawn in run_tasks(
            "viewsphere.show.previews:Previewer", engine, missing, workers=worker_count(workers), timeout=600
        ):
            if isinstance(drawn, Failure):
                failures[missing[file].id] = drawn.reason
            else:
                write_bytes(_preview(missing[file]), drawn)
            advance(1)

    assets = sorted(catalog.assets, key=lambda asset: (asset.category, asset.id))
    parts = [assets[start : start + _OBJECTS_A_PAGE] for start in range(0, len(assets), _OBJECTS_A_PAGE)]
    paths = [page.with_stem(f"{page.stem}-{number + 1}") if number else page for number in range(len(parts))]
    links = [(path.name, f"{part[0].category} to {part[-1].category}") for path, part in zip(paths, parts, strict=True)]
    for path, part in zip(paths, parts, strict=True):
        objects = [
            (a, failures.get(a.id) or _preview(a).read_bytes(), axis_name(file_to_world(a.up, a.front)[0]))
            for a in part
        ]
        write_page(path, "assets.html", name=folder.resolve().name, catalog=catalog, objects=objects, links=links)


def _preview(asset: Asset) -> Path:
    return cache_root() / "previews" / asset.sha256[:2] / f"{asset.sha256}.jpg"
