import re
import shlex
import textwrap
from pathlib import Path

import pytest
from helpers import write

import viewsphere as vs
from viewsphere.cli import app

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return [
        textwrap.dedent(block)
        for block in re.findall(rf"```{language}\n(.*?) *```", (ROOT / page).read_text(), re.DOTALL)
    ]


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for page in ("training", "formats", "benchmarks", "viewpoints"):
        (code,) = blocks(f"docs/{page}.md", "python")
        exec(code, names)
    assert len(names["results"].scores) == 2 and names["table"].is_file()
    assert names["score"].all.count == 32 and names["image"].shape == (64, 64, 3)


@pytest.mark.parametrize("page", ["docs/studies.md", "docs/clusters.md"])
def test_the_study_files_load(tmp_path, page):
    (text,) = blocks(page, "toml")
    assert vs.Study.load(write(tmp_path / "study.toml", text)).render["engine"] == "raster"


def test_the_documented_commands_parse():
    text = "\n".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]).replace("\\\n", "")
    commands = re.findall(r"^ {4,}viewsphere (.*)$", text, re.MULTILINE)
    assert len(commands) > 20
    for command in commands:
        app.parse_args(shlex.split(re.sub(r"[\[\]]", "", command), comments=True), exit_on_error=False)
