"""Meshes that render blank, black, purple or off-centre in a plain Blender script."""

import io
import json

import numpy as np
import pytest
import trimesh
from helpers import (
    BLUE,
    GREEN,
    RED,
    WHITE,
    box,
    decoded,
    edit_glb,
    look,
    mean_colour,
    members,
    painted,
    prepared_mesh,
    save,
    write,
)
from PIL import Image

import viewsphere as vs
from viewsphere.assets import limits

QUAD = "v -1 -1 0\nv 1 -1 0\nv 1 1 0\nv -1 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
TEXTURED_QUAD = QUAD + "usemtl m\nf 1/1 2/2 3/3 4/4\n"


def obj_of(vertices, faces, head=""):
    return (
        head
        + "".join(f"v {x} {y} {z}\n" for x, y, z in vertices)
        + "".join(f"f {a} {b} {c}\n" for a, b, c in faces + 1)
    )


def png(colour, size=2, mode="RGB"):
    Image.new(mode, (size, size), colour).save(data := io.BytesIO(), "png")
    return data.getvalue()


def prepare(tmp_path, **settings):
    catalog = vs.prepare(tmp_path / "in", tmp_path / "assets", vs.PrepareSettings(**settings))
    return {asset.id: asset for asset in catalog.assets}, {
        skipped.source: skipped.reason for skipped in catalog.skipped
    }


def test_prepared_plus_skipped_is_the_input(tmp_path):
    folder = tmp_path / "in"
    whole = save(folder / "cube.glb", [box()]).read_bytes()
    save(folder / "points.glb", [trimesh.PointCloud(np.random.default_rng(0).random((30, 3)))])
    (folder / "points.ply").write_bytes(trimesh.PointCloud(np.eye(3)).export(file_type="ply"))
    (folder / "cut.glb").write_bytes(whole[:-100])
    (folder / "twin.glb").write_bytes(whole)
    save(folder / "twin larger.glb", [box((50, 50, 50), (7, 0, 0))])
    for name, text in {
        "empty.obj": "",
        "page.glb": "<html>Too many requests</html>",
        "old.3ds": "x",
        "junk.fbx": "junk",
    }.items():
        write(folder / name, text)
    write(folder / "line.obj", "v 0 0 0\nv 1 1 1\nv 2 2 2\nf 1 2 3\n")
    with (folder / "huge.stl").open("wb") as file:
        file.truncate(limits.MOST_BYTES + 1)
    edit_glb(save(folder / "dense.glb", [box()]), lambda d: [a.update(count=10**9) for a in d["accessors"]])
    edit_glb(save(folder / "ktx.glb", [box()]), lambda d: d.update(extensionsRequired=["KHR_texture_basisu"]))
    save(folder / "unwanted.glb", [box((1, 2, 3))])
    write(folder / "manifest.csv", "file,exclude\nunwanted.glb,yes\ngone.glb,\n")

    assets, skipped = prepare(tmp_path)
    assert list(assets) == ["cube.glb"] and assets["cube.glb"].category == "in"
    expected = {
        "points.glb": "no faces", "points.ply": "no faces", "cut.glb": "cut short", "empty.obj": "empty",
        "twin.glb": "same mesh as cube.glb", "twin larger.glb": "same mesh as cube.glb", "page.glb": "not a glTF",
        "old.3ds": "not supported", "junk.fbx": "could not read", "line.obj": "area", "huge.stl": "limit is 2 GiB",
        "dense.glb": "limit is 30,000,000", "ktx.glb": "KTX2",
        "unwanted.glb": "excludes", "gone.glb": "not in the folder",
    }  # fmt: skip
    assert skipped.keys() == expected.keys()
    assert {name: skipped[name] for name, words in expected.items() if words not in skipped[name]} == {}


def test_a_recoloured_or_mirrored_mesh_is_kept_and_shares_its_geometry(tmp_path):
    for name, colour, side in (("a", RED, 1), ("b", BLUE, 1), ("c", RED, -1)):
        save(tmp_path / f"in/{name}.glb", [box((1, 2, 3), colour=colour), box(at=(side, 0.3, 0.8), colour=colour)])
    assets, _ = prepare(tmp_path)
    assert len(assets) == 3 and len({asset.geometry for asset in assets.values()}) == 1


