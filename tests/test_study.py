import json
import os
import shlex
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest
from helpers import box, cli, save, write

import viewsphere as vs
from viewsphere.study.stages import finish

STUDY = """
source = "meshes"
levels = ["fixed", "full"]
[render]
size = 32
quality = "draft"
per_scene = 1
[train]
epochs = 1
[evaluate]
subset = 2
"""
ODD_NAME = "<script>alert(1)<br>$x_$"


def stamps(folder):
    return {
        p: p.stat().st_mtime_ns
        for pattern in ("*.tar", "model.pt", "predictions/*", "*.glb")
        for p in folder.rglob(pattern)
    }


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for number in range(1, 4):
        save(folder / f"meshes/plank/{number}.glb", [box((1, 2, 3 + number))])
        save(folder / f"meshes/{ODD_NAME}/{number}.glb", [box((3, 3, 3 + number))])
    write(folder / "meshes/manifest.csv", "file,split\nplank/1.glb,test\n")
    result = cli("study", write(folder / "study.toml", STUDY), "--out", folder / "out")
    assert result.returncode == 0, result.stderr
    return folder, result.stdout


def test_a_study_prints_its_table_and_marks_the_model_with_no_ood(finished):
    folder, table = finished
    header, fixed, full = (line.split("  ") for line in table.splitlines()[:3])
    assert [cell.strip() for cell in header if cell][2:7] == ["train", "ID", "OOD", "ID corrupted", "OOD corrupted"]
    assert "*" not in "".join(fixed) and "*" in "".join(full) and "not a true OOD score" in table
    scores = json.loads((folder / "out/results.json").read_text())["scores"]
    assert len(scores) == 9
    for score in scores:
        assert (
            (score["known_objects"] is None)
            == score["dataset"].endswith("new-objects")
            != (score["new_objects"] is None)
        )


def test_the_results_stand_beside_the_papers_and_hold_no_path(finished):
    out = finished[0] / "out"
    page, stored = (out / "report.html").read_text(), json.loads((out / "results.json").read_text())
    assert " / 15.6" in page and " / 90.3*" in page and "Assumptions" in page
    assert [line["true_ood"] for line in stored["summary"]] == [True, False]
    assert {errors["baseline"] for errors in stored["corruption_errors"]} == {"full"}
    assert (
        all(path.read_bytes().startswith(b"%PDF") for path in out.glob("figures/*"))
        and len(list(out.glob("figures/*"))) == 7
    )
    for path in [out / "report.html", out / "results.json", *out.glob("tables/*"), *out.glob("data/*/CARD.md")]:
        assert str(finished[0]) not in path.read_text()


def test_the_cards_command_remakes_the_data_set(finished, tmp_path):
    made = finished[0] / "out/data/held-out-test"
    card = (made / "CARD.md").read_text()
    (command,) = [shlex.split(line)[1:] for line in card.splitlines() if line.startswith("    viewsphere")]
    places = {"ASSETS": finished[0] / "out/assets", "DATASET": tmp_path}
    assert cli(*(places.get(word, word) for word in command)).returncode == 0
    assert vs.Dataset(tmp_path).description["shards"] == vs.Dataset(made).description["shards"]
    assert "| scene | CC0" in card and "<script>" not in card


def test_a_study_that_gains_a_level_model_and_seed_runs_only_those(finished, tmp_path):
    folder = shutil.copytree(finished[0], tmp_path / "moved")
    before = stamps(folder / "out")
    wider = STUDY.replace(
        '"full"]', '"full", "azimuth=0:90"]\nseeds = [0, 1]\nmodels = ["resnet18", "shufflenet_v2_x0_5"]'
    )
    results = vs.run_study(
        write(folder / "study.toml", wider.replace("subset = 2", "corruptions = false")), folder / "out"
    )
    assert before.items() < stamps(folder / "out").items()
    assert len(list(folder.glob("out/runs/*"))) == 12 and len(results.table.rows) == 6
    assert "the 2 seeds" in results.table.notes[0] and results.table.rows[2]["OOD"].endswith("+")


@pytest.mark.parametrize("page", ["report", "data/full-train", "assets"])
def test_pages_show_in_a_browser_with_names_as_text(finished, tmp_path, page):
    out = finished[0] / "out"
    path = out / "report.html" if page == "report" else vs.show_page(out / page, tmp_path)
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-background-networking",
        "--disable-component-update",
        "--no-first-run",
    ]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    dom = subprocess.run([browser, *flags, path.as_uri()], capture_output=True, text=True, timeout=120).stdout
    tags, text, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda *tag: tags.append(tag), text.append
    parser.feed(dom)
    sources = [dict(attributes)["src"] for name, attributes in tags if name == "img"]
    assert ODD_NAME in text and "script" not in dict(tags)
    assert len(sources) >= 6 and all(source.startswith("data:image/") for source in sources)
    assert sum(source.startswith("data:image/png") for source in sources) == {"report": 7, "assets": 0}.get(page, 1)


def test_no_stage_on_slurm_reports_on_data_of_other_settings(finished):
    out = finished[0] / "out"
    changed = vs.Study.load(write(finished[0] / "changed.toml", STUDY.replace("size = 32", "size = 40")))
    for stage in (lambda: vs.submit_study(changed, out, dry_run=True), lambda: finish(changed, out, "cpu")):
        with pytest.raises(vs.UserError, match="size was 32 and is now 40"):
            stage()
    assert vs.read_status(out)[-1].state == "failed"


def test_the_default_study_is_the_papers_design():
    study = vs.Study(source="meshes")
    assert list(study.levels) == ["fixed", "extra-restricted", "restricted", "full"] and study.ood == "held-out"
    assert [study.render_settings("full", split).per_scene for split in ("train", "test")] == [30, 10]
    assert list(study.recipes(0)) == ["resnet18"] and study.evaluate_settings().corruptions


@pytest.mark.parametrize(
    "path",
    [*Path(__file__).parents[1].glob("examples/*.toml"), Path(vs.__file__).parent / "study/demo.toml"],
    ids=lambda p: p.name,
)
def test_shipped_study_files_load(path):
    assert vs.Study.load(path).levels


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_study_file_reads_the_same_from_a_windows_editor(tmp_path, encoding):
    text = STUDY.replace('"meshes"', "'my\\möbel'").replace("per_scene", "Per-Scene").replace("[train]", "[Train]")
    (tmp_path / "study.toml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    study = vs.Study.load(tmp_path / "study.toml")
    assert study.source == tmp_path / "my/möbel"
    assert (study.render_settings("full", "test").per_scene, study.recipes(0)["resnet18"].epochs) == (1, 1)


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("epochs", "epocs", "Did you mean 'epochs'"),
        ("size = 32", "size = 8", "size: .* 32"),
        ('"full"', '"ful"', "Did you mean 'full'"),
        ("epochs = 1", "seed = 1", "seeds"),
        ("epochs = 1", 'model = "resnet81"', "Did you mean 'resnet18'"),
        ("[train]", "[test_set]\nholdout = 0.1\n[train]", r"under \[render\]"),
        ("epochs = 1", 'model = "maxvit_t"', "cannot take images of 32 px"),
        ("size = 32", "aim = 0", "its test set would be its training set"),
        ('"meshes"', "meshes", "not valid TOML.*line 2"),
    ],
)
def test_a_slip_in_a_study_file_stops_it_before_any_work(tmp_path, old, new, message):
    with pytest.raises(vs.UserError, match=message):
        vs.run_study(write(tmp_path / "study.toml", STUDY.replace(old, new)), tmp_path / "out")
    assert not (tmp_path / "out").exists()
