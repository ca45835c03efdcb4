"""Checking a data set against its checksums."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from viewsphere.shards.layout import Index, read_description, shard_path
from viewsphere.support.files import StrPath, sha256
from viewsphere.support.hardware import allotted_cores


def check_shards(folder: Path, numbers: Iterable[int]) -> list[dict[str, Any] | str]:
    """For each shard, its entry if the tar is whole, and otherwise what is wrong."""

    def check(number: int) -> dict[str, Any] | str:
        path = shard_path(folder, number)
        if not path.is_file():
            return f"{path.name} is missing"
        if not (index := Index.load(folder, number)):
            return f"the index of {path.name} is missing or damaged"
        return index.entry if sha256(path) == index.entry["sha256"] else f"{path.name} is damaged"

    with ThreadPoolExecutor(len(allotted_cores())) as threads:
        return list(threads.map(check, numbers))


def verify(dataset: StrPath) -> list[str]:
    """What is wrong with a data set: nothing, if every shard is there and has its recorded SHA-256."""
    folder = Path(dataset)
    description = read_description(folder)
    entries = description["shards"]
    problems = [] if description["complete"] else ["the data set is unfinished"]
    for number, found in enumerate(check_shards(folder, range(description["shard_count"]))):
        if isinstance(found, str):
            problems.append(found)
        elif entries and found != entries[number]:
            problems.append(f"{found['file']} is not the shard that dataset.json lists")
    # A reader that globs for tars would take these in.
    expected = {shard_path(folder, number) for number in range(description["shard_count"])}
    strangers = sorted(set(folder.glob("*.tar")) - expected)
    return problems + [f"{path.name} does not belong to this data set" for path in strangers]
