"""Checking that a study's photos and videos name their classes as its meshes do, before anything is rendered."""

from pathlib import Path

from viewsphere.assets.catalog import Catalog
from viewsphere.photos.pascal3d import Part, read_any_labels
from viewsphere.photos.videos import video_classes
from viewsphere.study.settings import Study
from viewsphere.support.aliases import one_each, read_aliases
from viewsphere.support.errors import UserError


def check_names(study: Study, catalog: Catalog) -> None:
    recipes = [recipe for level in study.levels for recipe in study.estimator_recipes(0, level).values()]
    classes = sorted({asset.category for asset in catalog.assets if asset.front_known})
    if recipes and not classes:
        raise UserError("An estimator needs objects with a known front. State the fronts in the meshes' manifest.")
    labelled: set[tuple[Path | None, Part, Path | None]] = {(own.real, "train", own.aliases) for own in recipes}
    labelled.add((study.photos, "val", study.evaluate_settings().aliases))
    for path, part, aliases in labelled:
        if path:
            names = sorted(set(read_any_labels(path, part).category.tolist()))
            one_each(names, read_aliases(aliases), classes, f"With a known front, {study.source}", path)
    for folder, aliases in {(own.videos, own.aliases) for own in recipes if own.videos}:
        one_each(video_classes(folder), read_aliases(aliases), classes, f"With a known front, {study.source}", folder)
