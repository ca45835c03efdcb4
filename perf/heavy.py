"""Heavy meshes for the benchmarks, made by subdividing prepared ones."""

import io

import numpy as np
import trimesh
from PIL import Image


def subdivided(glb, triangles):
    """A scene with about this many triangles. The new points are jittered, or a reducer would have it too easy."""
    scene, chance = trimesh.load(glb, process=False), np.random.default_rng(0)
    ripple = chance.normal(size=(3, 3)) * 90
    while (count := sum(len(mesh.faces) for mesh in scene.geometry.values())) < 0.97 * triangles:
        areas = np.concatenate([mesh.area_faces for mesh in scene.geometry.values()])
        least = np.sort(areas)[-min(max((triangles - count) // 3, 1), count)]
        for name, mesh in scene.geometry.items():
            if len(largest := np.flatnonzero(mesh.area_faces >= least)):
                uv = getattr(mesh.visual, "uv", None)
                extras = {"normals": mesh.vertex_normals} | ({} if uv is None else {"uv": uv})
                points, faces, extras = trimesh.remesh.subdivide(mesh.vertices, mesh.faces, largest, extras)
                visual = trimesh.visual.TextureVisuals(uv=extras.get("uv"), material=mesh.visual.material)
                normals = trimesh.util.unitize(extras["normals"])
                scene.geometry[name] = trimesh.Trimesh(
                    points, faces, vertex_normals=normals, visual=visual, process=False
                )
    for mesh in scene.geometry.values():
        normals = mesh.vertex_normals.copy()
        mesh.vertices = mesh.vertices + 1e-4 * np.sin(mesh.vertices @ ripple)
        mesh.vertex_normals = normals
    return scene.export(file_type="glb", include_normals=True)


def scan(triangles, texture_side):
    """A bumpy ball like a photogrammetry scan, with three large textures."""
    rings = int((triangles / 4) ** 0.5)
    down, around = np.mgrid[0.01 : np.pi - 0.01 : (rings + 1) * 1j, 0 : 2 * np.pi : (2 * rings + 1) * 1j]
    radius = 1 + 0.1 * np.sin(7 * down) * np.sin(9 * around) + 0.01 * np.sin(90 * down) * np.sin(70 * around)
    points = radius[..., None] * np.dstack([np.sin(down) * np.cos(around), np.cos(down), np.sin(down) * np.sin(around)])
    numbers = np.arange(down.size).reshape(down.shape)
    a, b, c, d = (part.ravel() for part in (numbers[:-1, :-1], numbers[:-1, 1:], numbers[1:, 1:], numbers[1:, :-1]))

    def texture(seed, kind, low, high):
        noise = np.random.default_rng(seed).integers(low, high, (64, 64, 3), dtype=np.uint8)
        Image.fromarray(noise).resize((texture_side,) * 2, Image.Resampling.BICUBIC).save(data := io.BytesIO(), kind)
        return Image.open(data)

    material = trimesh.visual.material.PBRMaterial(
        baseColorTexture=texture(0, "jpeg", 0, 255),
        metallicRoughnessTexture=texture(1, "png", 0, (1, 255, 60)),
        normalTexture=texture(2, "png", (110, 110, 250), (145, 145, 255)),
    )
    visual = trimesh.visual.TextureVisuals(np.c_[around.ravel() / 2, down.ravel()] / np.pi, material)
    mesh = trimesh.Trimesh(points.reshape(-1, 3), np.r_[np.c_[a, b, c], np.c_[a, c, d]], visual=visual, process=False)
    return mesh.scene().export(file_type="glb", include_normals=True)
