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
from viewsphere.support.errors import UserError
from viewsphere.support.files import StrPath
from viewsphere.support.settings import Settings, setting_name
from viewsphere.support.tables import read_text
from viewsphere.training.settings import TrainSettings
from viewsphere.views.ranges import Views

_STAGES = ("prepare", "render", "train", "evaluate")
_COUNTS = {"per_scene", "per_object"}
_PATHS = {"render": ("scenes", "scene_kinds"), "evaluate": ("aliases",), "objaverse": ("uids", "cache")}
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
    models: Annotated[dict[str, _Table], BeforeValidator(_named_models), Field(min_length=1)] = Field(
        default_factory=dict
    )
    """A list of networks, or a table from names to changes to [train]. The default is the one that [train] names."""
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
            ((self.train, *self.models.values()), {"seed"}, "list the training seeds as seeds"),
        ):
            if found := taken & {key for table in tables for key in table}:
                raise ValueError(f"{found.pop()} cannot be set there: {mend}")
        for split in ("train", "val", "test"):
            for views in (*self.levels.values(), self.ood):
                self.render_settings(views, split)
        if len({str(Views.parse(views)) for views in self.levels.values()}) < len(self.levels):
            raise ValueError("two levels name the same range of views")
        self.recipes(0), self.evaluate_settings(), list(map(self.job, _STAGES))
        return self

    def render_settings(self, views: str, split: str, known_objects: bool = False) -> RenderSettings:
        own = {"train": self.train_set, "val": self.val_set or {}, "test": self.test_set}[split]
        options = {
            key: value for key, value in self.render.items() if key not in _COUNTS or not _COUNTS & set(own)
        } | own
        if split != "train" and not _COUNTS & set(options):
            options["per_scene"] = 10
        return RenderSettings(**options, views=views, split=split, known_objects=known_objects)

    def recipes(self, seed: int) -> dict[str, TrainSettings]:
        models = self.models or {TrainSettings(**self.train).model: {}}
        return {name: TrainSettings(**self.train | changes, seed=seed) for name, changes in models.items()}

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
            for name, keys in _PATHS.items():
                if isinstance(table := _tidy(content.get(name)), dict):
                    texts = [key for key in keys if isinstance(table.get(key), str)]
                    content[name] = table | {key: _beside(path, table[key], always=key != "scenes") for key in texts}
            return cls(**content)
        except tomllib.TOMLDecodeError as error:
            raise UserError(
                f"{path} is not valid TOML: {error}. Text takes straight quotes, and paths take /."
            ) from error
        except UserError as error:
            raise UserError(f"{path}: {error}") from error


def _beside(study_file: Path, text: str, always: bool) -> str:
    """Unless `always`, text that names no file there is left as it is: it names something built in."""
    path = study_file.parent / Path(text.strip().replace("\\", "/")).expanduser()
    return str(path) if always or path.exists() else text
