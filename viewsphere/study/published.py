"""A study beside Luo and Müller's "Viewpoint diversity improves CNN generalization and robustness"."""

from viewsphere.shards.reader import Dataset
from viewsphere.study.settings import Study
from viewsphere.study.summary import Line
from viewsphere.support.tables import Table
from viewsphere.training.settings import TrainSettings
from viewsphere.views.ranges import Views

_MEASURES = ("train", "ID", "OOD", "ID severity 1", "OOD severity 1")
_PUBLISHED = {
    "fixed": ("99.6", "99.3", "15.6", "62.7", "7.6"),
    "extra-restricted": ("-", "-", "28.9", "-", "-"),
    "restricted": ("-", "-", "62.2", "-", "-"),
    "full": ("96.7", "93.0", "90.3*", "37.1", "34.4*"),
}
_ASSUMPTIONS = {
    "angles": "The paper calls polar the angle that spans 360 degrees. We take that one for the azimuth, with 0 at the "
    "front, and the other for the polar angle, with 0 above. Both are uniform within a range.",
    "OOD set": "Its range is not published. We take every view outside the restricted range.",
    "camera": "Only its distance of 1 and offset of up to 0.1 are published. We take the offset for the aim point's, "
    "with a 60 degree field of view and objects of radius 0.4.",
    "objects": "The list is not published. Objaverse has no common front, so an azimuth differs between its objects.",
    "scenes": "The paper's meadow, forest, desert and industrial scenes are Unity worlds. Ours are panoramas, with no "
    "ground under the object.",
    "recipe": "The paper gives ResNet18 and 30 epochs. The rest is from what appears to be its authors' code.",
    "corrupted input": "That code crops clean images to 224 px but shrinks corrupted ones, so its two scores are not "
    "comparable. Here both take the same preprocessing.",
    "corruptions": "Ours follow the imagecorruptions package, and are seeded. That code's motion blur, snow and glass "
    "blur differ. We take the published severity 1 figures for means over all 19.",
}


def sections(study: Study, lines: list[Line]) -> list[tuple[str, Table]]:
    """None, unless the study has classifiers on some of the paper's levels, and its OOD set."""
    alike = [line for line in lines if _level(line.cell.views) in _PUBLISHED and not line.is_estimator]
    if not alike or _level(study.ood) != "held-out":
        return []
    rows = [
        {"level": line.cell.level, "model": line.cell.model}
        | {
            name: f"{line.text(name, limits=False)} / {theirs}"
            for name, theirs in zip(_MEASURES, _PUBLISHED[_level(line.cell.views)], strict=True)
        }
        for line in alike
    ]
    notes = [
        "This study / the paper, in percent. A dash is a figure that was not given.",
        "* The full model has no true OOD set.",
    ]
    assumptions = [{"on": topic, "we assume": text} for topic, text in _ASSUMPTIONS.items()]
    return [
        ("Beside Luo and Müller's published figures", Table(rows, notes)),
        ("The two designs", _designs(study, alike)),
        ("Assumptions", Table(assumptions)),
    ]


def _level(views: str) -> str:
    return str(Views.parse(views))


def _designs(study: Study, lines: list[Line]) -> Table:
    test = lines[0].on(0)[0]
    data, training = test.entry.data, test.entry.model.record["trained_on"]
    assert isinstance(data, Dataset)
    scenes = len(data.description["scenes"])
    views = [own["per_object"] or own["per_scene"] * scenes for own in (training, data.settings)]
    world = "fixed" if training["fixed_world"] else "turned at random"
    rows = [
        (
            "objects",
            "1,544 in 32 categories",
            f"{len(set(data.rows['object'])):,} in {len(set(data.targets))} categories",
        ),
        ("images of each", "120 to train and 40 to test", f"{views[0]} to train and {views[1]} to test"),
        ("scenes", "4, fixed", f"{scenes}, {world}"),
        ("rendering", "256 px, Unity", f"{training['size']} px, {training['engine']}"),
        ("corrupted images a set", "640", str(len(test.subset)) if test.when_corrupted is not None else "none"),
    ]
    paper = TrainSettings(optimiser="sgd", schedule="steps", batch_size=32, shift=0, flips=True, crop=0.875)
    rows += [(f"training of {name}", _recipe(paper), _recipe(own)) for name, own in study.recipes(0).items()]
    return Table([dict(zip(("", "the paper", "this study"), row, strict=True)) for row in rows])


def _recipe(own: TrainSettings) -> str:
    return (
        f"{own.model}{', pretrained' * own.pretrained}, {own.epochs} epochs, batches of {own.batch_size}, "
        f"{own.optimiser} at {own.learning_rate:g} with decay {own.decay:g}, schedule {own.schedule}, "
        f"crop {own.crop:g}, shift {own.shift:g}, {'flips' if own.flips else 'no flips'}"
    )
