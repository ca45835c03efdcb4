"""The raster engine's pictures against Cycles', one feature of materials or light at a time."""

import json
import subprocess
import sys

import numpy as np
import pytest
import trimesh
from helpers import BLUE, GREEN, RED, WHITE, box, cli, edit_glb, painted, write
from PIL import Image

import viewsphere as vs
from viewsphere.render.raster.charts import lay_out


def ball(colour=WHITE, **material):
    mesh = painted(trimesh.creation.icosphere(3), colour, **material)
    mesh.visual.uv = mesh.vertices[:, :2] * [0.5, 0.4] + 0.5
    return mesh


def pattern(first, second):
    squares = (np.indices((64, 64)) // 16).sum(axis=0) % 2
    return Image.fromarray(np.array([first, second], np.uint8)[squares])


def coloured_vertices():
    mesh = trimesh.creation.icosphere(3)
    mesh.visual.vertex_colors = np.c_[128 + 120 * mesh.vertices, np.full(len(mesh.vertices), 255)].astype(np.uint8)
    return mesh


def tiled():
    mesh = ball(baseColorTexture=pattern((220, 40, 40), (40, 220, 40)))
    mesh.visual.uv = mesh.visual.uv + np.array([0.5, 0.4])
    return mesh


def table():
    return [box((2, 0.1, 2)), box((1.1, 0.1, 1.1), (0, 0.5, 0)), box((0.2, 0.5, 0.2), (0, 0.25, 0))]


#: Each case, and one that lacks its feature and so must look clearly less like it.
CASES = {
    "texture": (lambda: [ball(baseColorTexture=pattern((220, 40, 40), (40, 40, 220)))], "plain"),
    "vertex colour": (lambda: [coloured_vertices()], "plain"),
    "mirror": (lambda: [ball((0.9, 0.6, 0.2), metallicFactor=1.0, roughnessFactor=0.1)], "rough metal"),
    "rough metal": (lambda: [ball((0.9, 0.6, 0.2), metallicFactor=1.0, roughnessFactor=0.7)], "mirror"),
    "metal map": (
        lambda: [ball(metallicFactor=1.0, metallicRoughnessTexture=pattern((0, 60, 255), (0, 255, 0)))],
        "plain",
    ),
    "normal map": (lambda: [ball(normalTexture=pattern((200, 200, 204), (55, 55, 204)))], "plain"),
    "emission": (
        lambda: [ball(BLUE, emissiveFactor=[1.0, 1, 1], emissiveTexture=pattern((0, 0, 0), (250, 150, 0)))],
        "plain",
    ),
    "cut-out": (lambda: [ball(alphaMode="MASK", baseColorTexture=pattern((0, 160, 0, 255), (0, 160, 0, 0)))], "plain"),
    "blended": (lambda: [ball((*GREEN, 0.5), alphaMode="BLEND"), box(colour=RED)], "plain"),
    "specular colour": (lambda: [ball((0.05, 0.05, 0.05), roughnessFactor=0.4)], "plain"),
    "mirrored": (lambda: [tiled()], "plain"),
    "shadows": (table, None),
    "plain": (lambda: [ball()], None),
}


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """For each engine and case, images and masks from the same cameras."""
    folder = tmp_path_factory.mktemp("raster")
    for name, (make, _) in CASES.items():
        write(folder / f"in/{name}.glb", "").write_bytes(
            trimesh.Scene(make()).export(file_type="glb", include_normals=True)
        )
    gold = {"KHR_materials_ior": {"ior": 1000}, "KHR_materials_specular": {"specularColorFactor": [0.9, 0.5, 0.1]}}
    edit_glb(folder / "in/specular colour.glb", lambda document: document["materials"][0].update(extensions=gold))
    wraps = {"samplers": [{"wrapS": 33648, "wrapT": 33648}], "textures": [{"source": 0, "sampler": 0}]}
    edit_glb(folder / "in/mirrored.glb", lambda document: document.update(wraps))
    vs.prepare(folder / "in", folder / "assets")
    options = {
        "views": "azimuth=20,polar=60",
        "size": 64,
        "per_scene": 1,
        "scenes": "city,forest",
        "aim": 0,
        "format": "png",
    }
    pictures = {}
    for engine, quality in (("cycles", "reference"), ("raster", "standard")):
        settings = vs.RenderSettings(**options, engine=engine, quality=quality, fixed_world=True)
        data = vs.render_dataset(folder / "assets", folder / engine, settings)
        for sample in range(len(data)):
            name = data.labels(sample)["object"].removesuffix(".glb")
            pictures.setdefault((engine, name), []).append(np.dstack([data.image(sample), data.mask(sample)]))
    return {key: np.array(images, float) for key, images in pictures.items()}


def psnr(images, truth):
    return 10 * np.log10(255**2 / np.mean((images - truth)[truth[..., 3] >= 128][:, :3] ** 2))


@pytest.mark.parametrize("name", CASES)
def test_raster_looks_like_cycles(drawn, name):
    ours, truth = drawn["raster", name], drawn["cycles", name]
    assert psnr(ours, truth) > 24
    if lacking := CASES[name][1]:
        assert psnr(ours, truth) > psnr(drawn["raster", lacking], truth) + 4
    assert np.abs(ours - truth)[..., 3].mean() < 1.5


def test_the_table_top_darkens_what_lies_under_it(drawn):
    ours, truth = drawn["raster", "shadows"], drawn["cycles", "shadows"]
    solid, green = truth[..., 3] == 255, truth[..., 1]
    shaded, lit = solid & (green < np.percentile(green[solid], 15)), solid & (green > np.median(green[solid]))
    assert ours[shaded][:, 1].mean() < 0.7 * ours[lit][:, 1].mean()


def test_each_triangle_gets_a_patch_that_lies_on_it():
    chance = np.random.default_rng(0)
    corners = (chance.normal(size=(500, 3, 3)) * chance.choice([0.001, 0.03, 0.2], (500, 1, 1))).astype(np.float32)
    charts = lay_out(corners, 0.02)
    columns, rows = np.moveaxis(charts.uv * charts.points.shape[1::-1], 2, 0).astype(int)
    assert np.abs(charts.points[rows, columns] - corners).max() < 0.01


def test_a_gpus_batches_hold_the_same_frames_as_single_ones(assets):
    script = f"""import pathlib, numpy, viewsphere as vs
from viewsphere.render import backdrops, plan
from viewsphere.render.raster import engine
settings = vs.RenderSettings(views="full", size=48, per_scene=40, distance=(0.6, 2), passes="depth,normals")
plan, on_cpu = plan.Plan(pathlib.Path({str(assets)!r}), settings), engine.open_context
engine.open_context = lambda gpu, threads: on_cpu(False, threads)
shots, drawn = [plan.shot(plan.objects[0], number) for number in range(40)], []
for gpu in (False, True):
    (raster := engine.Raster(settings, gpu, 1)).load(plan.assets / plan.objects[0].file)
    drawn.append([vars(frame) for frame in raster.draw(backdrops.panorama_of(shots[0]), shots)])
numpy.testing.assert_equal(*drawn)
print(len(drawn[1]))"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.strip() == "40", result.stderr


def test_both_engines_give_the_same_labels_and_record_themselves(tiny):
    cycles, raster = tiny(), tiny(engine="raster")
    for sample in range(len(cycles)):
        one, other = cycles.labels(sample), raster.labels(sample)
        assert {key for key in one if one[key] != other[key]} - {"bbox"} == {"engine"}
    assert cycles.description["versions"][0]["device"] == "CPU"
    assert "llvmpipe" in raster.description["versions"][0]["device"] and raster.settings["engine"] == "raster"


def test_raster_needs_neither_blender_nor_torch(assets, tmp_path, monkeypatch):
    hook = write(tmp_path / "hook/sitecustomize.py", "import sys; sys.modules.update(bpy=None, torch=None)")
    monkeypatch.setenv("PYTHONPATH", str(hook.parent))
    options = ["--views", "full", "--size", 32, "--per-scene", 1]
    assert cli("render", assets, "--out", tmp_path / "a", *options, "--engine", "raster").returncode == 0
    assert json.loads((tmp_path / "a/dataset.json").read_text())["count"] == 24
    assert "needs bpy" in cli("render", assets, "--out", tmp_path / "b", *options).stderr


def test_the_estimate_is_near_the_real_size_and_writes_nothing(assets, tiny, engine, tmp_path):
    data = tiny(engine=engine)
    estimate = vs.estimate_render(assets, vs.RenderSettings(**data.settings))
    assert estimate.samples == len(data) and estimate.seconds > 0
    assert estimate.bytes == pytest.approx(sum(shard["bytes"] for shard in data.description["shards"]), rel=0.05)
    assert "720 samples" in cli("render", assets, "--views", "full", "--size", 32, "--estimate", cwd=tmp_path).stdout
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="hides EGL's drivers in a way that only glvnd knows")
def test_doctor_names_what_works_and_the_mend_for_what_does_not(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", "/nonexistent.json")
    result = cli("doctor")
    assert result.returncode == 1 and "ok     Blender" in result.stdout and "ok     torch" in result.stdout
    assert (
        "FAILED EGL" in result.stdout and "apt-get install libegl1" in result.stdout and "Without root" in result.stdout
    )
