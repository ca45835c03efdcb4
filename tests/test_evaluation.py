import csv
import json
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import write

import viewsphere as vs
from viewsphere.assets.catalog import Catalog
from viewsphere.benchmarks import samples
from viewsphere.benchmarks.corruptions.names import COMMON
from viewsphere.benchmarks.intervals import interval
from viewsphere.benchmarks.subsets import balanced_subset

SMALL = {"size": 32, "per_scene": 2, "quality": "draft"}


def predicted_names(run, data):
    images = torch.from_numpy(np.stack([data.image(n) for n in range(len(data))])).permute(0, 3, 1, 2)
    return np.array(run.classes)[run.model().predict(images)]


@pytest.fixture
def relabelled(assets, tmp_path):
    """Renders a data set from changed copies of the assets' entries."""

    def render(change, **options):
        folder = shutil.copytree(assets, tmp_path / "assets")
        catalog = Catalog.load(folder)
        replace(catalog, assets=[new for asset in catalog.assets if (new := change(asset))]).save(folder)
        return vs.render_dataset(folder, tmp_path / "data", vs.RenderSettings(**SMALL | options))

    return render


def test_accuracy_by_image_and_by_class(run, relabelled, tmp_path):
    data = relabelled(lambda asset: asset.id != "car/000.glb" and asset, views="full", split="test")
    (score,) = vs.evaluate(run, data, tmp_path / "out").scores
    truth = np.array([data.labels(n)["category"] for n in range(len(data))])
    right = predicted_names(run, data) == truth
    by_class = {name: right[truth == name].mean() for name in ("boat", "car", "chair")}
    assert (score.all.count, score.all.accuracy, score.all.by_class) == (40, right.mean(), by_class)
    assert score.all.class_accuracy == pytest.approx(np.mean(list(by_class.values())))
    stored = json.loads((tmp_path / "out/results.json").read_text())
    assert stored["scores"][0]["all"]["accuracy"] == right.mean()
    assert str(tmp_path) not in json.dumps(stored)


def test_ood_comes_from_the_angles_not_the_name(run, tiny, tmp_path):
    data = tiny(views="full", split="test")
    misnamed = shutil.copytree(tiny(split="test").folder, tmp_path / "held-out")
    mixed, familiar = vs.evaluate(run, [data, misnamed], tmp_path / "out").scores
    inside = sum(s["azimuth"] >= 144 and 36 <= s["polar"] <= 144 for s in map(data.labels, range(48)))
    assert (mixed.id.count, mixed.ood.count) == (inside, 48 - inside)
    assert familiar.ood is None and familiar.id.count == 48


