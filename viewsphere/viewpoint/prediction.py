"""`viewpoint predict`: a table and pictures, for photos, folders and videos."""

import io
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from viewsphere.photos.files import PICTURES, VIDEOS, find_files, open_picture
from viewsphere.photos.folder import file_hashes
from viewsphere.photos.labelled import check_boxes, matched
from viewsphere.photos.labels import CORNERS, Labels, image_name, read_labels
from viewsphere.photos.videos import frame_count, frames_of
from viewsphere.support.aliases import one_each, read_aliases
from viewsphere.support.errors import UserError, some, unknown
from viewsphere.support.files import StrPath, sha256, write_bytes
from viewsphere.support.identity import continue_output, digest
from viewsphere.support.progress import progress, say
from viewsphere.support.settings import Device
from viewsphere.support.tables import fold, write_table
from viewsphere.training.devices import choose_device
from viewsphere.training.lifecycle import writing
from viewsphere.training.runs import Run
from viewsphere.viewpoint.angles import COLUMNS, read_out
from viewsphere.viewpoint.detector import Detections, Detector
from viewsphere.viewpoint.drawing import draw_estimates
from viewsphere.viewpoint.estimator import Estimator
from viewsphere.viewpoint.networks import load_estimator
from viewsphere.viewpoint.pictures import Picture
from viewsphere.viewpoint.settings import PREDICTIONS, PredictSettings

_TABLE, _AT_ONCE = "predictions.csv", 8


class _Given(NamedTuple):
    boxes: np.ndarray
    classes: np.ndarray
    #: The picture's name in each box's row, which the table keeps so that it can be scored against that file.
    names: np.ndarray


def predict_viewpoints(
    run: StrPath | Run,
    inputs: StrPath | Sequence[StrPath],
    out: StrPath,
    settings: PredictSettings | None = None,
    *,
    device: Device = "auto",
) -> Path:
    """Estimate the viewpoints in photos, folders or videos. Returns the table's path."""
    settings, folder, run = settings or PredictSettings(), Path(out), run if isinstance(run, Run) else Run(run)
    model = load_estimator(run, choose_device(device))
    files = _find([inputs] if isinstance(inputs, str | os.PathLike) else inputs)
    given = _given_boxes(model, settings, files)
    files = {name: path for name, path in files.items() if given is None or name in given}
    identity = {
        "run": run.record["weights_sha256"],
        "files": digest([list(files), file_hashes(list(files.values())).tolist()]),
        "settings": {name: sha256(value) if isinstance(value, Path) else value for name, value in settings},
    }
    with writing(folder, PREDICTIONS, "predict"):
        if not (folder / _TABLE).exists():  # A stopped attempt leaves nothing that other inputs could be mixed with.
            (folder / PREDICTIONS).unlink(missing_ok=True)
            shutil.rmtree(folder / "pictures", ignore_errors=True)
        continue_output(folder / PREDICTIONS, "viewpoint predict", identity)
        if not (folder / _TABLE).exists():
            rows = list(_rows(model, files, given, folder, settings))
            write_table(folder / _TABLE, ["image", "class", *CORNERS, "score", *COLUMNS], rows)
    return folder / _TABLE


def _find(inputs: Sequence[StrPath]) -> dict[str, Path]:
    """By the names that the table gives them."""
    files: dict[str, Path] = {}
    for given in map(Path, inputs):
        found = {name: given / name for name in find_files(given, PICTURES + VIDEOS)}
        found = {given.name: given} if given.is_file() else found
        if not found:
            raise UserError(f"There is no photo or video at {given}. The formats are: {' '.join(PICTURES + VIDEOS)}.")
        prefix = f"{given.resolve().name}/" if len(inputs) > 1 and given.is_dir() else ""
        for name, path in found.items():
            if files.setdefault(prefix + name, path).resolve() != path.resolve():
                raise UserError(f"{path} and {files[prefix + name]} have one name. Give the folder that holds both.")
    return files


