"""Reducing a heavy mesh to what an image can show."""

from dataclasses import replace

import bpy
import numpy as np
from mathutils.bvhtree import BVHTree

from viewsphere.assets.blender.meshes import build_object, read_mesh
from viewsphere.assets.repairs import firsts, group_ids
from viewsphere.assets.surface import COLOUR, Surface


def reduced(surface: Surface, twins: np.ndarray, detail: int, repairs: set[str]) -> tuple[Surface, np.ndarray]:
    """About three triangles for each pixel that an object covers, or more where those would not keep its shape.

    Twins stay whole, or their two sides would cross. Also returns which of the new faces are twins.
    """
    budget = detail**2 * 3 // 8
    if np.count_nonzero(~twins) <= 2 * budget:
        return surface, twins
    best = whole = surface[~twins]
    pixel = 1.15 / detail
    if len(whole) > 12 * budget and _is_like(rough := _clustered(whole, int(1.25 * detail)), whole, pixel):
        best = rough
    while budget < 0.7 * len(best):
        if _is_like(attempt := _decimated(best, budget), whole, pixel):
            best = attempt[attempt.areas > 0]
        budget *= 3
    if len(best) < len(whole):
        repairs.add(f"reduced {len(whole):,} triangles to {len(best):,}")
    return Surface.join([best, surface[twins]]), np.arange(len(best) + twins.sum()) >= len(best)


def _is_like(attempt: Surface, whole: Surface, pixel: float) -> bool:
    """Foliage and wires vanish when they are reduced too far. That shows as lost area, or as places left bare."""
    if attempt.areas.sum() < 0.8 * whole.areas.sum():
        return False
    tree = BVHTree.FromPolygons(
        attempt.corners.reshape(-1, 3).tolist(), np.arange(3 * len(attempt)).reshape(-1, 3).tolist()
    )
    evenly = np.searchsorted(np.cumsum(whole.areas), (np.arange(2000) + 0.5) / 2000 * whole.areas.sum())
    bare = [tree.find_nearest(point, 0.6 * pixel)[0] is None for point in whole.corners[evenly].mean(axis=1).tolist()]
    return bool(np.mean(bare) < 0.02)


def _decimated(surface: Surface, triangles: int) -> Surface:
    slots = np.arange(surface.materials.max() + 1)
    item = build_object(surface, [None] * len(slots))
    item.modifiers.new("reduce", "DECIMATE").ratio = triangles / len(surface)
    result = read_mesh(item.evaluated_get(bpy.context.evaluated_depsgraph_get()).data, slots)
    bpy.data.batch_remove([item.data, item])
    # Blender blends texture places and colours as it goes, but leaves each corner's normal as it was.
    return replace(result, normals=_agreed(result.vertex_ids().ravel(), result.normals, 0.15))


def _clustered(surface: Surface, cells: int) -> Surface:
    """Merge the corners in each cell of a grid: a rough reduction, but one that takes seconds for millions of faces."""
    ids = surface.vertex_ids(cells)
    kept = (ids != np.roll(ids, 1, axis=1)).all(axis=1)
    kept[kept] = firsts(group_ids(*np.sort(ids[kept], axis=1).T))
    centres = _means(ids.ravel(), surface.corners.reshape(-1, 3))
    surface, ids = surface[kept], ids[kept]
    # Corners that now coincide must agree on the rest too, or Blender would take every edge for a seam.
    layers = {}
    for name, layer in surface.layers.items():
        stretch = np.ptp(layer, axis=1).max(axis=1) / np.ptp(surface.corners, axis=1).max(axis=1)
        reach = 0.25 if name == COLOUR else np.repeat(5 * stretch * np.ptp(centres, axis=0).max() / cells + 1e-6, 3)
        layers[name] = _agreed(ids.ravel(), layer, reach)
    normals = surface.normals / np.maximum(np.linalg.norm(surface.normals, axis=2, keepdims=True), 1e-20)
    return Surface(centres[ids], _agreed(ids.ravel(), normals, 0.6), surface.materials, layers)


def _means(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    sums = np.stack([np.bincount(groups, column) for column in values.T], axis=1)
    return (sums / np.maximum(np.bincount(groups), 1)[:, None]).astype(np.float32)


def _agreed(vertices: np.ndarray, layer: np.ndarray, reach: np.ndarray | float) -> np.ndarray:
    """Give the corners of a vertex their mean value, but apart for each side of a true seam."""
    values, pending = layer.reshape(len(vertices), -1).copy(), np.arange(len(vertices))
    reaches = np.broadcast_to(reach, len(vertices))
    for _ in range(3):
        _, first, groups = np.unique(vertices[pending], return_index=True, return_inverse=True)
        near = np.abs(values[pending] - values[pending[first]][groups]).max(axis=1) <= reaches[pending]
        values[pending[near]] = _means(groups[near], values[pending[near]])[groups[near]]
        if not len(pending := pending[~near]):
            break
    return values.reshape(layer.shape)
