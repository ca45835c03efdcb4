"""Blender's one scene."""

import bpy

_CONTENT = (
    *("objects", "meshes", "materials", "images", "node_groups", "collections", "textures", "cameras", "lights"),
    *("actions", "armatures", "curves"),
)


def start_blender() -> None:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.context.preferences.filepaths.use_scripts_auto_execute = False
    bpy.context.preferences.edit.use_global_undo = False


def clear(keep: tuple[bpy.types.ID, ...] = ()) -> None:
    """Remove what an import brought. Deleting only its objects would leave their data to pile up."""
    bpy.data.batch_remove([item for kind in _CONTENT for item in getattr(bpy.data, kind) if item not in keep])
