import subprocess
import sys

import pytest
from helpers import cli, write

import viewsphere as vs


def test_the_commands_chain_from_meshes_to_a_report(tmp_path):
    small = ["--views", "fixed", "--size", "32", "--per-scene", "1", "--quality", "draft"]
    for command in (
        ["prepare", "builtin", "--out", "assets", "--categories", "car,boat", "--limit", "1"],
        ["render", "assets", "--out", "train", *small],
        ["render", "assets", "--out", "test", "--split", "test", *small],
        ["verify", "train"],
        ["show", "train"],
        ["train", "train", "--out", "run", "--epochs", "1"],
        ["evaluate", "run", "test", "--out", "scores"],
    ):
        result = cli(*command, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines()[1].split()[:3] == ["run", "test", "8"]
    assert all((tmp_path / name).is_file() for name in ("train/show.html", "scores/results.json", "scores/report.html"))


@pytest.mark.parametrize(
    "command, message",
    [
        ("prepare nowhere --out x", "nowhere does not exist"),
        ("render . --out x --views full", "viewsphere prepare"),
        ("render . --out x --views ful", "Did you mean 'full'"),
        ("render . --out x --views full --size 5", "size"),
        ("render . --out x", "--views"),
        ("verify .", "has no dataset.json"),
        ("study missing.toml --out x", "missing.toml"),
    ],
)
def test_a_mistake_gives_one_message_and_no_traceback(tmp_path, command, message):
    result = cli(*command.split(), cwd=tmp_path)
    assert result.returncode != 0 and message in result.stderr and "Traceback" not in result.stderr
    assert not (tmp_path / "x").exists()


@pytest.mark.parametrize(
    "module, command, extra", [("torch", "train x --out y", "train"), ("trimesh", "prepare builtin --out y", "render")]
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, module, command, extra):
    monkeypatch.setenv(
        "PYTHONPATH", str(write(tmp_path / "sitecustomize.py", f"import sys; sys.modules[{module!r}] = None").parent)
    )
    result = cli(*command.split(), cwd=tmp_path)
    assert f"pip install 'viewsphere[{extra}]'" in result.stderr and "Traceback" not in result.stderr


def test_the_command_line_starts_without_the_heavy_libraries():
    script = "import sys, viewsphere.cli; print({'torch', 'bpy', 'cv2', 'matplotlib', 'numpy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.strip() == "set()"


def test_a_wrong_argument_in_python_is_named():
    with pytest.raises(vs.UserError, match="train's settings must be TrainSettings, and not EvaluateSettings"):
        vs.train("data", "run", vs.EvaluateSettings())
    with pytest.raises(vs.UserError, match="evaluate's out must be a path"):
        vs.evaluate("run", "data", vs.EvaluateSettings())
    assert vs.Study(source="meshes", train=vs.TrainSettings(epochs=2)).recipes(0)["resnet18"].epochs == 2
