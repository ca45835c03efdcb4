"""`prepare`: turn a folder of meshes into assets that are ready to render."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from viewsphere.assets.catalog import CATALOG, Asset, Catalog, Skipped
from viewsphere.assets.companions import Companions
from viewsphere.assets.discovery import find_sources, is_built_in
from viewsphere.assets.limits import Unusable, check_bytes
from viewsphere.assets.receipts import Receipt, glb_name, orientation, record_failure, recorded_failure
from viewsphere.assets.sameness import shared_geometries
from viewsphere.assets.scenes import export_built_in_scenes
from viewsphere.assets.settings import PrepareSettings
from viewsphere.assets.shapenet import zipped_content
from viewsphere.assets.source import SPLITS, Source
from viewsphere.support.activity import tracking
from viewsphere.support.claims import claiming
from viewsphere.support.errors import UserError, naming_missing_extras, with_reasons
from viewsphere.support.files import StrPath, sha256
from viewsphere.support.hardware import allotted_cores, worker_count
from viewsphere.support.identity import digest
from viewsphere.support.pool import Failure, run_tasks
from viewsphere.support.progress import progress, say
from viewsphere.support.seeds import seed_of


@dataclass
class _Item:
    source: Source
    problem: str
    #: A hash of the mesh file.
    content: str = ""
    key: str = ""
    receipt: Receipt | None = None


def prepare(
    source: StrPath,
    out: StrPath,
    settings: PrepareSettings | None = None,
    *,
    retry_failed: bool = False,
    workers: int | None = None,
) -> Catalog:
    """Prepare each mesh under `source` (or "builtin") into `out`. Meshes that are already there are not done again."""
    settings, folder = settings or PrepareSettings(), Path(out)
    if is_built_in(source):
        with naming_missing_extras():
            from viewsphere.assets.builtin import write_objects
        source = write_objects(settings.limit)
    sources = sorted(find_sources(Path(source), settings), key=lambda own: (bool(own.problem), seed_of(own.id)))
    with claiming(folder, CATALOG), tracking(folder, "prepare"):
        scenes = export_built_in_scenes(folder)
        items: list[_Item] = []
        while batch := _next_sources(sources, items, settings.limit):
            with ThreadPoolExecutor(len(allotted_cores())) as threads:
                fresh = list(threads.map(lambda found: _inspect(found, folder, settings.detail), batch))
            for item in fresh:
                if not (item.problem or item.receipt or retry_failed):
                    item.problem = recorded_failure(folder, item.key, settings.timeout)
            _convert([item for item in fresh if not item.problem and not item.receipt], folder, settings, workers)
            items = sorted(items + fresh, key=lambda item: item.source.id)
            _skip_duplicates(items)
        skipped = [Skipped(item.source.id, item.problem) for item in items if item.problem]
        kept = [(item, item.receipt) for item in items if item.receipt and not item.problem]
        earlier = {asset.geometry for asset in Catalog.load(folder).assets} if (folder / CATALOG).exists() else set()
        geometries = shared_geometries({receipt.geometry: receipt.shape for _, receipt in kept}, earlier)
        assets = [_asset(item, receipt, geometries[receipt.geometry]) for item, receipt in kept]
        if not assets:
            raise UserError(f"No mesh could be prepared: {with_reasons({s.source: s.reason for s in skipped})}.")
        catalog = Catalog(assets, skipped, scenes, settings.detail)
        catalog.save(folder)
    _summarise(catalog, folder)
    return catalog


def _next_sources(sources: list[Source], items: list[_Item], limit: int | None) -> list[Source]:
    """Those that fill each category up to the limit, so that a skipped mesh does not unbalance the classes."""
    tried, kept = {item.source.id for item in items}, Counter(i.source.category for i in items if not i.problem)
    batch = []
    for source in sources:
        if source.id not in tried and (not limit or kept[source.category] < limit):
            kept[source.category] += not source.problem
            batch.append(source)
    return batch


def _inspect(source: Source, folder: Path, detail: int) -> _Item:
    item = _Item(source, source.problem)
    if item.problem:
        return item
    try:
        item.content = zipped_content(source) if source.member else _content(source.path)
        # The id is in the key because equal files in two folders can have different textures.
        item.key = digest([source.id, item.content, orientation(source), detail])
        receipt = Receipt.load(folder, item.key)
        if receipt and (source.member or Companions(source.path, source.root).unchanged(receipt.companions)):
            item.receipt = receipt
    except Unusable as reason:
        item.problem = str(reason)
    except PermissionError as error:
        item.problem = f"it cannot be read: {error.strerror}"
    return item


def _content(path: Path) -> str:
    check_bytes(size := path.stat().st_size)
    if not size:
        raise Unusable("the file is empty")
    return sha256(path)


def _convert(items: list[_Item], folder: Path, settings: PrepareSettings, workers: int | None) -> None:
    by_source = {item.source: item for item in items}
    handler = "viewsphere.assets.blender.converter:Converter"
    results = run_tasks(
        handler, settings.detail, by_source, workers=worker_count(workers), timeout=settings.timeout, tries=1
    )
    with progress("prepare", len(items)) as advance:
        for source, result in results:
            item = by_source[source]
            if isinstance(result, str):
                item.problem = result
            elif isinstance(result, Failure):
                item.problem = f"Blender could not read it: {result.reason}"
                record_failure(folder, item.key, settings.timeout, item.problem)
            else:
                glb, item.receipt = result
                result[1].save(folder, item.key, glb)
            advance(1)


def _skip_duplicates(items: list[_Item]) -> None:
    """Keep the first of each mesh, preferring one that the manifest holds out or gives a front."""
    first: dict[str, str] = {}
    for item in sorted(items, key=lambda item: (-SPLITS.index(item.source.split), not item.source.front)):
        if item.receipt and not item.problem:
            marks = (item.receipt.look, digest([item.content, sorted(item.receipt.companions.values())]))
            if original := next((first[mark] for mark in marks if mark in first), None):
                item.problem = f"it is the same mesh as {original}"
            else:
                first |= dict.fromkeys(marks, item.source.id)


def _asset(item: _Item, receipt: Receipt, geometry: str) -> Asset:
    source = item.source
    up, front = orientation(source)
    return Asset(
        id=source.id,
        category=source.category,
        file=glb_name(item.key),
        sha256=receipt.sha256,
        source=source.id,
        author=source.author,
        licence=source.licence,
        up=up,
        front=front,
        front_known=bool(source.front),
        split=source.split,
        geometry=geometry,
        triangles=receipt.triangles,
        repairs=receipt.repairs,
    )


def _summarise(catalog: Catalog, folder: Path) -> None:
    for skipped in catalog.skipped[:10]:
        say(f"skipped {skipped.source}: {skipped.reason}")
    categories = Counter(asset.category for asset in catalog.assets)
    repaired = sum(bool(asset.repairs) for asset in catalog.assets)
    say(
        f"{len(catalog.assets)} prepared in {len(categories)} categories ({repaired} with repairs) "
        f"and {len(catalog.skipped)} skipped: see {folder / CATALOG}"
    )
