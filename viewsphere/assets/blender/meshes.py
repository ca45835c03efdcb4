"""Between Blender's objects and a `Surface`."""

from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np

from viewsphere.assets.limits import Unusable, check_triangles
from viewsphere.assets.surface import COLOUR, MAIN_UV, Surface


def read_array(items: Any, name: str, width: int, dtype: type = np.float32) -> np.ndarray:
    """(N, width): one property of every item in a Blender collection."""
    values: np.ndarray = np.empty(len(items) * width, dtype)
    items.foreach_get(name, values)
    return values.reshape(-1, width)


def gather_scene(repairs: set[str]) -> tuple[Surface, list[Any]]:
    """Every visible face as it stands once rigs, morphs, modifiers and instances are applied, and the materials."""
    if any(item.type in ("LIGHT", "CAMERA") for item in bpy.context.scene.objects):
        repairs.add("removed lights and cameras")
    if bpy.data.armatures or bpy.data.shape_keys or bpy.data.actions:
        repairs.add("fixed a rig, morph or animation in its first pose")
    materials: list[Any] = []
    local: dict[Any, Surface] = {}
    placed: list[tuple[Surface, np.ndarray]] = []
    count, rendered = 0, set(_rendered(bpy.context.scene.collection))
    for instance in bpy.context.evaluated_depsgraph_get().object_instances:
        item = instance.object
        if item.type != "MESH" or (instance.parent or item).original not in rendered or not instance.show_self:
            continue
        slots = [slot.material and slot.material.original for slot in item.material_slots] or [None]
        materials += [material for material in dict.fromkeys(slots) if material not in materials]
        check_triangles(count := count + len(item.data.loops) - 2 * len(item.data.polygons))
        if (key := (item.data.as_pointer(), *slots)) not in local:
            local[key] = read_mesh(item.data, np.array([materials.index(material) for material in slots]))
        placed.append((local[key], np.array(instance.matrix_world)))
    if not count:
        has_points = any(mesh.vertices for mesh in bpy.data.meshes) or bpy.data.pointclouds
        raise Unusable("it has points or lines, but no faces" if has_points else "it holds no mesh")
    # Far from the origin, single precision would round the shape away.
    origin = max(placed, key=lambda pair: len(pair[0]))[1][:3, 3].copy()
    for _, matrix in placed:
        matrix[:3, 3] -= origin
    return Surface.join([part.transformed(matrix) for part, matrix in placed if len(part)]), materials


def _rendered(collection: Any) -> Iterator[Any]:
    if not collection.hide_render:
        yield from (item for item in collection.objects if not item.hide_render)
        for child in collection.children:
            yield from _rendered(child)


def read_mesh(mesh: Any, slots: np.ndarray) -> Surface:
    loops = read_array(mesh.loop_triangles, "loops", 3, np.int32)
    vertices = read_array(mesh.loops, "vertex_index", 1, np.int32)[loops, 0]
    layers = {
        MAIN_UV if layer.active_render else layer.name: read_array(layer.uv, "vector", 2)[loops]
        for layer in sorted(mesh.uv_layers, key=lambda layer: not layer.active_render)[:4]
        if layer.active_render or layer.name != MAIN_UV
    }
    if mesh.color_attributes:
        colours = mesh.color_attributes[max(mesh.color_attributes.render_color_index, 0)]
        layers[COLOUR] = read_array(colours.data, "color", 4)[vertices if colours.domain == "POINT" else loops]
    slot = read_array(mesh.loop_triangles, "material_index", 1, np.int32)[:, 0].clip(0, len(slots) - 1)
    corners = read_array(mesh.vertices, "co", 3)[vertices]
    return Surface(corners, read_array(mesh.corner_normals, "vector", 3)[loops], slots[slot], layers)


def build_object(surface: Surface, materials: list[Any]) -> Any:
    """Add `surface` to the scene as one object, with the corners that coincide joined."""
    ids = surface.vertex_ids().astype(np.int32)
    proper = (ids != np.roll(ids, 1, axis=1)).all(axis=1)
    positions = np.empty((ids.max() + 1, 3), np.float32)
    positions[ids] = surface.corners
    surface, ids = surface[proper], ids[proper]
    mesh = bpy.data.meshes.new("asset")
    mesh.vertices.add(len(positions))
    mesh.loops.add(ids.size)
    mesh.polygons.add(len(ids))
    mesh.vertices.foreach_set("co", positions.ravel())
    mesh.loops.foreach_set("vertex_index", ids.ravel())
    mesh.polygons.foreach_set("loop_start", np.arange(0, ids.size, 3, dtype=np.int32))
    mesh.update(calc_edges=True)
    for material in materials:
        mesh.materials.append(material)
    mesh.polygons.foreach_set("material_index", surface.materials.astype(np.int32))
    for name, layer in sorted(surface.layers.items(), key=lambda pair: pair[0] != MAIN_UV):
        values = np.nan_to_num(layer, posinf=0, neginf=0).ravel()
        if name == COLOUR:
            mesh.color_attributes.new(name, "FLOAT_COLOR", "CORNER").data.foreach_set("color", values)
            mesh.color_attributes.render_color_index = mesh.color_attributes.active_color_index = 0
        else:
            mesh.uv_layers.new(name=name, do_init=False).uv.foreach_set("vector", values)
    mesh.attributes.new("custom_normal", "FLOAT_VECTOR", "CORNER").data.foreach_set("vector", surface.normals.ravel())
    item = bpy.data.objects.new("asset", mesh)
    bpy.context.scene.collection.objects.link(item)
    return item
