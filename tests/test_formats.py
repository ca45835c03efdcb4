"""Files that Blender itself wrote, and ShapeNet's layouts."""

import base64
import json
import shutil
import subprocess
import sys
import zipfile

import DracoPy
import meshopt
import numpy as np
import pytest
import trimesh
from helpers import RED, arrow, look, painted, prepared_mesh, save, where, write

import viewsphere as vs

EXPORT = """
import bpy, os, sys
folder = sys.argv[1]
bpy.ops.wm.read_factory_settings(use_empty=True)
bpy.ops.import_scene.gltf(filepath=f"{folder}/plain/arrow.glb")
meshes = [item for item in bpy.data.objects if item.type == "MESH"]
bpy.ops.object.light_add(location=(0, 0, 50))
bpy.ops.object.camera_add(location=(90, 0, 0))
bpy.ops.export_scene.gltf(filepath=f"{folder}/lit/arrow.glb", export_cameras=True, export_lights=True)
bpy.ops.export_scene.fbx(filepath=f"{folder}/fbx/Pfeil ü.FBX")
for kind in ("usda", "usdz"):
    bpy.ops.wm.usd_export(filepath=f"{folder}/{kind}/arrow.{kind}")
bpy.ops.wm.stl_export(filepath=f"{folder}/stl/arrow.stl")
bpy.ops.wm.ply_export(filepath=f"{folder}/ply/arrow.ply")

bpy.ops.object.armature_add()
rig = bpy.context.object
for item in meshes:
    item.vertex_groups.new(name="Bone").add(range(len(item.data.vertices)), 1, "REPLACE")
    item.modifiers.new("skin", "ARMATURE").object = rig
    item.parent = rig
    item.shape_key_add()
    (morph := item.shape_key_add()).data[0].co.x += 40
    morph.value = 0
rig.scale = (0.02, 0.02, 0.02)
bpy.ops.export_scene.gltf(filepath=f"{folder}/rigged/arrow.glb")

bpy.ops.mesh.primitive_cube_add(size=80)
bpy.context.object.hide_render = True
bpy.ops.mesh.primitive_plane_add(size=12)
bpy.context.scene.collection.children.link(hidden := bpy.data.collections.new("hidden"))
floor, hidden.hide_render = bpy.context.object, True
floor.users_collection[0].objects.unlink(floor)
hidden.objects.link(floor)
script = bpy.data.texts.new("start.py")
script.write(f"open({folder + '/ran'!r}, 'w')")
script.use_module = True
rig.driver_add("location", 0).driver.expression = f"open({folder + '/ran'!r}, 'w') and 0"
bpy.ops.wm.save_as_mainfile(filepath=f"{folder}/blend/arrow.blend")
os._exit(0)
"""
KINDS = ["lit", "fbx", "usda", "usdz", "stl", "ply", "rigged", "blend", "off"]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    save(folder / "plain/arrow.glb", arrow())
    for kind in KINDS:
        (folder / kind).mkdir()
    subprocess.run([sys.executable, "-c", EXPORT, str(folder)], check=True, capture_output=True)
    (folder / "ran").unlink(missing_ok=True)
    trimesh.load(folder / "stl/arrow.stl").export(folder / "off/arrow.off")
    plain = vs.prepare(folder / "plain", folder / "assets").assets[0]
    return folder, prepared_mesh(folder / "assets", plain)


@pytest.mark.parametrize("kind", KINDS)
def test_each_format_gives_the_same_upright_object(exported, tmp_path, kind):
    folder, expected = exported
    (asset,) = vs.prepare(folder / kind, tmp_path / "assets").assets
    mesh = prepared_mesh(tmp_path / "assets", asset)
    assert mesh.bounds == pytest.approx(expected.bounds, abs=2e-3)
    assert mesh.centroid == pytest.approx(expected.centroid, abs=2e-3)
    assert not (folder / "ran").exists(), "a script in the file ran"
    if kind not in ("stl", "ply", "off"):
        ((image, _, _),) = look(
            tmp_path / "assets", tmp_path / "data", "azimuth=90,polar=90", backgrounds="none"
        ).values()
        assert where(image, 0)[0] < 24


