"""Which kinds of scene suit which categories, for `--backgrounds category`."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable
from importlib import resources
from pathlib import Path

from viewsphere.support.errors import UserError, some
from viewsphere.support.tables import fold, read_table


def kind_name(text: str) -> str:
    """One spelling for Living_Room and living room, and for garage/indoor and garage-indoor."""
    return fold(re.sub(r"[_/-]", " ", text))


def suitable_kinds(categories: Iterable[str], kinds: Iterable[str], extra: Path | None) -> dict[str, list[str]]:
    """For each category, those of `kinds` that suit it. `extra` is a CSV file of further category and kind pairs."""
    places = tomllib.loads(resources.files(__package__).joinpath("scene_kinds.toml").read_text("utf-8"))
    table: dict[str, set[str]] = defaultdict(set)
    for place in places.values():
        for category in place["categories"].split(","):
            table[kind_name(category)] |= {kind_name(kind) for kind in place["kinds"].split(",")}
    for line, row in read_table(extra, ["category", "kind"]) if extra else ():
        if not (row.get("category") and row.get("kind")):
            raise UserError(f"{extra}, line {line}: give both a category and a kind.")
        table[kind_name(row["category"])].add(kind_name(row["kind"]))

    kinds = sorted(set(kinds))
    suitable = {name: [kind for kind in kinds if kind in table[kind_name(name)]] for name in sorted(set(categories))}
    if unmatched := [name for name, matches in suitable.items() if not matches]:
        raise UserError(
            f"No scene suits {some(unmatched, 40)}. The kinds of scene at hand are: {some(kinds, 20)}. Add scenes, "
            "or pair categories with kinds in a CSV file (columns category and kind) and give it as --scene-kinds."
        )
    return suitable
