"""Reducing a heavy mesh to what an image can show."""

from dataclasses import replace

import bpy
import numpy as np
from mathutils.bvhtree import BVHTree

from viewsphere.assets.blender.meshes import build_object, read_mesh
from viewsphere.assets.repairs import firsts, group_ids
from viewsphere.assets.surface import Surface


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
    return result


def _clustered(surface: Surface, cells: int) -> Surface:
    """Merge the corners in each cell of a grid: a rough reduction, but one that takes seconds for millions of faces."""
    ids = surface.vertex_ids(cells)
    kept = (ids != np.roll(ids, 1, axis=1)).all(axis=1)
    kept[kept] = firsts(group_ids(*np.sort(ids[kept], axis=1).T))
    sums = [np.bincount(ids.ravel(), surface.corners[..., axis].ravel()) for axis in range(3)]
    centres = (np.stack(sums, axis=1) / np.bincount(ids.ravel())[:, None]).astype(np.float32)
    return replace(surface[kept], corners=centres[ids[kept]])
