import numpy as np
import pytest
import trimesh
from helpers import RED, arrow, box, cli, prepared_mesh, save, write

import viewsphere as vs
from viewsphere.assets.builtin import MAKERS
from viewsphere.assets.discovery import find_sources


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("objects/*/*.glb")}


def test_every_format_and_orientation_gives_the_same_asset(tmp_path):
    mesh = trimesh.util.concatenate([trimesh.Trimesh(part.vertices, part.faces) for part in arrow()])
    z_up = mesh.copy().apply_transform([[0, 0, 900, 5e3], [900, 0, 0, 0], [0, 900, 0, -70], [0, 0, 0, 1]])
    (tmp_path / "in/c").mkdir(parents=True)
    save(tmp_path / "in/a/plain.glb", arrow())
    for name, content in (
        trimesh.Scene([*arrow()[:1], *(box(p.extents, p.bounds.mean(0), RED) for p in arrow()[1:])])
        .export(file_type="gltf")
        .items()
    ):
        (tmp_path / "in/c" / name).write_bytes(content)
    write(tmp_path / "in/b/turned.obj", z_up.export(file_type="obj"))
    write(tmp_path / "in/manifest.csv", "file,up,front,author,licence,notes\nb/turned.obj,+Z,+X,A. Maker,CC0,x\n")
    plain, turned, split = vs.prepare(tmp_path / "in", tmp_path / "assets").assets

    assert plain.geometry == turned.geometry == split.geometry
    assert (turned.category, turned.front_known, turned.author, turned.licence) == ("b", True, "A. Maker", "CC0")
    assert not plain.front_known
    meshes = [prepared_mesh(tmp_path / "assets", asset) for asset in (plain, turned, split)]
    for other in meshes:
        assert np.linalg.norm(other.vertices, axis=1).max() == pytest.approx(0.4, abs=1e-5)
        assert other.bounds.sum(axis=0) == pytest.approx(0, abs=1e-5)
        assert other.centroid == pytest.approx(meshes[0].centroid, abs=1e-3)


def test_adding_or_correcting_one_mesh_prepares_one(tmp_path):
    for number in (1, 2):
        save(tmp_path / f"in/box/{number}.glb", [box((1, 2, 2 + number))])
    vs.prepare(tmp_path / "in", tmp_path / "assets")
    before = stamps(tmp_path / "assets")
    save(tmp_path / "in/box/3.glb", [box((1, 2, 9))])
    write(tmp_path / "in/manifest.csv", "file,front,author\nbox/1.glb,+X,\nbox/2.glb,,A. Maker\n")
    catalog = vs.prepare((tmp_path / "in").rename(tmp_path / "moved"), tmp_path / "assets")
    after = stamps(tmp_path / "assets")
    assert before.items() < after.items() and len(after) == len(before) + 2
    assert [(asset.front, asset.author) for asset in catalog.assets] == [("+X", ""), ("+Z", "A. Maker"), ("+Z", "")]


def test_built_in_objects_vary_and_have_fronts(tmp_path):
    assets = vs.prepare("builtin", tmp_path, vs.PrepareSettings(limit=3)).assets
    assert len(MAKERS) >= 8 and {"car", "chair", "aeroplane", "boat"} <= {asset.category for asset in assets}
    assert len({asset.geometry for asset in assets}) == 3 * len(MAKERS)
    assert all(asset.front_known for asset in assets)


@pytest.fixture
def folder(tmp_path):
    for name in ("Chair/One.glb", "Chair/deep/zwei ü.OBJ", "car/c.glb", "car/notes.txt", "car/._c.glb"):
        write(tmp_path / name, "")
    return tmp_path


def described(folder, **settings):
    return [
        (s.id, s.category, s.up, s.front, s.author, s.problem)
        for s in find_sources(folder, vs.PrepareSettings(**settings))
    ]


CLEAN = "file,category,up,front,author\nChair/One.glb,seat,+Z,-Y,Zoë\nChair/deep/zwei ü.OBJ,,,+X,\n"


@pytest.mark.parametrize(
    "text, encoding",
    [
        (CLEAN.replace(",", ";").replace("\n", "\r\n"), "cp1252"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        ("My meshes,,,,\n,,,,\n" + CLEAN + "\n,,,,\n", "utf-8-sig"),
        ("sep=;\n" + CLEAN.replace(",", " ; ").replace("/", "\\"), "utf-8"),
        (CLEAN.upper().replace("ZOË", "Zoë"), "utf-8"),
        (CLEAN.replace("+Z", "z").replace("-Y", "'-Y").replace("+X", "X+").replace("Chair/One", "One"), "utf-8"),
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(folder, text, encoding):
    (folder / "Manifest.CSV").write_bytes(text.encode(encoding))
    assert described(folder) == [
        ("Chair/One.glb", "seat", "+Z", "-Y", "Zoë", ""),
        ("Chair/deep/zwei ü.OBJ", "chair", "", "+X", "", ""),
        ("car/c.glb", "car", "", "", "", ""),
    ]


@pytest.mark.parametrize(
    "text, message",
    [
        ("name,up\nc.glb,+Y", "header row"),
        ("file,up\nc.glb,#NAME?", "line 2: up is '#NAME"),
        ("file,up,front\nc.glb,+Y,-Y", "different axes"),
        ("file,up\nc.glb,+Y\ncar/c.glb,+Z", "line 3: an earlier row"),
        ("file,split\nc.glb,tset", "split is 'tset'"),
        ("file,author\nc.glb,Maker, A.", "more cells than columns"),
    ],
)
def test_a_bad_manifest_names_the_line_and_the_cause(folder, text, message):
    write(folder / "manifest.csv", text)
    with pytest.raises(vs.UserError, match=message):
        described(folder)


def test_a_skipped_mesh_does_not_count_towards_the_limit(tmp_path):
    for number in range(6):
        save(tmp_path / f"in/box/{number}.glb", [box((1, 2, 3 + number))])
        write(tmp_path / f"in/box/broken{number}.glb", "junk")
    fewer, more = (vs.prepare(tmp_path / "in", tmp_path / "out", vs.PrepareSettings(limit=n)).assets for n in (3, 4))
    assert (len(fewer), len(more)) == (3, 4) and all(asset in more for asset in fewer)


def test_categories_choose_meshes(folder):
    assert [found[1] for found in described(folder, categories="CAR")] == ["car"]
    with pytest.raises(vs.UserError, match="Did you mean 'chair'"):
        described(folder, categories="chiar")


def test_missing_system_libraries_give_one_message(tmp_path, monkeypatch):
    for number in (1, 2, 3):
        save(tmp_path / f"in/box/{number}.glb", [box((1, 2, number))])
    # Only the workers get the broken Blender.
    hook = """import sys
class Broken:
    def find_spec(self, name, *_):
        if name == "bpy" and "viewsphere.support.worker" in sys.orig_argv:
            raise ImportError("libSM.so.6: cannot open shared object file: No such file or directory")
sys.meta_path.insert(0, Broken())"""
    monkeypatch.setenv("PYTHONPATH", str(write(tmp_path / "hook/sitecustomize.py", hook).parent))
    result = cli("prepare", tmp_path / "in", "--out", tmp_path / "assets")
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert result.stderr.count("apt-get install") == 1 and "libsm6" in result.stderr and "Without root" in result.stderr
