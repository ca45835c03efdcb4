"""The table that pairs a data set's class names with a model's."""

import difflib
from collections.abc import Collection, Iterable
from pathlib import Path

from viewsphere.support.errors import UserError, some
from viewsphere.support.tables import fold, read_table

#: From a data set's class to the model's classes that count as it. With none, its samples are left out.
Aliases = dict[str, list[str]]


def read_aliases(path: Path | None) -> Aliases:
    aliases: Aliases = {}
    for line, row in read_table(path, ["dataset", "model"]) if path else ():
        name, alias = fold(row.get("dataset", "")), fold(row.get("model", ""))
        if not (name and alias):
            raise UserError(f"{path}, line {line}: give both names. To leave a class out, give none as the model's.")
        aliases[name] = sorted({*aliases.get(name, ()), alias} - {"none"})
    return aliases


def unmatched(strange: Iterable[str], known: Collection[str], model: object, data: object) -> UserError:
    near = {name: difflib.get_close_matches(name, known, 1) for name in sorted(strange)}
    return UserError(
        f"{model} has no class named {some((f'{n} (perhaps {m[0]})' if m else n for n, m in near.items()), 12)}, "
        f"which {data} shows. Pair the names in a CSV file with the columns dataset and model, and give it as "
        "--aliases. A class that is paired with none is left out."
    )


def one_each(names: Iterable[str], aliases: Aliases, known: list[str], model: object, data: object) -> list[int]:
    """The position among `known` of each name, or -1 where it is left out."""
    paired = {name: aliases.get(name, [name]) for name in names}
    if several := [name for name, own in paired.items() if len(own) > 1]:
        raise UserError(f"For viewpoints, {some(several)} can be paired with one of the model's classes only.")
    if strange := {alias for own in paired.values() for alias in own} - set(known):
        raise unmatched(strange, known, model, data)
    return [known.index(own[0]) if own else -1 for own in paired.values()]
