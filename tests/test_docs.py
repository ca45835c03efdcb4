import re
import shlex

import pytest
import timm
from helpers import ROOT, arrow, blocks, box, save, write
from PIL import Image
from safetensors.torch import save_file

import viewsphere as vs
from viewsphere.cli import app
from viewsphere.support.files import cache_root

NETWORK = "test_resnet.r160_in1k"


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for page in ("training", "formats", "benchmarks", "viewpoints", "studies"):
        (code,) = blocks(f"docs/{page}.md", "python")
        exec(code, names)
    assert len(names["results"].scores) == 2 and names["table"].is_file()
    assert names["score"].all.count == 32 and names["image"].shape == (64, 64, 3)


@pytest.mark.parametrize("page", ["docs/studies.md", "docs/clusters.md"])
def test_the_study_files_load(tmp_path, page):
    (text,) = blocks(page, "toml")
    assert vs.Study.load(write(tmp_path / "study.toml", text)).render["engine"] == "raster"


def documented_commands():
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    text = "\n".join(page.read_text() for page in pages).replace("\\\n", "")
    return list(dict.fromkeys(re.findall(r"^ {4,}viewsphere (.*)$", text, re.MULTILINE)))


def test_the_documented_commands_parse():
    commands = documented_commands()
    assert len(commands) > 20
    for command in commands:
        app.parse_args(shlex.split(re.sub(r"[\[\]]", "", command), comments=True), exit_on_error=False)


def in_miniature(command):
    command = re.sub(r"\[.*\]|--(size|per-scene|per-object|synthetic-steps|engine) \S+", "", command)
    words = shlex.split(re.sub(r"resnet\d+\.a1_in1k|vit_small\S+", NETWORK, command), comments=True)
    smaller = {
        "render": "--size 32 --per-scene 1 --engine raster",
        "train": "--epochs 1",
        "evaluate": "--subset 2" * ("--corruptions" in words),
        "viewpoint train": "--size 32 --synthetic-steps 2",
    }
    return words + next((more.split() for start, more in smaller.items() if command.startswith(start)), [])


def test_the_documented_commands_run(tmp_path, monkeypatch, tiny):
    """All but those that need a download, Slurm or PASCAL3D+, which have their own tests."""
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "meshes/car/a.glb", arrow()), save(tmp_path / "meshes/chair/b.glb", [box((1, 2, 3))])
    write(tmp_path / "meshes/manifest.csv", "file,front\ncar/a.glb,+Z\nchair/b.glb,+Z\n")
    for name in ("photos/street/001.jpg", "scenes/street/a.jpg", "scenes/bedroom/b.jpg"):
        Image.fromarray(tiny().image(0)).resize((500, 375)).save(write(tmp_path / name, ""))
    for name in ("boxes.csv", "train.csv"):
        write(tmp_path / name, blocks("docs/viewpoints.md", "csv")[0])
    Image.new("RGB", (40, 40)).save(write(tmp_path / "other-test/car/a.png", ""))
    study = 'source = "assets"\nlevels = "full"\nood = "full"\ntrain.epochs = 1\nevaluate.corruptions = false\n'
    write(tmp_path / "study.toml", study + 'render = {size = 32, per_scene = 1, engine = "raster"}')
    save_file(
        timm.create_model(NETWORK).state_dict(), write(cache_root() / f"weights/timm/{NETWORK}/model.safetensors", "")
    )

    elsewhere = re.compile("fetch (objaverse|shapenet)|--slurm|examples/|^cancel|^doctor")
    commands = [command for command in documented_commands() if not elsewhere.search(command)]
    for command in sorted(commands, key=lambda command: command.startswith("status")):
        app(in_miniature(command), exit_on_error=False, result_action="return_value")
    assert all((tmp_path / name / "results.json").is_file() for name in ("scores", "study", "report", "pascal"))