def test_a_doubled_copy_shares_its_geometry_and_swapped_colours_are_no_duplicate(tmp_path):
    ball = trimesh.creation.icosphere(2).apply_scale((1, 2, 3))
    sides = obj_of(ball.vertices, ball.faces, "mtllib m.mtl\nusemtl a\n") + obj_of(
        [], ball.faces[:, ::-1], "usemtl b\n"
    )
    write(tmp_path / "in/doubled.obj", sides)
    write(tmp_path / "in/m.mtl", "newmtl a\nKd 1 0 0\nnewmtl b\nKd 0 0 1\n")
    for name in ("plain", "plain copy"):
        write(tmp_path / f"in/{name}.obj", obj_of(ball.vertices, np.vstack([ball.faces, [0, 0, 1]])))
    write(tmp_path / "in/manifest.csv", "file,split\nplain.obj,val\n")
    for name, colours in (("a", (RED, BLUE)), ("b", (BLUE, RED))):
        save(tmp_path / f"in/{name}.glb", [box(colour=colours[0]), box(at=(2, 0, 0), colour=colours[1])])
    assets, skipped = prepare(tmp_path)
    assert list(skipped) == ["plain copy.obj"] and assets["plain.obj"].split == "val"
    assert assets["doubled.obj"].geometry == assets["plain.obj"].geometry


def test_roots_instances_and_mirrors_keep_their_places(tmp_path):
    scene = trimesh.Scene()
    scene.add_geometry(box(), geom_name="cube", transform=trimesh.transformations.translation_matrix((1e6 - 5, 0, 0)))
    mirrored = trimesh.transformations.translation_matrix((1e6 + 5, 0, 0)) @ np.diag([-1, 1, 1, 1])
    scene.graph.update("copy", matrix=mirrored, geometry="cube")
    write(tmp_path / "in/two.glb", "").write_bytes(scene.export(file_type="glb"))
    mesh = prepared_mesh(tmp_path / "assets", prepare(tmp_path)[0]["two.glb"])
    assert mesh.extents[0] / mesh.extents[1] == pytest.approx(11, rel=0.01)
    assert mesh.volume == pytest.approx(2 * mesh.extents[1] ** 3, rel=0.02), "the mirrored cube is inside out"


def test_stray_geometry_goes_and_a_long_pole_stays(tmp_path):
    ball = trimesh.creation.icosphere(2)
    spiked = ball.copy()
    spiked.vertices[0] *= 5000
    write(tmp_path / "in/loose.obj", obj_of(np.vstack([ball.vertices, [900, 0, 0]]), ball.faces))
    write(tmp_path / "in/spike.obj", obj_of(spiked.vertices, spiked.faces))
    save(tmp_path / "in/speck.glb", [painted(ball.copy(), RED), box((0.01, 0.01, 0.01), (0, 60, 0))])
    save(tmp_path / "in/sign.glb", [painted(ball.copy(), GREEN), box((0.05, 8, 0.05), (0, -4, 0))])
    assets, _ = prepare(tmp_path)
    for name, asset in assets.items():
        extents = prepared_mesh(tmp_path / "assets", asset).extents
        assert extents.max() / extents.min() == pytest.approx(4.5 if name == "sign.glb" else 1, rel=0.05)
        assert any("stray" in repair for repair in asset.repairs) == (name in ("spike.obj", "speck.glb"))


def test_an_inside_out_outline_goes_and_an_inside_out_part_stays(tmp_path):
    def inside_out(mesh):
        mesh.invert()
        return mesh

    save(tmp_path / "in/outlined.glb", [box(colour=RED), inside_out(box((1.02, 1.02, 1.02), colour=(0, 0, 0)))])
    save(tmp_path / "in/flipped.glb", [box(colour=RED), inside_out(box((0.4, 0.4, 2), (0, 0.7, 0), BLUE))])
    assert {name: asset.triangles for name, asset in prepare(tmp_path)[0].items()} == {
        "outlined.glb": 12,
        "flipped.glb": 24,
    }


def test_doubled_faces_are_as_bright_as_plain_ones(tmp_path, engine):
    cube = trimesh.creation.box()
    vertices, faces = np.array(cube.vertices), np.array(cube.faces)
    other_diagonals = trimesh.creation.box().apply_transform(np.diag([-1, 1, 1, 1]))
    write(tmp_path / "in/plain.obj", obj_of(vertices, faces))
    write(tmp_path / "in/shared.obj", obj_of(vertices * [1, 1, 0.99], np.vstack([faces[:, ::-1], faces])))
    write(
        tmp_path / "in/copied.obj",
        obj_of(np.vstack([vertices * [1, 1, 1.01]] * 2), np.vstack([faces, faces[:, ::-1] + 8])),
    )
    recut = np.vstack([vertices, other_diagonals.vertices]) * [1, 1.01, 1.02]
    write(tmp_path / "in/recut.obj", obj_of(recut, np.vstack([faces, other_diagonals.faces[:, ::-1] + 8])))
    assert "doubled" in prepare(tmp_path)[0]["shared.obj"].repairs[0]
    pictures = look(tmp_path / "assets", tmp_path / "data", engine=engine)
    for name in ("shared.obj", "copied.obj", "recut.obj"):
        assert mean_colour(pictures[name]) == pytest.approx(mean_colour(pictures["plain.obj"]), abs=4)


