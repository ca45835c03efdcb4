"""manifest.csv: what a user knows about their files."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from viewsphere.assets.axes import parse_axis
from viewsphere.assets.source import Source
from viewsphere.support.errors import UserError, some
from viewsphere.support.tables import fold, read_table

_SPLITS = {"": "", "train": "train", "training": "train", "val": "val", "validation": "val", "test": "test"}
_FLAGS = dict.fromkeys(("", "no", "n", "false", "0"), False) | dict.fromkeys(("yes", "y", "true", "1", "x"), True)


def manifest_path(folder: Path) -> Path | None:
    return next((path for path in sorted(folder.iterdir()) if path.name.lower() == "manifest.csv"), None)


def manifest_rows(folder: Path, names: Iterable[str]) -> Iterator[tuple[str, str, dict[str, str]]]:
    """For each row of the folder's manifest: its place, the one of `names` that it means, and its cells.

    A file that is not among `names` keeps the name that the row gives it.
    """
    if not (manifest := manifest_path(folder)):
        return
    spellings = defaultdict(list)
    for name in names:
        for spelling in {fold(name), fold(PurePosixPath(name).name)}:
            spellings[spelling].append(name)
    seen: dict[str, dict[str, str]] = {}
    for line, row in read_table(manifest, ["file"]):
        place = f"{manifest}, line {line}"
        if not row.get("file"):
            raise UserError(f"{place}: the file is not named.")
        given = PurePosixPath(row["file"].replace("\\", "/"))
        name = str(given.relative_to(folder) if given.is_relative_to(folder) else given)
        matches = spellings.get(fold(name), [name])
        if name not in matches and len(matches) > 1:
            raise UserError(f"{place}: {name!r} could be {some(matches)}. Give its whole path.")
        name = name if name in matches else matches[0]
        if seen.setdefault(name, row) != row:
            raise UserError(f"{place}: an earlier row says something else about {name!r}. Keep one of them.")
        yield place, name, {"licence": row.get("license", "")} | {key: cell for key, cell in row.items() if cell}


def apply_manifest(folder: Path, sources: list[Source]) -> list[Source]:
    by_id = {source.id: source for source in sources}
    for place, name, row in manifest_rows(folder, list(by_id)):
        category = fold(PurePosixPath(name).parts[0]) if "/" in name else fold(folder.resolve().name)
        absent = Source(name, category, folder / name, folder, problem="it is in the manifest, but not in the folder")
        by_id[name] = _described(by_id.get(name, absent), row, place)
    return list(by_id.values())


def _described(source: Source, row: dict[str, str], place: str) -> Source:
    changes: dict[str, Any] = {column: row[column] for column in ("author", "licence") if row.get(column)}
    for column in ("up", "front"):
        if column in row and not changes.setdefault(column, parse_axis(row[column])):
            raise UserError(
                f"{place}: {column} is {row[column]!r}. Write one of +X -X +Y -Y +Z -Z "
                "(or Y+, Y- and so on, which no spreadsheet takes for a formula)."
            )
    for column, choices in (("split", _SPLITS), ("exclude", _FLAGS)):
        if fold(row.get(column, "")) not in choices:
            raise UserError(f"{place}: {column} is {row[column]!r}. Write one of {some(filter(None, choices), 9)}.")
    if _FLAGS[fold(row.get("exclude", ""))]:
        changes["problem"] = "the manifest excludes it"
    category, split = fold(row.get("category", source.category)), _SPLITS[fold(row.get("split", ""))]
    source = replace(source, category=category, split=split, **changes)
    if source.up and source.front and source.up[1] == source.front[1]:
        raise UserError(f"{place}: up ({source.up}) and front ({source.front}) must be different axes.")
    return source
