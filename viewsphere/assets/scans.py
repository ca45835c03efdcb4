"""PLY, STL and OFF: bare triangles, with at most colours or one texture."""

import re
from pathlib import Path

import numpy as np
import trimesh

from viewsphere.assets.companions import Companions
from viewsphere.assets.limits import Unusable, check_triangles
from viewsphere.assets.surface import COLOUR, MAIN_UV, Surface
from viewsphere.support.colour import srgb_to_linear

SUFFIXES = (".ply", ".stl", ".off")


def read_scan(companions: Companions, repairs: set[str]) -> tuple[Surface, Path | None]:
    """The surface, and its texture if it has one."""
    with companions.mesh.open("rb") as file:
        header = file.read(4096).split(b"end_header")[0]
        check_triangles(int(faces[1]) if (faces := re.search(rb"element face (\d+)", header)) else 0)
        file.seek(0)
        # An empty resolver keeps trimesh from opening a texture wherever the file says.
        resolver = trimesh.resolvers.ZipResolver({})
        mesh = trimesh.load(file, companions.mesh.suffix.lower()[1:], resolver=resolver, process=False)
    if isinstance(mesh, trimesh.Scene) and mesh.geometry:
        mesh = mesh.to_geometry()
    if not len(getattr(mesh, "faces", ())):
        raise Unusable(
            "it has points or lines, but no faces" if len(getattr(mesh, "vertices", ())) else "it holds no mesh"
        )

    layers, texture = {}, None
    if mesh.visual.kind in ("vertex", "face"):
        by_face = mesh.visual.kind == "face"
        colours = mesh.visual.face_colors[:, None].repeat(3, 1) if by_face else mesh.visual.vertex_colors[mesh.faces]
        layers[COLOUR] = srgb_to_linear(colours / np.float32(255))
        layers[COLOUR][..., 3] = 1
    if named := re.search(rb"comment TextureFile (.+)", header):
        name = named[1].decode(errors="replace").strip()
        if (texture := companions.find(name)) and getattr(mesh.visual, "uv", None) is not None:
            layers[MAIN_UV] = mesh.visual.uv.astype(np.float32)[mesh.faces]
        else:
            repairs.add(f"the texture {name} is missing: plain colour instead")
    # Centred in double precision, since scans are often in map coordinates.
    corners = (mesh.vertices - np.nanmedian(mesh.vertices, axis=0)).astype(np.float32)[mesh.faces]
    surface = Surface(corners, corners, np.zeros(len(corners), int), layers)
    return Surface(corners, surface.facing[:, None].repeat(3, 1), surface.materials, layers), texture
