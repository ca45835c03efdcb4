"""Small meshes, and ways to look at what became of them."""

import io
import json
import re
import struct
import subprocess
import sys
import tarfile
import textwrap
import time
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image

import viewsphere as vs

RED, GREEN, BLUE, WHITE = (0.8, 0.02, 0.02), (0.02, 0.8, 0.02), (0.02, 0.02, 0.8), (1, 1, 1)


ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return [
        textwrap.dedent(block)
        for block in re.findall(rf"```{language}\n(.*?) *```", (ROOT / page).read_text(), re.DOTALL)
    ]


def box(size=(1, 1, 1), at=(0, 0, 0), colour=(0.5, 0.5, 0.5), **material):
    return painted(trimesh.creation.box(size).apply_translation(at), colour, **material)


def painted(mesh, colour, **material):
    material = {
        "metallicFactor": 0.0,
        "roughnessFactor": 1.0,
        "baseColorFactor": np.array([*colour, 1.0][:4]),
    } | material
    mesh.visual = trimesh.visual.TextureVisuals(material=trimesh.visual.material.PBRMaterial(**material))
    return mesh


def arrow():
    """Like nothing turned or mirrored. In glTF's axes: a red nose in front, a green mast on top, a blue left arm."""
    return [
        box((0.6, 0.4, 1.2)),
        box((0.3, 0.3, 0.6), (0, 0, 0.9), RED),
        box((0.2, 0.7, 0.2), (0, 0.55, -0.3), GREEN),
        box((0.6, 0.2, 0.2), (0.6, 0, -0.1), BLUE),
    ]


def save(path, meshes):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(trimesh.Scene(meshes).export(file_type="glb"))
    return path


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def prepared_mesh(assets, asset):
    """A prepared GLB as trimesh reads it, in world axes."""
    mesh = trimesh.load(assets / asset.file).to_geometry()
    return mesh.apply_transform(trimesh.transformations.rotation_matrix(np.pi / 2, (1, 0, 0)))


def look(assets, out, views="azimuth=30,polar=65", **options):
    """One 64 px picture of each object from one camera: its image, mask and labels by id."""
    usual = {"size": 64, "per_scene": 1, "scenes": "city", "aim": 0, "fixed_world": True, "format": "png"}
    data = vs.render_dataset(assets, out, vs.RenderSettings(views=views, **usual | options))
    return {data.labels(n)["object"]: (data.image(n), data.mask(n), data.labels(n)) for n in range(len(data))}


def mean_colour(picture):
    image, mask, _ = picture
    return image[mask >= 250].mean(axis=0)


def where(image, channel):
    """The centre (x, y) of the pixels in which one channel dominates."""
    pixels = image.astype(int)
    ys, xs = np.nonzero(pixels[..., channel] > 2 * np.delete(pixels, channel, axis=2).max(axis=2) + 10)
    assert len(xs), "no such pixel"
    return np.array([xs.mean(), ys.mean()]) + 0.5


def members(folder):
    """Every member of a data set's tars, by name."""
    found = {}
    for shard in sorted(folder.glob("*.tar")):
        with tarfile.open(shard) as tar:
            for member in tar:
                assert member.name not in found
                found[member.name] = tar.extractfile(member).read()
    return found


def decoded(data):
    return np.array(Image.open(io.BytesIO(data)))


def cli(*arguments, **options):
    command = [sys.executable, "-m", "viewsphere", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def edit_glb(path, change):
    data = path.read_bytes()
    (length,) = struct.unpack_from("<I", data, 12)
    change(document := json.loads(data[20 : 20 + length]))
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    rest = data[20 + length :]
    path.write_bytes(struct.pack("<4sIII4s", b"glTF", 2, 20 + len(text) + len(rest), len(text), b"JSON") + text + rest)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result
