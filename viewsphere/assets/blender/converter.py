"""The worker of `prepare`: one source mesh in, one normalised GLB out."""

import hashlib
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from viewsphere.assets import axes, repairs, scans
from viewsphere.assets.blender import meshes, scene
from viewsphere.assets.blender.importers import import_file
from viewsphere.assets.blender.materials import MaterialMender, plain_material
from viewsphere.assets.blender.reduction import reduced
from viewsphere.assets.companions import Companions
from viewsphere.assets.limits import Unusable
from viewsphere.assets.receipts import Receipt, orientation
from viewsphere.assets.shapenet import unzipped
from viewsphere.assets.source import Source
from viewsphere.assets.surface import Surface, coarsely
from viewsphere.support.identity import digest


@dataclass
class Converter:
    detail: int
    threads: int

    def __call__(self, source: Source) -> tuple[bytes, Receipt] | str:
        """The GLB and what is known of it, or the reason to skip the mesh."""
        if bpy.data.filepath or "Cube" in bpy.data.objects:
            scene.start_blender()
        scene.clear()
        with tempfile.TemporaryDirectory() as scratch:
            try:
                source = unzipped(source, Path(scratch, "zipped", "model")) if source.member else source
                return self._convert(source, Companions(source.path, source.root), Path(scratch))
            except Unusable as reason:
                return str(reason)

    def _convert(self, source: Source, companions: Companions, scratch: Path) -> tuple[bytes, Receipt]:
        notes: set[str] = set()
        surface, materials, to_file_axes = _load(companions, scratch, notes)
        one_sided = [number for number, material in enumerate(materials) if material and material.use_backface_culling]
        surface = repairs.without_shells(repairs.without_broken_faces(surface, notes), one_sided, notes)
        mender = MaterialMender(companions, scratch, 4 * self.detail or None, notes)
        surface, materials = mender.mend(surface, materials)

        turn = np.eye(4)
        turn[:3, :3] = axes.file_to_world(*orientation(source)) @ to_file_axes
        surface = repairs.without_strays(surface, notes).transformed(turn).normalised()
        surface, twins = repairs.without_copies(surface, notes)
        once = np.where(twins, 0.5, 1)  # Another format's copy of this mesh may have kept one side alone.
        geometry = digest(coarsely(shape := surface.shape(once)))[:32]
        look = digest([geometry, [coarsely(m) for m in surface.moments(once)], mender.look(surface, materials)])
        if self.detail:
            surface, twins = reduced(surface, twins, self.detail, notes)
        surface = repairs.with_sheets_apart(repairs.with_sound_normals(surface, notes), twins).normalised()

        glb = _export(surface, materials, scratch / "asset.glb")
        checksum = hashlib.sha256(glb).hexdigest()
        return glb, Receipt(checksum, geometry, shape, look, len(surface), sorted(notes), companions.asked)


def _load(companions: Companions, scratch: Path, notes: set[str]) -> tuple[Surface, list[Any], np.ndarray]:
    if companions.mesh.suffix.lower() in scans.SUFFIXES:
        surface, texture = scans.read_scan(companions, notes)
        return surface, [plain_material(image=texture)], np.eye(3)
    to_file_axes = import_file(companions, scratch, notes)
    surface, materials = meshes.gather_scene(notes)
    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.meshes])
    return surface, materials, to_file_axes


def _export(surface: Surface, materials: list[Any], path: Path) -> bytes:
    meshes.build_object(surface, materials)
    bpy.ops.export_scene.gltf(
        filepath=str(path), use_active_scene=True, export_animations=False, export_all_vertex_colors=False
    )
    return path.read_bytes()
