import json
import shutil
from collections import Counter
from dataclasses import replace

import imagecorruptions
import numpy as np
import pytest
import torch
from helpers import write

import viewsphere as vs
from viewsphere.assets.catalog import Catalog
from viewsphere.benchmarks import corruptions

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
    subset = corruptions.balanced_subset(data, 30, seed=0)
    cells = Counter((labels["category"], labels["scene"]) for labels in map(data.labels, subset))
    assert len(cells) == 12 and set(cells.values()) == {2}
    assert subset.tolist() == corruptions.balanced_subset(data, 30, seed=0).tolist()
    assert subset.tolist() != corruptions.balanced_subset(data, 30, seed=1).tolist()


@pytest.mark.parametrize("name", corruptions.NAMES)
def test_corruptions_repeat_for_a_seed_and_key(tiny, name):
    image = tiny().image(0)
    repeats = {
        "defocus_blur",
        "zoom_blur",
        "brightness",
        "contrast",
        "pixelate",
        "jpeg_compression",
        "gaussian_blur",
        "saturate",
    }
    first, again, other = (
        np.stack([corruptions.corrupt_image(image, name, severity, 0, key) for severity in range(1, 6)])
        for key in "aab"
    )
    assert first.shape == (5, 32, 32, 3) and (first != image).any()
    assert (first == again).all() and (first == other).all() == (name in repeats)


def test_corrupted_scores_do_not_depend_on_the_workers(run, tiny, tmp_path):
    settings = vs.EvaluateSettings(corruptions=True, subset=3)
    one, two = (vs.evaluate(run, tiny(split="test"), tmp_path / str(n), settings, workers=n).scores for n in (1, 2))
    assert one == two
    assert np.shape(list(one[0].all.corrupted.by_corruption.values())) == (19, 5)


def test_corrupted_images_take_the_clean_preprocessing(run, tiny, tmp_path, monkeypatch):
    """With a corruption that does nothing, each score is the subset's clean one, even where images are resized."""
    sizes = []
    monkeypatch.setattr(imagecorruptions, "corrupt", lambda image, *_, **__: sizes.append(len(image)) or image)
    data = tiny(split="test", size=48)
    (score,) = vs.evaluate(run, data, tmp_path, vs.EvaluateSettings(corruptions=True, subset=12)).scores
    subset = corruptions.balanced_subset(data, 12, 0)
    clean = np.mean((predicted_names(run, data) == np.array(data.classes)[data.targets])[subset])
    assert score.all.corrupted.clean == clean
    assert {value for values in score.all.corrupted.by_corruption.values() for value in values} == {clean}
