import csv
import gzip
import hashlib
import io
import json
import time
import zipfile

import pytest
import safetensors.torch
import timm
import torch
import trimesh
from helpers import box, cli, write
from hub import Hub

import viewsphere as vs
from viewsphere.assets.downloads.objaverse_selection import DIVERSITY, Choice

UIDS = [hashlib.md5(bytes([number])).hexdigest() for number in range(13)]
CHAIRS, CARS, BOTH = UIDS[:6], UIDS[6:12], UIDS[12]
REMOTE = {uid: f"glbs/000-00{number % 2}/{uid}.glb" for number, uid in enumerate(UIDS)}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = Hub()
    tables = {"object-paths": REMOTE, "lvis-annotations": {"chair": [*CHAIRS, BOTH], "car_(automobile)": [*CARS, BOTH]}}
    for number, uid in enumerate(UIDS):
        server.files[REMOTE[uid]] = trimesh.Scene([box((1, 2, 3 + number))]).export(file_type="glb")
        tables.setdefault(f"metadata/000-00{number % 2}", {})[uid] = {
            "name": "=1+1",
            "license": "by-nc" if number % 3 == 0 else "by",
            "user": {"displayName": f"maker {number}"},
            "archives": {"glb": {"size": number * 10**6, "faceCount": None if number == 1 else 12}},
        }
    server.files |= {f"{name}.json.gz": gzip.compress(json.dumps(table).encode()) for name, table in tables.items()}
    settings = {
        "HF_ENDPOINT": server.url,
        "HF_HUB_DOWNLOAD_TIMEOUT": "1",
        "HF_HUB_DISABLE_XET": "1",
        "NO_PROXY": "127.0.0.1",
    }
    settings |= {"HOME": tmp_path / "home", "HF_HOME": tmp_path / "hf", "VIEWSPHERE_CACHE": tmp_path / "cache"}
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))
    for name in ("HF_TOKEN", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    yield server
    server.shutdown()
    server.server_close()


def fetch(*options, out="objaverse"):
    result = cli("fetch", "objaverse", "--out", out, *options)
    assert result.returncode == 0, result.stderr
    return result.stderr


def held(folder):
    return {path.stem for path in folder.rglob("*.glb")}


def test_a_failure_costs_one_object_and_a_rerun_gets_only_that(hub, tmp_path):
    hub.faults = {REMOTE[uid]: [fault] for uid, fault in zip(CHAIRS, (429, "stall", "cut", 503), strict=False)}
    absent = hub.files.pop(REMOTE[CHAIRS[4]])
    start = time.monotonic()
    assert "1 failed" in fetch("--categories", "chair")
    assert time.monotonic() - start < 19, "the stalled transfer was waited out"
    assert held(tmp_path / "objaverse") == {*CHAIRS, BOTH} - {CHAIRS[4]}
    assert all(path.read_bytes() == hub.files[REMOTE[path.stem]] for path in tmp_path.rglob("*.glb"))
    assert list(json.loads((tmp_path / "objaverse/selection.json").read_text())["failed"]) == [CHAIRS[4]]

    hub.files[REMOTE[CHAIRS[4]]], hub.sent = absent, []
    fetch("--categories", "chair")
    assert hub.sent == [REMOTE[CHAIRS[4]]] and len(held(tmp_path / "objaverse")) == 7


def test_the_selection_is_seeded_and_grows_without_losing_corrections(hub, tmp_path):
    both = ["--categories", "Chair,car (automobile)", "--per-category"]
    for out, seed in (("a", 0), ("b", 0), ("c", 1)):
        fetch(*both, 2, "--seed", seed, out=out)
    first = held(tmp_path / "a")
    assert len(first) == 4 and first == held(tmp_path / "b") != held(tmp_path / "c")

    manifest = tmp_path / "a/manifest.csv"
    manifest.write_text(manifest.read_text("utf-8").replace(",chair,,,", ",chair,+Z,-X,"), "utf-8")
    fetch(*both, 9, out="a")
    assert held(tmp_path / "a") == {*CHAIRS, *CARS}, "an object under two categories has no true label"
    assert {row["title"] for row in csv.DictReader(manifest.read_text("utf-8-sig").splitlines())} == {"'=1+1"}
    assets = vs.prepare(tmp_path / "a", tmp_path / "assets").assets
    assert {a.id[-36:-4] for a in assets if a.front_known} == first & set(CHAIRS)
    assert {(a.category, a.author, a.licence) for a in assets if CARS[0] in a.id} == {
        ("car_(automobile)", "maker 6", "CC BY-NC 4.0")
    }
    assert "Choose another --out" in cli("fetch", "objaverse", "--out", "a", *both, 1).stderr


def test_filters_on_licence_and_size(hub, tmp_path):
    fetch("--categories", "chair", "--licences", "by,cc0", "--max-megabytes", 4.5, "--max-triangles", 100)
    assert held(tmp_path / "objaverse") == {CHAIRS[2], CHAIRS[4]}


def test_what_the_objaverse_package_cached_is_reused_unless_cut_off(hub, tmp_path):
    cached = {name: hub.files[name] for name in ("object-paths.json.gz", REMOTE[UIDS[0]])}
    cached |= {name: hub.files[name][:40] for name in ("metadata/000-000.json.gz", REMOTE[UIDS[2]])}
    for name, data in cached.items():
        write(tmp_path / "home/.objaverse/hf-objaverse-v1" / name, "").write_bytes(data)
    fetch("--uids", write(tmp_path / "uids.txt", f"{UIDS[0].upper()}\r\n\r\n{UIDS[2]}.glb\r\n"), "--cache", "elsewhere")
    assert sorted(hub.sent) == [REMOTE[UIDS[2]], "metadata/000-000.json.gz"]
    assert held(tmp_path / "objaverse") == {UIDS[0], UIDS[2]} and held(tmp_path / "elsewhere") == {UIDS[2]}


@pytest.mark.parametrize("typed, meant", [("chiar", "'chair'"), ("car", "'car_(automobile)'")])
def test_a_misspelt_category_suggests_the_nearest(hub, typed, meant):
    result = cli("fetch", "objaverse", "--categories", typed)
    assert result.returncode == 1 and meant in result.stderr and "Traceback" not in result.stderr


def test_the_preset_and_a_long_list_of_uids():
    assert len(set(DIVERSITY)) == 32
    files = [Choice(hashlib.md5(b"%d" % n).hexdigest(), "../objects", *[""] * 5).file for n in range(50_000)]
    folders = [file.rpartition("/")[0] for file in files]
    assert max(map(folders.count, set(folders))) < 3500 and not any(".." in folder for folder in folders)


def test_shapenet_needs_the_users_token(hub, tmp_path, monkeypatch):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("03001627/abc/models/model_normalized.obj", trimesh.creation.box().export(file_type="obj"))
    hub.files["03001627.zip"], hub.token = data.getvalue(), "hf_made_up"
    refused = cli("fetch", "shapenet", "--categories", "chair")
    assert refused.returncode == 1 and "HF_TOKEN" in refused.stderr and "Traceback" not in refused.stderr
    monkeypatch.setenv("HF_TOKEN", hub.token)
    assert cli("fetch", "shapenet", "--categories", "chair").returncode == 0
    assert [(a.id, a.category) for a in vs.prepare("shapenet", "assets").assets] == [("03001627/abc", "chair")]


def test_a_fetched_study_runs_with_no_network(hub, tmp_path):
    weights = timm.create_model("test_resnet").state_dict()
    hub.files["model.safetensors"] = safetensors.torch.save(weights)
    study = write(
        tmp_path / "study.toml",
        """source = "meshes"
        levels = ["fixed"]
        objaverse = {categories = ["chair", "car_(automobile)"], per_category = 1}
        render = {size = 32, per_scene = 1, quality = "draft"}
        train = {model = "test_resnet", pretrained = true, epochs = 1, learning_rate = 1e-9}
        evaluate = {corruptions = false}""",
    )
    with pytest.raises(vs.UserError, match="viewsphere fetch"):
        vs.run_study(study, "out")
    assert cli("fetch", study).returncode == 0
    hub.files.clear()
    vs.run_study(study, "out")
    trained = torch.load(next(tmp_path.glob("out/runs/*/model.pt")), weights_only=True)
    assert torch.allclose(trained["layer1.0.conv1.weight"], weights["layer1.0.conv1.weight"], atol=1e-6)
