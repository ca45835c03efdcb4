"""A study's first stages: its assets and data sets. They need no torch."""

from pathlib import Path

from viewsphere.assets.catalog import CATALOG, Catalog
from viewsphere.assets.preparation import prepare
from viewsphere.render.job import render_dataset, render_part
from viewsphere.render.ledger import stored_description
from viewsphere.render.plan import Plan
from viewsphere.render.selection import object_splits
from viewsphere.render.settings import RenderSettings
from viewsphere.shards.layout import DESCRIPTION
from viewsphere.shards.reader import Dataset
from viewsphere.study import layout
from viewsphere.study.names import check_names
from viewsphere.study.settings import Study
from viewsphere.support.errors import UserError, some
from viewsphere.support.files import read_record, write_json
from viewsphere.support.progress import say
from viewsphere.support.settings import Device


def prepare_assets(study: Study, folder: Path, workers: int | None = None) -> None:
    if (assets := layout.assets_folder(study, folder)) != study.source:
        prepare(study.source, assets, study.prepare, workers=workers)
    check_names(study, Catalog.load(assets))
    layout.write_outputs(study, folder, _has_new_objects(study, folder))


def _has_new_objects(study: Study, folder: Path) -> bool:
    holdout = study.render_settings(study.ood, "test").holdout
    return "test" in object_splits(Catalog.load(layout.assets_folder(study, folder)).assets, holdout).values()


def _wanted(study: Study, folder: Path) -> dict[Path, RenderSettings]:
    return {folder / "data" / name: s for name, s in layout.data_sets(study, _has_new_objects(study, folder)).items()}


def render_share(study: Study, folder: Path, part: int, parts: int, device: Device) -> None:
    for turn, (path, settings) in enumerate(_wanted(study, folder).items()):
        # Taking turns keeps the jobs equally busy where a set has few shards.
        render_part(
            layout.assets_folder(study, folder), path, settings, (part + turn) % parts + 1, parts, device=device
        )


def complete_data(study: Study, folder: Path, workers: int | None = None, device: Device = "auto") -> None:
    """Render all that is missing, and then fix which objects every set has, so that the sets stay comparable."""
    fixed = _left_out(folder) if (folder / layout.OBJECTS).exists() else None
    assets = layout.assets_folder(study, folder)
    failed: dict[str, str] = {}
    for path, settings in _wanted(study, folder).items():
        faults = render_dataset(assets, path, settings, workers=workers, device=device).description["failed"]
        if faults.keys() - (fixed or {}).keys():
            faults = render_dataset(
                assets, path, settings, retry_failed=True, workers=workers, device=device
            ).description["failed"]
        failed |= faults
    if fixed is None:
        write_json(folder / layout.OBJECTS, {"format_version": layout.FORMAT_VERSION, "left_out": failed})
    elif lacking := sorted(failed.keys() - fixed.keys()):
        raise UserError(
            f"The study's models are trained with {some(lacking)}, which a new data set failed to draw. Run this again "
            f"to retry, or delete {folder / layout.OBJECTS} and {folder / 'runs'} to train again without them."
        )
    if left_out := _left_out(folder):
        say(f"every set of the study leaves out {len(left_out)} objects: see {folder / layout.OBJECTS}")


def _left_out(folder: Path) -> dict[str, str]:
    return read_record(folder / layout.OBJECTS, "study", layout.FORMAT_VERSION)["left_out"]


def check_existing_data(study: Study, folder: Path) -> list[Path]:
    """Refuse data sets that were rendered from other settings or meshes than the study now names. Returns all."""
    assets = layout.assets_folder(study, folder)
    wanted = _wanted(study, folder) if (assets / CATALOG).exists() else {}
    for path, settings in wanted.items():
        if (path / DESCRIPTION).exists():
            stored_description(path, Plan(assets, settings).inputs())
    return list(wanted)


def open_data(study: Study, folder: Path) -> dict[str, Dataset]:
    paths = check_existing_data(study, folder)  # On Slurm, the last stage starts even if rendering was refused.
    left_out = _left_out(folder)
    return {path.name: Dataset(path, without=left_out) for path in paths}
