import json

import numpy as np
import pytest
import timm
import torch
import torchvision
from helpers import cli, write
from PIL import Image
from safetensors.torch import save_file

import viewsphere as vs
from viewsphere.benchmarks.class_maps import _imagenet_names
from viewsphere.benchmarks.models import open_model
from viewsphere.support.files import cache_root
from viewsphere.training.networks import torchvision_file

COLOURS = {"red": (220, 30, 30), "green": (30, 220, 30), "=blue": (30, 30, 220)}


class ByColour(torch.nn.Module):
    def forward(self, images):
        return images.mean(dim=(2, 3))


@pytest.fixture
def folder(tmp_path):
    for name, colour in COLOURS.items():
        (tmp_path / "photos" / name.title()).mkdir(parents=True)
        for number, size in enumerate([(40, 40), (90, 50), (90, 50), (33, 70)]):
            Image.new("RGB", size, colour).save(tmp_path / "photos" / name.title() / f"{number}.JPG")
    write(tmp_path / "photos/.DS_Store", "")
    return tmp_path / "photos"


def test_a_function_on_a_plain_folder(folder, tmp_path):
    model = vs.Model(lambda images: images.mean(dim=(2, 3)).numpy(), list(COLOURS))
    results = vs.evaluate(model, folder, tmp_path / "out", vs.EvaluateSettings(corruptions=True, subset=6))
    (score,) = results.scores
    assert (score.all.count, score.all.accuracy, score.id, results.warnings) == (12, 1, None, [])
    assert score.all.corrupted.by_corruption["contrast"] == [1] * 5
    assert "'=blue" in (tmp_path / "out/tables/classes.csv").read_text()


def test_a_model_near_chance_gets_a_warning(folder, tmp_path):
    results = vs.evaluate(vs.Model(ByColour(), list(COLOURS)[::-1]), folder, tmp_path / "out")
    assert "near chance" in str(results) and "near chance" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize("form", ["fixed", "dynamic", "script"])
def test_an_exported_model(folder, tmp_path, form):
    path, example = tmp_path / ("model.pt" if form == "script" else "model.pt2"), (torch.zeros(5, 3, 16, 16),)
    if form == "script":
        torch.jit.save(torch.jit.trace(ByColour(), example), path)
    else:
        shapes = ({0: torch.export.Dim("batch")},) if form == "dynamic" else None
        torch.export.save(torch.export.export(ByColour(), example, dynamic_shapes=shapes), path)
    classes = write(tmp_path / "classes.txt", "Red\r\ngreen\r\n=blue\r\n\r\n")
    if form == "fixed":
        options = ["--out", tmp_path / "out", "--model.classes", classes]
        assert "--model.input-size" in cli("evaluate", path, folder, *options).stderr
        assert cli("evaluate", path, folder, *options, "--model.input-size", 16).returncode == 0
    else:
        vs.evaluate(path, folder, tmp_path / "out", export=vs.ExportSettings(classes=classes, input_size=16))
    assert json.loads((tmp_path / "out/results.json").read_text())["scores"][0]["all"]["accuracy"] == 1


def test_what_is_no_model_is_named(folder, tmp_path):
    torch.save({"weight": torch.zeros(1)}, tmp_path / "weights.pt")
    mistakes = {tmp_path / "weights.pt": "state dict", "resnet18": "timm:NAME", "timm:resnet81": "Did you mean"}
    mistakes[vs.Model(ByColour(), [*COLOURS, "grey"])] = r"shape \(12, 3\), but it has 4"
    for model, message in mistakes.items():
        with pytest.raises(vs.UserError, match=message):
            vs.evaluate(model, folder, tmp_path / "out")


def test_imagenets_classes_are_summed_into_ours(tiny, tmp_path):
    def imagenet(images):
        chances = torch.zeros(len(images), 1000)
        # A goldfish, which is none of ours; a canoe; and two kinds of car that together outweigh it.
        chances[:, [1, 472, 817, 751]] = torch.tensor([0.5, 0.2, 0.15, 0.15])
        return chances.log()

    (score,) = vs.evaluate(imagenet, tiny(split="test"), tmp_path / "a").scores
    assert score.all.by_class == {"boat": 0, "car": 1, "chair": 0}
    table = write(tmp_path / "map.csv", "dataset,model\ncar,Sports Car\nboat,n02951358\nboat,814\nchair,none\n")
    (score,) = vs.evaluate(imagenet, tiny(split="test"), tmp_path / "b", vs.EvaluateSettings(aliases=table)).scores
    assert score.all.by_class == {"boat": 1, "car": 0}
    write(table, "dataset,model\nboat,sports car\n")
    with pytest.raises(vs.UserError, match="share some"):
        vs.evaluate(imagenet, tiny(split="test"), tmp_path / "c", vs.EvaluateSettings(aliases=table))


def test_no_two_of_our_categories_share_an_imagenet_class():
    groups = {tuple(numbers) for numbers in _imagenet_names().values() if len(numbers) > 1}
    assert sum(map(len, groups)) == len(set().union(*groups))


@pytest.mark.parametrize("library", ["timm", "torchvision"])
def test_a_librarys_model_takes_its_own_preprocessing(tiny, library):
    picture = Image.fromarray(tiny().image(0)).resize((300, 260), Image.Resampling.BICUBIC)
    if library == "timm":
        network = timm.create_model(name := "test_resnet.r160_in1k")
        (stored := cache_root() / "weights/timm" / name / "model.safetensors").parent.mkdir(parents=True, exist_ok=True)
        save_file(network.state_dict(), stored)
        preprocess = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    else:
        network = torchvision.models.get_model(name := "squeezenet1_1")
        weights = torchvision.models.get_model_weights(name).DEFAULT
        torchvision_file(weights).parent.mkdir(parents=True, exist_ok=True)
        torch.save(network.state_dict(), torchvision_file(weights))
        preprocess = weights.transforms()
    model = open_model(f"{library}:{name}")
    ours = model.preprocess(torch.tensor(np.array(picture)).permute(2, 0, 1)[None])
    assert (ours - preprocess(picture)).abs().mean() < 0.01
    assert torch.equal(model.function.eval()(ours), network.eval()(ours))


def test_large_photos_are_shrunk_and_a_small_class_does_not_shrink_the_subset(folder, tmp_path):
    Image.new("RGB", (1500, 900)).save(write(folder / "black/large.jpg", ""))
    shapes = set()
    model = vs.Model(
        lambda x: {"logits": torch.zeros(len(x), 4)}, [*COLOURS, "black"], lambda x: shapes.add(x.shape[2:]) or x
    )
    settings = vs.EvaluateSettings(corruptions=True, subset=12, photo_size=60)
    assert vs.evaluate(model, folder, tmp_path / "out", settings).scores[0].all.corrupted.count == 10
    assert max(shapes) == (70, 33) and (60, 100) in shapes
