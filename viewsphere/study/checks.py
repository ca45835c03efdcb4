"""What would otherwise go wrong only after hours of rendering."""

import numpy as np

from viewsphere.assets.catalog import CATALOG
from viewsphere.assets.discovery import is_built_in
from viewsphere.photos.labelled import LabelledPhotos
from viewsphere.photos.videos import find_clips
from viewsphere.study import layout
from viewsphere.study.downloads import require_meshes
from viewsphere.study.settings import Study
from viewsphere.support.aliases import read_aliases
from viewsphere.support.errors import UserError
from viewsphere.training.models import check_fits
from viewsphere.viewpoint.objective import needs_flips
from viewsphere.viewpoint.settings import ViewpointSettings
from viewsphere.views.ranges import Views


def check_study(study: Study) -> None:
    read_aliases(study.evaluate_settings().aliases)
    for recipe in study.recipes(0).values():
        check_fits(recipe, study.render_settings(study.ood, "train").size)
    for level, views in study.levels.items():
        if len(cameras := {_only_camera(study, views, split) for split in ("train", "test")}) == 1 and cameras.pop():
            raise UserError(f"With aim = 0, {level} has one camera, so its test set would be its training set.")
    _check_estimators(study)
    require_meshes(study)
    if not (study.source.exists() or is_built_in(study.source)):
        raise UserError(f"The study's source, {study.source}, does not exist. It starts from the study file's folder.")
    if (study.source / CATALOG).is_file() and study.prepare.model_fields_set:
        raise UserError(f"{study.source} is prepared already, so [prepare] would do nothing. Remove that table.")


def _only_camera(study: Study, views: str, split: str) -> tuple[object, ...] | None:
    settings, own = study.render_settings(views, split), Views.parse(views)
    spans = (own.box[:2], own.box[2:], settings.tilt, settings.distance)
    return spans if not (own.outside or settings.aim) and all(least == most for least, most in spans) else None


def _check_estimators(study: Study) -> None:
    recipes = set()
    for cell in layout.cells(study):
        if isinstance(cell.recipe, ViewpointSettings):
            recipes.add(cell.recipe.but(seed=0))
            if needs_flips(cell.recipe.loss) and not Views.parse(cell.views).is_symmetric:
                raise UserError(
                    f"{cell.model}'s loss trains on mirror images, which lie outside the level {cell.level}."
                )
    job = study.job("train")
    for recipe in recipes:
        from viewsphere.viewpoint.networks import untrained  # It takes a second to import.

        untrained(recipe)
        if recipe.references < job.nodes * max(job.gpus, 1):
            raise UserError("An estimator's batch_size must be at least the number of ranks in [slurm.train].")
        if recipe.videos:
            find_clips(recipe.videos, recipe.video_gap)
    test = LabelledPhotos(study.photos, "val") if study.photos else None
    for real in {recipe.real for recipe in recipes if recipe.real}:
        photos = LabelledPhotos(real, "train")
        if test and (shared := np.isin(test.geometries(), photos.geometries()).sum()):
            raise UserError(f"{shared} objects of {study.photos} are in photos that {real} trains on.")
