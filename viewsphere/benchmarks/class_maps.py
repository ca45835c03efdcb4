"""Matching a classifier's outputs to a data set's classes, by name."""

import difflib
import tomllib
from collections import defaultdict
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from viewsphere.support.aliases import Aliases, unmatched
from viewsphere.support.errors import UserError, some
from viewsphere.support.progress import say

_IMAGENET_OUTPUTS = 1000


class ClassMap(NamedTuple):
    #: The answers that the model can give.
    choices: list[str]
    #: Positions in `choices`: for each of the model's outputs, and for each of the data set's classes. -1 is none.
    of_outputs: np.ndarray
    of_classes: np.ndarray


@cache
def _imagenet_names() -> dict[str, list[int]]:
    """Outputs by number, by WordNet id, by each name that only one of them has, and by our own categories."""
    from timm.data import ImageNetInfo

    info, names = ImageNetInfo("imagenet-1k"), defaultdict(list)
    for number in range(_IMAGENET_OUTPUTS):
        lemmas = info.index_to_description(number, detailed=False).lower()
        spellings = {lemmas, *lemmas.split(", "), *lemmas.replace(" ", "_").split(",_")}
        for name in {str(number), info.index_to_label_name(number), *spellings}:
            names[name].append(number)
    table = tomllib.loads(files(__package__).joinpath("imagenet.toml").read_text())
    own = {name: numbers for key, numbers in table.items() for name in key.split(", ")}
    return {name: numbers for name, numbers in names.items() if len(numbers) == 1} | own


def map_classes(
    outputs: list[str] | None, classes: list[str], shown: np.ndarray, aliases: Aliases, model: str, data: object
) -> ClassMap:
    """`outputs` of None are ImageNet's, of which only those that some class counts are in the running."""
    numbers: dict[str, list[int]] = _imagenet_names() if outputs is None else {}
    for number, name in enumerate(outputs or ()):
        numbers.setdefault(name, []).append(number)
    if slips := [name for name in aliases if name not in classes and difflib.get_close_matches(name, classes, 1, 0.8)]:
        say(f"--aliases has rows for {some(slips)}, which {data} lacks. Check the spelling.")
    wanted = {int(target): aliases.get(classes[target], [classes[target]]) for target in shown}
    # A folder named 7 is as likely another data set's seventh class as ImageNet's.
    strange = {name for names in wanted.values() for name in names if name not in numbers}
    strange |= {classes[t] for t in wanted if outputs is None and classes[t].isdigit() and classes[t] not in aliases}
    if strange:
        raise unmatched(strange, [name for name in numbers if outputs or not name.isdigit()], model, data)

    of_outputs, of_classes = np.full(len(outputs or range(_IMAGENET_OUTPUTS)), -1), np.full(len(classes), -1)
    groups: list[list[int]] = []
    choices: list[str] = []
    for target, names in wanted.items():
        if (group := sorted({number for name in names for number in numbers[name]})) and group not in groups:
            if (taken := of_outputs[group].max()) >= 0:
                raise UserError(
                    f"{choices[taken]} and {classes[target]} share some of {model}'s classes. Use --aliases."
                )
            of_outputs[group] = len(groups)
            groups.append(group)
            choices.append(classes[target])
        of_classes[target] = groups.index(group) if group else -1
    if not groups:
        raise UserError(f"Every class of {data} is left out.")
    for number in np.flatnonzero(of_outputs < 0) if outputs else ():
        assert outputs
        of_outputs[number] = len(choices)
        choices.append(outputs[number])
    return ClassMap(choices, of_outputs, of_classes)
