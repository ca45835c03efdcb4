import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import webdataset
from helpers import arrow, box, cli, members, save, write

import viewsphere as vs
from viewsphere.render import plan
from viewsphere.support.claims import claiming

SMALL = {"views": "restricted", "size": 32, "per_scene": 2, "quality": "draft"}


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(plan, "_LEAST_SAMPLES", 16)


def stamps(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("*.tar")}


def test_one_and_two_workers_give_the_same_bytes(assets, tmp_path, engine):
    settings = vs.RenderSettings(views="full", size=48, per_scene=5, engine=engine)
    one, two = (vs.render_dataset(assets, tmp_path / str(n), settings, workers=n) for n in (1, 2))
    assert len(one) == 120
    assert members(one.folder) == members(two.folder)
    assert one.description == two.description


def test_webdataset_reads_the_shards(tiny):
    data = tiny()
    urls = [str(path) for path in sorted(data.folder.glob("shard-*.tar"))]
    samples = list(webdataset.WebDataset(urls, shardshuffle=False).decode("rgb8"))
    assert len(samples) == len(data) == 48
    for number, sample in enumerate(samples):
        assert {name for name in sample if not name.startswith("__")} == {"jpg", "mask.png", "cls", "json"}
        assert sample["__key__"] == data.key(number)
        assert data.classes[sample["cls"]] == sample["json"]["category"] == data.classes[data.targets[number]]
        assert (sample["jpg"] == data.image(number)).all() and (sample["mask.png"][..., 0] == data.mask(number)).all()
    assert len({json.dumps({key: type(value).__name__ for key, value in s["json"].items()}) for s in samples}) == 1


def test_higher_quality_is_nearer_the_reference(assets, tmp_path):
    options = {"views": "full", "size": 64, "per_scene": 1, "scenes": "forest", "format": "png"}
    draft, standard, reference = (
        vs.render_dataset(assets, tmp_path / quality, vs.RenderSettings(quality=quality, **options))
        for quality in ("draft", "standard", "reference")
    )

    def psnr(data):
        errors = [(data.image(n) - reference.image(n).astype(float))[reference.mask(n) >= 128] for n in range(6)]
        return np.median([10 * np.log10(255**2 / np.mean(error**2)) for error in errors])

    assert psnr(standard) > max(psnr(draft) + 1.5, 28)


def test_a_moved_data_set_is_continued_and_only_bad_shards_are_remade(assets, tmp_path, small_shards):
    vs.render_dataset(assets, tmp_path / "first", vs.RenderSettings(**SMALL))
    whole = members(tmp_path / "first")
    folder = (tmp_path / "first").rename(tmp_path / "moved")
    moved_assets = shutil.copytree(assets, tmp_path / "assets")
    assert vs.verify(folder) == []

    damaged = bytearray((folder / "shard-000001.tar").read_bytes())
    damaged[900] ^= 1
    (folder / "shard-000001.tar").write_bytes(damaged)
    (folder / "shard-000002.tar").unlink()
    assert vs.verify(folder) == ["shard-000001.tar is damaged", "shard-000002.tar is missing"]
    assert cli("verify", folder).returncode == 1
    with pytest.raises(vs.UserError, match="shard-000002"):
        vs.Dataset(folder)

    before = stamps(folder)
    vs.render_dataset(moved_assets, folder, vs.RenderSettings(**SMALL), workers=1)
    assert members(folder) == whole and vs.verify(folder) == []
    assert stamps(folder)["shard-000000.tar"] == before["shard-000000.tar"]


def test_other_settings_or_a_corrected_front_are_refused_by_name(tmp_path):
    save(tmp_path / "in/thing/arrow.glb", arrow())
    vs.prepare(tmp_path / "in", tmp_path / "assets")
    vs.render_dataset(tmp_path / "assets", tmp_path / "data", vs.RenderSettings(**SMALL))
    before = members(tmp_path / "data")
    with pytest.raises(vs.UserError, match="size was 32 and is now 40"):
        vs.render_dataset(tmp_path / "assets", tmp_path / "data", vs.RenderSettings(**SMALL | {"size": 40}))
    write(tmp_path / "in/manifest.csv", "file,front\nthing/arrow.glb,-X\n")
    vs.prepare(tmp_path / "in", tmp_path / "assets")
    with pytest.raises(vs.UserError, match=r"arrow.glb front was '\+Z' and is now '-X'"):
        vs.render_dataset(tmp_path / "assets", tmp_path / "data", vs.RenderSettings(**SMALL))
    assert members(tmp_path / "data") == before


def test_two_processes_never_write_one_output(assets, tmp_path):
    with claiming(tmp_path, "dataset.json"):
        result = cli("render", assets, "--out", tmp_path, "--views", "full")
    assert result.returncode == 1 and "Another process" in result.stderr


def test_a_folder_of_other_files_is_left_alone(assets, tmp_path):
    write(tmp_path / "attribution.csv", "mine")
    with pytest.raises(vs.UserError, match="holds other files"):
        vs.render_dataset(assets, tmp_path, vs.RenderSettings(**SMALL))
    assert [path.name for path in tmp_path.iterdir()] == ["attribution.csv"]


def test_a_blank_view_is_drawn_again_and_never_labelled(tmp_path, engine):
    save(tmp_path / "in/flat/sheet.glb", [box((1, 1e-5, 1))])
    save(tmp_path / "in/solid/cube.glb", [box()])
    vs.prepare(tmp_path / "in", tmp_path / "assets")
    options = SMALL | {"aim": 0, "per_scene": 5, "engine": engine}

    settings = vs.RenderSettings(**options | {"views": "polar=86:94"})
    data = vs.render_dataset(tmp_path / "assets", tmp_path / "near", settings)
    planned = plan.Plan(tmp_path / "assets", settings)
    first_tries = {planned.shot(asset, n).camera.polar for asset in planned.objects for n in range(20)}
    assert len(data) == 40 and set(data.rows["polar"]) - first_tries
    assert all(data.mask(n).max() >= 128 and 86 <= data.labels(n)["polar"] <= 94 for n in range(40))

    data = vs.render_dataset(
        tmp_path / "assets", tmp_path / "edge", vs.RenderSettings(**options | {"views": "polar=90"})
    )
    assert "blank" in data.description["failed"]["flat/sheet.glb"]
    assert {data.labels(n)["object"] for n in range(len(data))} == {"solid/cube.glb"}


def test_asking_for_a_gpu_where_there_is_none_is_an_error(assets, tmp_path, engine, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(vs.UserError, match="no GPU"):
        vs.render_dataset(assets, tmp_path, vs.RenderSettings(**SMALL, engine=engine), device="gpu")


def test_a_script_that_imported_bpy_can_still_use_workers(tmp_path):
    script = """import bpy, os, viewsphere as vs
vs.prepare("builtin", "a", vs.PrepareSettings(limit=1, categories="car,boat"))
data = vs.render_dataset("a", "d", vs.RenderSettings(views="full", size=32, per_scene=1), workers=2)
print("samples", len(data), flush=True)
os._exit(0)"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout.splitlines()[-1:] == ["samples 8"], result.stderr