def _given_boxes(model: Estimator, settings: PredictSettings, files: dict[str, Path]) -> dict[str, _Given] | None:
    if settings.boxes and settings.category:
        raise UserError("Give either --boxes or --category, not both.")
    if settings.category and fold(settings.category) not in model.classes:
        raise unknown("class in this estimator named", settings.category, model.classes)
    if not (settings.boxes or settings.category or isinstance(model, Detector)):
        raise UserError("This estimator finds no objects itself. Give --boxes, or --category for whole pictures.")
    if not settings.boxes:
        return None
    labels: Labels = read_labels(settings.boxes, needs=())
    names, numbers = np.unique(labels.category, return_inverse=True)
    known = one_each(names.tolist(), read_aliases(settings.aliases), model.classes, "The estimator", settings.boxes)
    classes = np.array(known, int)[numbers]
    labels, classes = labels[classes >= 0], classes[classes >= 0]
    file_of = matched(labels.image, [name for name in files if not name.lower().endswith(VIDEOS)], settings.boxes)
    if not file_of:
        raise UserError(f"{settings.boxes} has no box in any of the photos: {some(files)}.")
    if absent := sorted(set(labels.image.tolist()) - file_of.keys()):
        say(f"{len(absent)} photos of {settings.boxes} are not among those given: {some(absent)}")
    rows = replace(labels, image=np.array([file_of.get(name, "") for name in labels.image])).by_image()
    return {file: _Given(labels.box[own], classes[own], labels.image[own]) for file, own in rows.items() if file}


def _pictures(files: dict[str, Path], every: int) -> Iterator[list[tuple[str, Image.Image]]]:
    group = []
    for name, path in files.items():
        is_video = name.lower().endswith(VIDEOS)
        frames = ((f"{name}/{number:06d}", frame) for number, frame in frames_of(path, every))
        for picture in frames if is_video else [(name, open_picture(path))]:
            group.append(picture)
            if len(group) == _AT_ONCE:
                yield group
                group = []
    yield from [group] if group else []


def _rows(
    model: Estimator, files: dict[str, Path], given: dict[str, _Given] | None, folder: Path, settings: PredictSettings
) -> Iterator[list[object]]:
    total = sum(-(-frame_count(p) // settings.every) if n.lower().endswith(VIDEOS) else 1 for n, p in files.items())
    with progress("predict", total) as advance:
        for group in _pictures(files, settings.every):
            for (name, image), found in zip(group, _look(model, group, given, settings), strict=True):
                estimates, classes = read_out(found.distributions), np.array(model.classes)[found.classes]
                names = given[name].names.tolist() if given else [name] * len(classes)
                for own, box, category, score, estimate in zip(
                    names, found.boxes, classes, found.scores, estimates, strict=True
                ):
                    corners = np.round(box + np.array([1, 1, 0, 0]), 2).tolist()
                    yield [own, str(category), *corners, round(float(score), 6), *np.round(estimate, 3).tolist()]
                if not settings.table_only:
                    shown = found.scores >= settings.threshold
                    parts = (found.boxes, classes, estimates, found.distributions[:, 0])
                    draw_estimates(image, *(part[shown] for part in parts)).save(
                        data := io.BytesIO(), "jpeg", quality=92
                    )
                    stem = name if name.lower().endswith(".jpg") and image_name(name) != name else f"{name}.jpg"
                    write_bytes(folder / "pictures" / stem, data.getvalue())
            advance(len(group))


def _look(
    model: Estimator, group: list[tuple[str, Image.Image]], given: dict[str, _Given] | None, settings: PredictSettings
) -> list[Detections]:
    if settings.category:
        target = [model.classes.index(fold(settings.category))]
        pictures = [Picture.unposed(image, (0, 0, *image.size), target) for _, image in group]
    elif given:
        pictures = [Picture.unposed(image, *given[name][:2]) for name, image in group]
        for picture, (name, _) in zip(pictures, group, strict=True):
            check_boxes(picture.boxes, picture.image, name)
    else:
        assert isinstance(model, Detector)
        return model.detect([image for _, image in group])
    chances = np.split(model.estimate(pictures)[0], np.cumsum([len(picture.boxes) for picture in pictures]))
    return [
        Detections(p.boxes, p.classes, np.ones(len(p.boxes)), own) for p, own in zip(pictures, chances, strict=False)
    ]
