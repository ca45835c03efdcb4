"""`fetch objaverse`: a source folder of chosen objects, with a manifest that credits them."""

import shutil
from pathlib import Path
from typing import Any

from viewsphere.assets.downloads.objaverse_cache import ObjaverseCache
from viewsphere.assets.downloads.objaverse_selection import Choice, choose
from viewsphere.assets.downloads.settings import ObjaverseSettings
from viewsphere.assets.manifest import manifest_path, manifest_rows
from viewsphere.support.claims import claiming
from viewsphere.support.errors import UserError, some, with_reasons
from viewsphere.support.files import StrPath, read_record, replacing, sha256, write_json
from viewsphere.support.progress import say
from viewsphere.support.tables import write_table

FORMAT_VERSION = 1
SELECTION = "selection.json"


def fetch_objaverse(out: StrPath, settings: ObjaverseSettings) -> Path:
    """Choose and download objects into `out`. Run again, it retries failures and keeps corrections to the manifest."""
    folder, cache = Path(out), ObjaverseCache(settings.cache)
    chosen = choose(settings, cache)
    with claiming(folder, SELECTION):
        if dropped := sorted(set(_record(folder).get("objects", ())) - {choice.file for choice in chosen}):
            raise UserError(f"{folder} holds objects that this selection lacks: {some(dropped)}. Choose another --out.")
        record = {
            "format_version": FORMAT_VERSION,
            "settings": _identity(settings),
            "objects": [c.file for c in chosen],
        }
        write_json(folder / SELECTION, record | {"complete": False})
        missing = [choice for choice in chosen if not (folder / choice.file).is_file()]
        failed = {}
        for choice, found in zip(missing, cache.meshes([choice.remote for choice in missing]).values(), strict=True):
            if isinstance(found, Path):
                _place(found, folder / choice.file)
            else:
                failed[choice.uid] = found
        _extend_manifest(folder, chosen)
        write_json(folder / SELECTION, record | {"complete": len(failed) < len(chosen), "failed": failed})
    summary = f"{len(failed)} failed: {with_reasons(failed)}. Run this again to retry."
    if len(failed) == len(chosen):
        raise UserError(f"Nothing was downloaded. {summary}")
    say(f"{folder} holds {len(chosen) - len(failed)} objects. {summary if failed else ''}".strip())
    return folder


def is_fetched(folder: Path, settings: ObjaverseSettings) -> bool:
    record = _record(folder)
    return record.get("complete", False) and record["settings"] == _identity(settings)


def _record(folder: Path) -> dict[str, Any]:
    return read_record(folder / SELECTION, "fetch", FORMAT_VERSION) if (folder / SELECTION).exists() else {}


def _identity(settings: ObjaverseSettings) -> dict[str, Any]:
    return settings.model_dump(mode="json", exclude={"cache"}) | {"uids": settings.uids and sha256(settings.uids)}


def _place(cached: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(cached.resolve())
    except OSError:  # The cache is on another file system.
        with cached.open("rb") as source, replacing(target) as copy:
            shutil.copyfileobj(source, copy)


def _extend_manifest(folder: Path, chosen: list[Choice]) -> None:
    rows = {name: row for _, name, row in manifest_rows(folder, [choice.file for choice in chosen])}
    if added := [choice for choice in chosen if choice.file not in rows]:
        for choice in added:
            rows[choice.file] = {
                c: getattr(choice, c) for c in ("file", "category", "author", "licence", "title", "url")
            }
        usual = ("file", "category", "up", "front", "exclude", "author", "licence", "title", "url")
        columns = list(dict.fromkeys([*usual, *(column for row in rows.values() for column in row)]))
        cells = ([row.get(column, "") for column in columns] for row in rows.values())
        write_table(manifest_path(folder) or folder / "manifest.csv", columns, cells)
