"""A study file: which view levels, models and seeds to cross."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from viewsphere.assets.downloads.settings import ObjaverseSettings, ShapeNetSettings
from viewsphere.assets.settings import PrepareSettings
from viewsphere.benchmarks.settings import EvaluateSettings
from viewsphere.cluster.settings import JobSettings
from viewsphere.render.settings import RenderSettings
from viewsphere.support.errors import UserError, unknown
from viewsphere.support.files import StrPath
from viewsphere.support.settings import Settings, setting_name
from viewsphere.support.tables import read_text
from viewsphere.training.settings import TrainSettings
from viewsphere.viewpoint.settings import ViewpointSettings
from viewsphere.views.ranges import Views

_STAGES = ("prepare", "render", "train", "evaluate")
_COUNTS = {"per_scene", "per_object"}
_PATHS = {
    "render": ("scenes", "scene_kinds", "view_labels", "view_aliases"),
    "evaluate": ("aliases",),
    "objaverse": ("uids", "cache"),
}
_PATHS |= {"viewpoint": ("real", "videos", "aliases", "start_from")}
_PATHS |= dict.fromkeys(("train_set", "val_set", "test_set"), _PATHS["render"])


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


def _named_levels(levels: Any) -> Any:
    is_list = isinstance(levels := _as_list(levels), list | tuple)
    return {str(Views.parse(str(level))): level for level in levels} if is_list else levels


def _named_models(models: Any) -> Any:
    is_list = isinstance(models := _as_list(models), list | tuple)
    return {str(name).strip().lower(): {"model": name} for name in models} if is_list else models


def _tidy(table: Any) -> Any:
    if isinstance(table, Settings):
        return {name: getattr(table, name) for name in table.model_fields_set}
    return {setting_name(key): value for key, value in table.items()} if isinstance(table, dict) else table


_Table = Annotated[dict[str, Any], BeforeValidator(_tidy)]


class Study(Settings):
    source: Path
    """A folder of meshes or of prepared assets, or "builtin"."""
    levels: Annotated[dict[str, str], BeforeValidator(_named_levels), Field(min_length=1, validate_default=True)] = (
        Field(default_factory=lambda: {name: name for name in ("fixed", "extra-restricted", "restricted", "full")})
    )
    """The view ranges to train on: a list, or a table from names to ranges."""
    ood: str = "held-out"
    """The view range of the test set that all models share."""
    models: Annotated[dict[str, _Table] | None, BeforeValidator(_named_models)] = None
    """A list of networks, or a table from names to changes to [train]. The default is the one that [train] names."""
    estimators: dict[str, _Table] = Field(default_factory=dict)
    """Viewpoint estimators: a table from names to changes to [viewpoint]. `levels` in one limits it to those."""
    photos: Path | None = None
    """Labelled photos that the estimators are scored on too: PASCAL3D+'s folder, or a CSV file."""
    seeds: Annotated[tuple[int, ...], BeforeValidator(_as_list), Field(min_length=1)] = (0,)
    """Each model is trained once with each."""
    objaverse: ObjaverseSettings | None = None
    """What `fetch` downloads into `source`. The same goes for `shapenet`."""
    shapenet: ShapeNetSettings | None = None
    prepare: PrepareSettings = Field(default_factory=PrepareSettings)
    render: _Table = Field(default_factory=dict)
    """Options of `render` for every data set. The next three tables change them for one split."""
    train_set: _Table = Field(default_factory=dict)
    val_set: _Table | None = None
    test_set: _Table = Field(default_factory=dict)
    train: _Table = Field(default_factory=dict)
    viewpoint: _Table | None = None
    """Options of `viewpoint train`. Without [estimators], it makes one estimator."""
    evaluate: _Table = Field(default_factory=dict)

    slurm: _Table = Field(default_factory=dict)
    """What every job asks for. The tables [slurm.prepare], .render, .train and .evaluate change it for one stage."""

    @model_validator(mode="after")
    def _check_every_stage(self) -> Self:
        """A slip in the last stage's table must not wait until the first stages have run."""
        splits = (self.train_set, self.val_set or {}, self.test_set)
        for tables, taken, mend in (
            ((self.render, *splits), {"views", "split", "known_objects"}, "the study sets it from levels and ood"),
            (splits, {"holdout"}, "give it under [render], so that all splits agree"),
            (
                (self.train, *(self.models or {}).values(), *self._estimators().values()),
                {"seed"},
                "list the training seeds as seeds",
            ),
        ):
            if found := taken & {key for table in tables for key in table}:
                raise ValueError(f"{found.pop()} cannot be set there: {mend}")
        for split in ("train", "val", "test"):
            for views in (*self.levels.values(), self.ood):
                self.render_settings(views, split)
        if len({str(Views.parse(views)) for views in self.levels.values()}) < len(self.levels):
            raise ValueError("two levels name the same range of views")
        if twins := self.recipes(0).keys() & self._estimators().keys():
            raise ValueError(f"a model and an estimator are both named {twins.pop()}")
        if not any([self.recipes(0), *(self.estimator_recipes(0, level) for level in self.levels)]):
            raise ValueError("the study has neither a model nor an estimator")
        if self.photos and not self._estimators():
            raise ValueError("photos are for viewpoint estimators, and there is no [viewpoint] table")
        if self.baseline not in self.levels:
            raise unknown("level for the baseline named", self.baseline, self.levels)
        list(map(self.job, _STAGES))
        return self

    def render_settings(self, views: str, split: str, known_objects: bool = False) -> RenderSettings:
        own = {"train": self.train_set, "val": self.val_set or {}, "test": self.test_set}[split]
        options = {
            key: value for key, value in self.render.items() if key not in _COUNTS or not _COUNTS & set(own)
        } | own
        if split != "train" and not _COUNTS & set(options):
            options["per_scene"] = 10
        settings = RenderSettings(**options, views=views, split=split, known_objects=known_objects)
        return settings.but(passes=(*settings.passes, "background")) if split == "test" else settings

    def recipes(self, seed: int) -> dict[str, TrainSettings]:
        models = {TrainSettings(**self.train).model: {}} if self.models is None else self.models
        return {name: TrainSettings(**self.train | changes, seed=seed) for name, changes in models.items()}

    def _estimators(self) -> dict[str, dict[str, Any]]:
        named = self.estimators or ({} if self.viewpoint is None else {"estimator": {}})
        return {name: (self.viewpoint or {}) | changes for name, changes in named.items()}

    def estimator_recipes(self, seed: int, level: str) -> dict[str, ViewpointSettings]:
        recipes = {}
        for name, options in self._estimators().items():
            levels = _as_list(options.pop("levels", list(self.levels)))
            if strange := [own for own in levels if own not in self.levels]:
                raise unknown(f"level for {name} named", str(strange[0]), self.levels)
            if level in levels:
                recipes[name] = ViewpointSettings(**options, seed=seed)
        return recipes

    def weights(self) -> list[str]:
        """The pretrained weights that it needs."""
        estimators = (recipe for level in self.levels for recipe in self.estimator_recipes(0, level).values())
        names = [recipe.model for recipe in self.recipes(0).values() if recipe.pretrained]
        return sorted({*names, *(recipe.weights for recipe in estimators if recipe.weights)})

    @property
    def baseline(self) -> str:
        """The level whose first model the corruption errors are divided by."""
        return self.evaluate_settings().baseline or ("full" if "full" in self.levels else list(self.levels)[-1])

    def evaluate_settings(self) -> EvaluateSettings:
        return EvaluateSettings(**{"corruptions": True} | self.evaluate)

    def job(self, stage: str) -> JobSettings:
        if not isinstance(own := self.slurm.get(stage, {}), dict):
            raise UserError(f"slurm.{stage} must be a table.")
        return JobSettings(**{name: value for name, value in self.slurm.items() if name not in _STAGES} | _tidy(own))

    @classmethod
    def load(cls, file: StrPath) -> "Study":
        """Read a TOML file. Paths in it start from its own folder."""
        path = Path(file)
        try:
            content = _tidy(tomllib.loads(read_text(path)))
            if isinstance(source := content.get("source"), str):
                if not source.strip():
                    raise UserError("source is empty. Name the folder of meshes.")
                content["source"] = _beside(path, source, always=source != "builtin")
            if isinstance(photos := content.get("photos"), str):
                content["photos"] = _beside(path, photos, always=True)
            content |= {name: _placed(path, content[name], keys) for name, keys in _PATHS.items() if name in content}
            if isinstance(named := content.get("estimators"), dict):
                content["estimators"] = {name: _placed(path, own, _PATHS["viewpoint"]) for name, own in named.items()}
            return cls(**content)
        except tomllib.TOMLDecodeError as error:
            raise UserError(
                f"{path} is not valid TOML: {error}. Text takes straight quotes, and paths take /."
            ) from error
        except UserError as error:
            raise UserError(f"{path}: {error}") from error


def _placed(study_file: Path, table: Any, keys: tuple[str, ...]) -> Any:
    """The table with its paths made to start from the study file's folder."""
    if not isinstance(table := _tidy(table), dict):
        return table
    texts = [key for key in keys if isinstance(table.get(key), str)]
    return table | {key: _beside(study_file, table[key], always=key != "scenes") for key in texts}


def _beside(study_file: Path, text: str, always: bool) -> str:
    """Unless `always`, text that names no file there is left as it is: it names something built in."""
    path = study_file.parent / Path(text.strip().replace("\\", "/")).expanduser()
    return str(path) if always or path.exists() else text