def test_each_side_of_a_doubled_face_shows_its_own_colour(tmp_path, engine):
    sides = ["usemtl red\nf 1 2 3 4\n", "usemtl blue\nf 4 3 2 1\n"]
    for name, order, shape in (("a", sides, QUAD), ("b", sides[::-1], QUAD.replace("v 1 1", "v 1 1.2"))):
        write(tmp_path / f"in/{name}.obj", "mtllib m.mtl\n" + shape + "".join(order))
    write(tmp_path / "in/m.mtl", "newmtl red\nKd 1 0 0\nKs 0 0 0\nnewmtl blue\nKd 0 0 1\nKs 0 0 0\n")
    prepare(tmp_path)
    for azimuth, channel in ((20, 0), (200, 2)):
        pictures = look(tmp_path / "assets", tmp_path / str(azimuth), f"azimuth={azimuth},polar=70", engine=engine)
        assert len(pictures) == 2
        for image, mask, _ in pictures.values():
            assert (image[mask == 255].argmax(axis=1) == channel).all() and image[mask == 255][:, channel].min() > 80


def test_textures_are_found_by_content_and_never_purple(tmp_path, engine):
    folder = tmp_path / "in/thing"
    names = {
        "misnamed": "../images/texture0.jpg",
        "case": "..\\Images\\TEXTURE0.JPG",
        "moved": "C:\\My Art\\texture0.tga",
    }
    broken = {"absent": "gone.png", "folder": "../", "corrupt": "../images/bad.png"}
    write(folder / "images/texture0.jpg", "").write_bytes(png((0, 220, 0)))
    write(folder / "images/bad.png", "not a picture")
    for number, (name, texture) in enumerate((names | broken).items()):
        write(folder / f"models/{name}.obj", f"mtllib {name}.mtl\n" + TEXTURED_QUAD.replace("v 1 1", f"v 1 1.{number}"))
        write(folder / f"models/{name}.mtl", f"newmtl m\nKd 0.6 0.1 0.1\nKs 0 0 0\nmap_Kd -s 1 1 1 {texture}\n")
    assets, _ = prepare(tmp_path)
    pictures = look(tmp_path / "assets", tmp_path / "data", engine=engine)
    for name in names | broken:
        red, green, blue = mean_colour(pictures[f"thing/models/{name}.obj"])
        assert green > 2 * max(red, blue) if name in names else red > 1.5 * max(green, blue)
        assert bool(assets[f"thing/models/{name}.obj"].repairs) == (name in broken)

    (folder / "models/gone.png").write_bytes(png((0, 220, 0)))
    assert prepare(tmp_path)[0]["thing/models/absent.obj"].repairs == []


def test_a_mesh_cannot_reach_outside_its_source_folder(tmp_path):
    secret = write(tmp_path / "outside/secret.png", "")
    secret.write_bytes(png((1, 222, 3)))
    write(tmp_path / "outside/secret.mtl", "newmtl m\nKd 0 1 0\n")
    (write(tmp_path / "in/notes.txt", "").parent / "link.png").symlink_to(secret)
    for number, texture in enumerate([secret, "../outside/secret.png", "link.png"]):
        write(
            tmp_path / f"in/{number}.obj", f"mtllib {number}.mtl\n" + TEXTURED_QUAD.replace("v 1 1", f"v 1 1.{number}")
        )
        write(tmp_path / f"in/{number}.mtl", f"newmtl m\nmap_Kd {texture}\n")
    write(tmp_path / "in/library.obj", "mtllib ../outside/secret.mtl\n" + TEXTURED_QUAD.replace("v 1 1", "v 1 2"))
    textured = box(colour=WHITE, baseColorTexture=Image.new("RGB", (2, 2)))
    textured.visual.uv = np.zeros((8, 2))
    edit_glb(save(tmp_path / "in/image.glb", [textured]), lambda d: d.update(images=[{"uri": "../outside/secret.png"}]))
    edit_glb(save(tmp_path / "in/buffer.glb", [box()]), lambda d: d["buffers"][0].update(uri="../outside/secret.png"))
    write(tmp_path / "outside/cube.usda", '#usda 1.0\ndef Cube "c" {}\n')
    write(tmp_path / "in/layer.usda", "#usda 1.0\n(\n subLayers = [@../outside/cube.usda@]\n)\n")

    assets, skipped = prepare(tmp_path)
    assert sorted(skipped) == ["buffer.glb", "layer.usda"] and all(
        "outside the source" in why for why in skipped.values()
    )
    assert len(assets) == 5
    for asset in assets.values():
        assert any("missing" in repair for repair in asset.repairs)
        assert b"PNG" not in (tmp_path / "assets" / asset.file).read_bytes()