@pytest.mark.parametrize("kind", ["draco", "meshopt"])
def test_a_compressed_copy_is_read_and_shares_its_geometry(tmp_path, kind):
    mesh = trimesh.creation.icosphere(2).apply_scale((1, 2, 3))
    save(tmp_path / "in/plain.glb", [painted(mesh.copy(), RED)])
    points, indices = mesh.vertices.astype(np.float32), mesh.faces.astype(np.uint32)
    primitive = {"attributes": {"POSITION": 0}, "indices": 1}
    accessors = [
        {"componentType": 5126, "type": "VEC3", "count": len(points), "min": [-1, -2, -3], "max": [1, 2, 3]},
        {"componentType": 5125, "type": "SCALAR", "count": indices.size},
    ]
    if kind == "draco":
        name, data = "KHR_draco_mesh_compression", [DracoPy.encode(points, indices, quantization_bits=11)]
        primitive["extensions"] = {name: {"bufferView": 0, "attributes": {"POSITION": 0}}}
        views = [{"buffer": 0, "byteLength": len(data[0])}]
    else:
        name, data, views = "EXT_meshopt_compression", [], []
        for number, (values, mode) in enumerate([(points, "ATTRIBUTES"), (indices.ravel(), "TRIANGLES")]):
            data.append(meshopt.encode_gltf_buffer(values, mode))
            how = {"buffer": number, "byteLength": len(data[-1]), "byteStride": values[0].nbytes, "count": len(values)}
            views.append({"buffer": 2, "byteLength": values.nbytes, "extensions": {name: how | {"mode": mode}}})
            accessors[number]["bufferView"] = number
    uris = ["data:application/octet-stream;base64," + base64.b64encode(part).decode() for part in data]
    document = {
        "asset": {"version": "2.0"}, "extensionsUsed": [name], "extensionsRequired": [name],
        "scenes": [{"nodes": [0]}], "nodes": [{"mesh": 0}], "meshes": [{"primitives": [primitive]}],
        "accessors": accessors, "bufferViews": views,
        "buffers": [{"uri": uri, "byteLength": len(part)} for uri, part in zip(uris, data, strict=True)]
        + [{"byteLength": 99999, "extensions": {name: {"fallback": True}}}] * (kind == "meshopt"),
    }  # fmt: skip
    write(tmp_path / "in/packed.gltf", json.dumps(document))
    packed, plain = vs.prepare(tmp_path / "in", tmp_path / "assets").assets
    assert packed.geometry == plain.geometry
    assert prepared_mesh(tmp_path / "assets", packed).extents == pytest.approx([0.8 / 3, 0.8, 1.6 / 3], abs=0.002)


def test_a_crash_or_hang_in_blender_costs_that_one_file(tmp_path, monkeypatch):
    hook = """import os, sys, time
def watch(event, arguments):
    if event == "open" and "viewsphere.support.worker" in sys.orig_argv:
        if str(arguments[0]).endswith("crash.glb"):
            os.abort()
        if str(arguments[0]).endswith("hang.glb"):
            time.sleep(600)
sys.addaudithook(watch)"""
    monkeypatch.setenv("PYTHONPATH", str(write(tmp_path / "hook/sitecustomize.py", hook).parent))
    for number, name in enumerate(["crash", "fine", "hang", "later"]):
        save(tmp_path / f"in/{name}.glb", arrow()[: number + 1])
    catalog = vs.prepare(tmp_path / "in", tmp_path / "assets", vs.PrepareSettings(timeout=5), workers=1)
    assert [asset.id for asset in catalog.assets] == ["fine.glb", "later.glb"]
    assert "crashed" in catalog.skipped[0].reason and "no progress for 5 seconds" in catalog.skipped[1].reason

    monkeypatch.delenv("PYTHONPATH")
    again = (tmp_path / "in", tmp_path / "assets", vs.PrepareSettings(timeout=5))
    assert vs.prepare(*again) == catalog
    assert len(vs.prepare(*again, retry_failed=True).assets) == 4


def test_every_shapenet_edition_faces_the_same_way(tmp_path):
    def model(turns, stretch):
        mesh = trimesh.util.concatenate([trimesh.Trimesh(part.vertices, part.faces) for part in arrow()])
        return mesh.apply_scale((1, stretch, 1)).apply_transform(
            trimesh.transformations.rotation_matrix(turns * np.pi / 2, (0, 1, 0))
        )

    source = tmp_path / "in"
    write(source / "v1/03001627/aa/model.obj", model(1, 1.01).export(file_type="obj"))
    write(source / "v2/03001627/bb/models/model_normalized.obj", model(2, 1.02).export(file_type="obj"))
    write(source / "v2/taxonomy.json", '[{"synsetId": "03001627", "children": ["04331277"]}, {"synsetId": "04331277"}]')
    write(source / "v2/03001627/only-images/images/texture0.jpg", "")
    (source / "v2/03001627/empty").mkdir()
    with zipfile.ZipFile(source / "03001627.zip", "w") as archive:
        archive.writestr("03001627/cc/models/model_normalized.obj", model(2, 1.03).export(file_type="obj"))
        archive.writestr("03001627/cc/../../../escaped.txt", "")
    write(source / "02958343.zip", "cut short")
    glb = save(source / f"shapenetcore-glb/chair/{'d' * 31}.glb", [model(2, 1.04)])
    write(source / "manifest.csv", "file,split\nv2/03001627/absent,test\n")

    catalog = vs.prepare(source, tmp_path / "assets")
    assert [(asset.category, asset.front_known) for asset in catalog.assets] == [("chair", True)] * 4
    assert len(catalog.skipped) == 4 and not list(tmp_path.rglob("escaped.txt"))
    centroids = np.array([prepared_mesh(tmp_path / "assets", asset).centroid for asset in catalog.assets])
    expected = vs.prepare(save(tmp_path / "plain/arrow.glb", arrow()), tmp_path / "plain assets").assets[0]
    assert np.abs(centroids - prepared_mesh(tmp_path / "plain assets", expected).centroid).max() < 0.005

    # The same layout under another name could be Objaverse, which has no common front.
    shutil.copytree(glb.parent, tmp_path / "downloads/chair")
    assert not vs.prepare(tmp_path / "downloads", tmp_path / "other").assets[0].front_known
