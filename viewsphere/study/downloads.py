"""`fetch STUDY.toml`: get all that a study needs, so that it runs where there is no network."""

from pathlib import Path

import viewsphere
from viewsphere.assets.downloads.objaverse import fetch_objaverse, is_fetched
from viewsphere.assets.downloads.shapenet import fetch_shapenet, missing_zips
from viewsphere.study.settings import Study
from viewsphere.support.errors import UserError
from viewsphere.support.files import StrPath


def fetch_study(study: StrPath | Study) -> Path:
    """Download the study's meshes into its `source`, and any pretrained weights into the cache."""
    study = study if isinstance(study, Study) else Study.load(study)
    if study.objaverse:
        fetch_objaverse(study.source, study.objaverse)
    if study.shapenet:
        fetch_shapenet(study.source, study.shapenet)
    fetch_study_weights(study)
    return study.source


def fetch_study_weights(study: Study) -> None:
    for name in study.weights():
        viewsphere.fetch_weights(name)  # Imported only now, as a node that only renders has no torch.


def require_meshes(study: Study) -> None:
    lacks_objaverse = study.objaverse and not is_fetched(study.source, study.objaverse)
    if lacks_objaverse or (study.shapenet and missing_zips(study.source, study.shapenet)):
        raise UserError(f"{study.source} lacks the study's meshes. Run `viewsphere fetch` on the study file first.")
