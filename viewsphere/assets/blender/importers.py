"""Bringing each file format into Blender's scene."""

from pathlib import Path

import bpy
import numpy as np

from viewsphere.assets.companions import Companions
from viewsphere.assets.gltf import stage_gltf
from viewsphere.assets.limits import Unusable
from viewsphere.assets.wavefront import stage_obj

_FROM_GLTF_IMPORT = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])


def import_file(companions: Companions, scratch: Path, repairs: set[str]) -> np.ndarray:
    """Import a mesh. Returns the (3, 3) rotation from Blender's axes back to the file's."""
    path, suffix = str(companions.mesh), companions.mesh.suffix.lower()
    if suffix in (".glb", ".gltf"):
        staged = stage_gltf(companions, scratch)
        bpy.ops.import_scene.gltf(filepath=str(staged), disable_bone_shape=True, import_scene_extras=False)
        return _FROM_GLTF_IMPORT
    if suffix == ".obj":
        staged = stage_obj(companions, scratch, repairs)
        # Validation would drop one side of each doubled face.
        bpy.ops.wm.obj_import(
            filepath=str(staged), forward_axis="Y", up_axis="Z", validate_meshes=False, use_split_objects=False
        )
    elif suffix == ".fbx":
        bpy.ops.import_scene.fbx(filepath=path, use_image_search=False, use_anim=False)
    elif suffix == ".blend":
        _open_blend(companions)
    else:
        _import_usd(companions)
    return np.eye(3)


def _open_blend(companions: Companions) -> None:
    bpy.ops.wm.open_mainfile(filepath=str(companions.mesh), load_ui=False, use_scripts=False)
    # Images are looked for later. Anything else that the file links could end up in the geometry.
    images = {bpy.path.abspath(image.filepath, library=image.library) for image in bpy.data.images}
    brushes = {bpy.path.abspath(item.filepath) for item in bpy.data.libraries if "essentials_brushes" in item.filepath}
    for linked in set(bpy.utils.blend_paths(absolute=True)) - images - brushes:
        if linked and Path(linked).exists():
            _require_inside(companions, linked)
    if any(node.bl_idname.startswith("GeometryNodeImport") for tree in bpy.data.node_groups for node in tree.nodes):
        raise Unusable("its geometry nodes import other files: apply them first")


def _import_usd(companions: Companions) -> None:
    bpy.utils.expose_bundled_modules()
    from pxr import UsdUtils

    for layer in UsdUtils.ComputeAllDependencies(str(companions.mesh))[0]:
        _require_inside(companions, layer.realPath.split("[")[0])  # A member of a USDZ is "package[member]".
    bpy.ops.wm.usd_import(filepath=str(companions.mesh), import_volumes=False, import_textures_mode="IMPORT_PACK")


def _require_inside(companions: Companions, path: str) -> None:
    if not companions.allows(Path(path)):
        raise Unusable(f"it links {Path(path).name}, which lies outside the source folder")
    companions.find(path)
