"""The checks that a model and a data set must pass before one is scored on the other."""

import difflib
from pathlib import Path

import numpy as np

from viewsphere.shards.reader import Dataset
from viewsphere.support.errors import UserError, some
from viewsphere.support.tables import fold, read_table
from viewsphere.training.runs import Run


def refuse_leaks(run: Run, dataset: Dataset) -> None:
    if shared := np.count_nonzero(run.seen_samples(dataset)):
        raise UserError(
            f"{shared} of the {len(dataset)} samples in {dataset.folder} show a mesh from a camera that {run.folder} "
            "was trained or validated on. Score it on a data set rendered with --split test and an aim above 0."
        )
    if dataset.description["held_out"] and (known := run.known_objects(dataset)).any():
        names = [dataset.objects[index]["id"] for index in np.unique(dataset.rows["object"][known])]
        raise UserError(
            f"{dataset.folder} is a set of held-out objects, but {run.folder} has seen {some(names)}. "
            "Render the training set with the same --holdout and manifest."
        )


def read_aliases(path: Path | None) -> dict[str, str]:
    """From a data set's class names to a model's."""
    aliases: dict[str, str] = {}
    for line, row in read_table(path, ["dataset", "model"]) if path else ():
        name, alias = fold(row.get("dataset", "")), fold(row.get("model", ""))
        if not (name and alias) or aliases.setdefault(name, alias) != alias:
            raise UserError(f"{path}, line {line}: each of the data set's classes takes one name of the model's.")
    return aliases


def model_targets(run: Run, dataset: Dataset, aliases: dict[str, str]) -> np.ndarray:
    """(N,): each sample's class as the model numbers it. Classes are matched by name."""
    names = {int(target): aliases.get(name := dataset.classes[target], name) for target in np.unique(dataset.targets)}
    if strange := sorted(set(names.values()) - set(run.classes)):
        near = {name: difflib.get_close_matches(name, run.classes, 1) for name in strange}
        raise UserError(
            f"{run.folder} has no class named {some(f'{n} (perhaps {m[0]})' if m else n for n, m in near.items())}, "
            f"which {dataset.folder} shows. Pair the names in a CSV file with the columns dataset and model, "
            "and give it as --aliases."
        )
    lookup = np.zeros(len(dataset.classes), int)
    lookup[list(names)] = [run.classes.index(name) for name in names.values()]
    return lookup[dataset.targets]