def test_training_samples_are_refused_at_any_size(run, tiny, tmp_path):
    with pytest.raises(vs.UserError, match="24 of the 24 samples"):
        vs.evaluate(run, [tiny(split="test"), tiny(size=40, per_scene=1, format="png")], tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_shared_camera_is_found_under_another_name_and_split(tiny, relabelled, tmp_path):
    run = vs.train(tiny(views="fixed", aim=0), tmp_path / "run", vs.TrainSettings(epochs=1))
    renamed = relabelled(lambda asset: replace(asset, id=f"copy of {asset.id}"), views="fixed", aim=0, split="test")
    with pytest.raises(vs.UserError, match="48 of the 48 samples"):
        vs.evaluate(run, renamed, tmp_path / "out")


def test_held_out_objects_that_were_trained_on_are_refused(run, tiny, tmp_path):
    with pytest.raises(vs.UserError, match=r"held-out objects, but .* has seen"):
        vs.evaluate(run, tiny(split="test", holdout=0.5), tmp_path)


def test_classes_are_matched_by_name(run, relabelled, tmp_path):
    names = {"car": "cars", "chair": "chair"}
    data = relabelled(
        lambda a: a.category in names and replace(a, category=names[a.category]), views="full", split="test"
    )
    with pytest.raises(vs.UserError, match=r"no class named cars \(perhaps car\)"):
        vs.evaluate(run, data, tmp_path / "out")
    aliases = write(tmp_path / "aliases.csv", "Dataset;Model\nCars;car\n")
    (score,) = vs.evaluate(run, data, tmp_path / "out", vs.EvaluateSettings(aliases=aliases)).scores
    assert score.all.accuracy == np.mean(predicted_names(run, data) == np.array(["car", "chair"])[data.targets])


def test_the_subset_is_balanced_by_category_and_scene(tiny):
    data = tiny(views="fixed", per_scene=4)
    subset = balanced_subset(data, 30, seed=0)
    cells = Counter((labels["category"], labels["scene"]) for labels in map(data.labels, subset))
    assert len(cells) == 12 and set(cells.values()) == {2}
    assert subset.tolist() == balanced_subset(data, 30, seed=0).tolist()
    assert subset.tolist() != balanced_subset(data, 30, seed=1).tolist()


def test_corrupted_scores_do_not_depend_on_the_workers(run, tiny, tmp_path):
    settings = vs.EvaluateSettings(corruptions=True, subset=3)
    one, two = (vs.evaluate(run, tiny(split="test"), tmp_path / str(n), settings, workers=n).scores for n in (1, 2))
    assert one == two
    assert np.shape(list(one[0].all.corrupted.by_corruption.values())) == (19, 5)


def test_corrupted_images_take_the_clean_preprocessing(run, tiny, tmp_path, monkeypatch):
    """With a corruption that does nothing, each score is the subset's clean one, even where images are resized."""
    monkeypatch.setattr(samples, "corrupt", lambda images, *_, **__: images)
    data = tiny(split="test", size=48)
    (score,) = vs.evaluate(run, data, tmp_path, vs.EvaluateSettings(corruptions=True, subset=12)).scores
    subset = balanced_subset(data, 12, 0)
    clean = np.mean((predicted_names(run, data) == np.array(data.classes)[data.targets])[subset])
    assert score.all.corrupted.clean == clean
    assert {value for values in score.all.corrupted.by_corruption.values() for value in values} == {clean}


def test_intervals_resample_objects_and_cover_the_truth():
    chance, objects = np.random.default_rng(0), np.repeat(np.arange(40), 50)
    limits = np.array(
        [interval(chance.random((1, 2000)) < chance.beta(0.7, 0.3, 40)[objects], objects) for _ in range(100)]
    )
    assert 88 <= np.sum((limits[:, 0] < 0.7) & (limits[:, 1] > 0.7)) <= 99
    assert np.diff(limits).mean() > 4 * 2 * 1.96 * np.sqrt(0.21 / 2000)  # Far wider than from resampling images.
    assert interval(np.ones((1, 5)), np.zeros(5)) is None
    assert interval(np.repeat([[0.4], [0.6]], 2000, axis=1), objects) == pytest.approx((0.4, 0.6))


def test_mirrored_views_and_distances(run, tiny, tmp_path):
    data = tiny(views="held-out", split="test")
    (score,) = vs.evaluate(run, data, tmp_path).scores
    mirrored = sum(s["azimuth"] <= 144 and 36 <= s["polar"] <= 144 for s in map(data.labels, range(48)))
    assert (score.mirrored.count, score.not_mirrored.count) == (mirrored, 48 - mirrored)
    assert sum(band["count"] for band in score.by_distance) == 48 and score.by_distance[-1]["up_to"] <= 90


def test_the_background_is_the_image_without_its_object(tiny, engine):
    data = tiny(split="test", passes="background", format="png", engine=engine, per_scene=1)
    for sample in range(len(data)):
        differs = (data.image(sample) != data.background(sample)).any(axis=2)
        assert differs[data.mask(sample) == 255].mean() > 0.9 if (data.mask(sample) == 255).any() else differs.any()
        assert not differs[data.mask(sample) == 0].any()


@pytest.mark.parametrize("backgrounds", ["category", "balanced"])
def test_the_control_shows_a_background_that_gives_the_class_away(tiny, tmp_path, backgrounds):
    options = {"backgrounds": backgrounds, "engine": "raster", "views": "fixed", "fixed_world": True}
    options |= {"per_scene": 30, "per_object": 16}
    run = vs.train(tiny(**options), tmp_path / "run", vs.TrainSettings(epochs=6, batch_size=16))
    (score,) = vs.evaluate(run, tiny(**options, split="test", passes="background"), tmp_path / "out").scores
    assert (score.background.accuracy > score.background.guessing + 0.2) == (backgrounds == "category")


def test_corruption_errors_against_a_baseline_that_sees_the_same_batches(run, tiny, tmp_path):
    seen = {"bright": [], "other": []}

    def watcher(name):
        def classify(images):
            seen[name].append(images.clone())
            return images.flatten(1).sum(dim=1) % 3

        return vs.Model(classify, run.classes, lambda images: images, name=name)

    settings = vs.EvaluateSettings(corruptions=True, subset=12, baseline=str(run.folder))
    results = vs.evaluate([watcher("bright"), watcher("other")], tiny(split="test"), tmp_path, settings)
    assert len(seen["bright"]) == 96 and all(map(torch.equal, *seen.values()))
    own, _, base = (score.all.corrupted for score in results.scores)
    ratios = [(5 - sum(own.by_corruption[name])) / (5 - sum(base.by_corruption[name])) for name in COMMON]
    assert [errors["mCE"] for errors in results.corruption_errors] == pytest.approx([np.mean(ratios)] * 2 + [1])
    for name, ratio in results.corruption_errors[0]["relative_CE"].items():
        added = [5 * c.clean - sum(c.by_corruption[name]) for c in (own, base)]
        assert ratio == (pytest.approx(added[0] / added[1]) if added[1] > 1e-9 else None)
    with (tmp_path / "tables/corruptions.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if (row["model"], row["part"]) == ("bright", "all")]
    assert [float(row["accuracy"]) for row in rows] == np.ravel(list(own.by_corruption.values())).tolist()
    assert str(run.folder) not in (tmp_path / "results.json").read_text()
