"""The data sets and runs that a study consists of, and the names of their folders."""

import re
from pathlib import Path
from typing import NamedTuple

from viewsphere.assets.catalog import CATALOG
from viewsphere.render.settings import RenderSettings
from viewsphere.study.settings import Study
from viewsphere.support.files import write_json
from viewsphere.training.settings import TrainSettings
from viewsphere.viewpoint.settings import ViewpointSettings
from viewsphere.views.ranges import Views

FORMAT_VERSION = 1
#: The folders that the study will make, and the objects that it leaves out of all its sets.
OUTPUTS, OBJECTS = "outputs.json", "objects.json"


class Cell(NamedTuple):
    """One model to train."""

    name: str
    level: str
    views: str
    model: str
    recipe: TrainSettings | ViewpointSettings

    @property
    def composes(self) -> bool:
        """A detector's scenes need the backgrounds, which other models' sets do without."""
        return isinstance(self.recipe, ViewpointSettings) and self.recipe.is_detector

    @property
    def train_set(self) -> str:
        return set_name(self.views, "compose" if self.composes else "train")


def cells(study: Study) -> list[Cell]:
    return [
        Cell(f"{_slug(views)}-{_safe(model)}-seed{seed}", level, views, model, recipe)
        for level, views in study.levels.items()
        for seed in dict.fromkeys(study.seeds)
        for model, recipe in (study.recipes(seed) | study.estimator_recipes(seed, level)).items()
    ]


def data_sets(study: Study, has_new_objects: bool) -> dict[str, RenderSettings]:
    wanted = {}
    for cell in cells(study):
        settings = study.render_settings(cell.views, "train")
        wanted[cell.train_set] = settings.but(passes=(*settings.passes, "background")) if cell.composes else settings
        if study.val_set is not None:
            wanted[set_name(cell.views, "val")] = study.render_settings(cell.views, "val")
    for views in (*study.levels.values(), study.ood):
        wanted[set_name(views, "test")] = study.render_settings(views, "test", known_objects=True)
        if has_new_objects:
            wanted[set_name(views, "new-objects")] = study.render_settings(views, "test")
    return wanted


def assets_folder(study: Study, folder: Path) -> Path:
    return study.source if (study.source / CATALOG).is_file() else folder / "assets"


def write_outputs(study: Study, folder: Path, has_new_objects: bool = False) -> None:
    """So that `status` can tell what has not started yet."""
    names = ["assets"] if assets_folder(study, folder) == folder / "assets" else []
    names += [f"data/{name}" for name in data_sets(study, has_new_objects)] + [f"runs/{c.name}" for c in cells(study)]
    write_json(folder / OUTPUTS, {"format_version": FORMAT_VERSION, "outputs": names})


def set_name(views: str, kind: str) -> str:
    return f"{_slug(views)}-{kind}"


def _slug(views: str) -> str:
    """From the range itself, so that renaming a level redoes nothing."""
    return _safe(str(Views.parse(views)).replace(":", "-"))


def _safe(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name)