def test_invisible_materials_show_in_colour_mask_and_depth_alike(tmp_path, engine):
    cube = trimesh.creation.box()
    for number, line in enumerate(["d 0.498", "d 0", "Tr 1", "d 0.6"]):
        write(
            tmp_path / f"in/{number}.obj",
            obj_of(cube.vertices * [1, 1, 1 + number / 50], cube.faces, f"mtllib {number}.mtl\nusemtl m\n"),
        )
        write(tmp_path / f"in/{number}.mtl", f"newmtl m\nKd 0.8 0 0\n{line}\n")
    save(tmp_path / "in/hull.glb", [box(colour=RED), box((9, 9, 9), colour=(1, 1, 1, 0), alphaMode="BLEND")])
    prepare(tmp_path)
    pictures = look(tmp_path / "assets", tmp_path / "data", passes="depth", engine=engine)

    stored = members(tmp_path / "data")
    depths = {
        json.loads(data)["object"]: decoded(stored[name[:-4] + "depth.png"])
        for name, data in stored.items()
        if name.endswith("json")
    }
    assert len(pictures) == 5
    for name, (image, mask, _) in pictures.items():
        assert (mask >= 128).sum() > 600 and np.mean((depths[name] > 0) == (mask >= 128)) > 0.999
        assert image[mask >= 200].mean(axis=0).argmax() == 0
        assert (np.median(mask[mask >= 128]) < 250) == (name == "3.obj")


def test_a_cut_out_texture_cuts_the_mask(tmp_path, engine):
    texture = Image.new("RGBA", (16, 16), (200, 0, 0, 255))
    texture.paste((0, 0, 0, 0), (4, 4, 12, 12))
    write(tmp_path / "in/leaf.obj", "mtllib m.mtl\n" + TEXTURED_QUAD)
    write(tmp_path / "in/m.mtl", "newmtl m\nmap_Kd leaf.png\n")
    texture.save(tmp_path / "in/leaf.png")
    prepare(tmp_path)
    ((_, mask, _),) = look(tmp_path / "assets", tmp_path / "data", "azimuth=0,polar=90", engine=engine).values()
    assert mask[32, 32] == 0 and mask[32, 19] == 255


def test_vertex_colours_show_in_every_format(tmp_path, engine):
    (tmp_path / "in").mkdir()
    for number, kind in enumerate(["glb", "obj", "ply"]):
        mesh = trimesh.creation.box((1, 1, 1 + number / 10))
        mesh.visual.vertex_colors = np.tile([20, 200, 20, 255], (8, 1))
        mesh.export(tmp_path / f"in/cube.{kind}")
    prepare(tmp_path)
    colours = [mean_colour(picture) for picture in look(tmp_path / "assets", tmp_path / "data", engine=engine).values()]
    assert len(colours) == 3 and all(green > 1.8 * max(red, blue) for red, green, blue in colours)


def test_heavy_meshes_and_textures_are_reduced_without_changing_the_picture(tmp_path):
    ball = trimesh.creation.icosphere(6)
    stripes = np.zeros((1024, 1024, 3), np.uint8)
    stripes[:, :, 0], stripes[:, np.arange(1024) // 256 % 2 == 0, 2] = 150, 255
    ball = painted(ball, WHITE, baseColorTexture=Image.fromarray(stripes))
    ball.visual.uv = ball.vertices[:, :2] / 2 + 0.5
    write(tmp_path / "in/ball.glb", "").write_bytes(trimesh.Scene([ball]).export(file_type="glb", include_normals=True))
    pictures = []
    for detail in (0, 64):
        asset = prepare(tmp_path, detail=detail)[0]["ball.glb"]
        pictures.append(
            look(tmp_path / "assets", tmp_path / f"data{detail}", size=128, engine="raster")["ball.glb"][0].astype(
                float
            )
        )
        assert asset.triangles == 81920 if detail == 0 else asset.triangles <= 2048
    assert "reduced textures to 256 px" in asset.repairs
    assert np.mean(np.abs(pictures[0] - pictures[1]).max(axis=2) > 100) < 0.003, "the stripes' edges are ragged"
