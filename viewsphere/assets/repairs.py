"""Mending the geometry faults that render as black, mottled or off-centre. Each mend adds a note to `repairs`."""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from viewsphere.assets.limits import Unusable
from viewsphere.assets.surface import Surface

# Far below a pixel, which spans 0.0045 at 256 px, and far above the rounding of a ray or a depth buffer.
_LEAST_LIFT, _MOST_LIFT = 4e-5, 1.6e-4


def without_broken_faces(surface: Surface, repairs: set[str]) -> Surface:
    finite = np.isfinite(surface.corners).all(axis=(1, 2))
    if not finite.all():
        repairs.add("removed faces with coordinates that are not numbers")
    surface = surface[finite]
    surface = surface[surface.areas > 0]
    if not len(surface):
        raise Unusable("none of its faces has any area")
    return surface


def without_strays(surface: Surface, repairs: set[str]) -> Surface:
    """Drop specks and spikes that lie far beyond everything else, and would shrink the object to a dot."""
    centre = np.median(surface.corners[:: len(surface) // 50_000 + 1].reshape(-1, 3), axis=0)
    distances = np.linalg.norm(surface.corners - centre, axis=2)
    ranked = np.sort(distances, axis=None)[distances.size // 2 :]
    for last in np.flatnonzero((ranked[1:] > 3 * ranked[:-1]) & (ranked[:-1] > 0)):
        near = distances <= ranked[last]
        body, detached = near.all(axis=1), ~near.any(axis=1)
        # A pole under a detailed sign is also a few far corners, so a joined part must be very far indeed.
        spikes = ~body & ~detached
        tips = len(np.unique(surface.corners[spikes][~near[spikes]], axis=0))
        only_spikes = not spikes.any() or (ranked[last + 1] > 20 * ranked[last] and tips <= 3 + len(surface) // 1000)
        if only_spikes and surface.areas[detached].sum() < 0.01 * surface.areas[body].sum():
            repairs.add(f"removed {np.count_nonzero(~body)} stray faces far from the rest")
            return surface[body]
    return surface


def without_shells(surface: Surface, one_sided: list[int], repairs: set[str]) -> Surface:
    """Drop inside-out shells around the object: cartoon outlines and sky domes.

    A viewer culls the near side of these one-sided materials. Cycles would show nothing else.
    """
    for material in one_sided:
        if not (own := surface.materials == material).any() or own.all():
            continue
        flux = surface.facing[own] * surface.areas[own, None]
        corners, area = surface.corners[own], surface.areas[own].sum()
        is_closed = np.linalg.norm(flux.sum(axis=0)) < 0.1 * area
        heights = np.einsum("fx,fx->f", flux, corners[:, 0] - corners[:, 0].mean(axis=0))
        if not is_closed or heights.sum() > -0.05 * np.abs(heights).sum():  # Their sum is three times the volume.
            continue
        (low, high), (inner_low, inner_high) = surface[own].bounds(), surface[~own].bounds()
        slack = 0.025 * (high - low).max()
        is_dome = (low + slack < inner_low).all() and (high - slack > inner_high).all()
        gaps = KDTree(surface.corners[~own].reshape(-1, 3)).query(corners[:: len(corners) // 1000 + 1, 0])[0]
        is_large = np.linalg.norm(high - low) > 0.7 * np.linalg.norm(inner_high - inner_low)  # Unlike a cabin's lining.
        if is_dome or (is_large and np.mean(gaps < slack) > 0.9):
            repairs.add("removed an inside-out shell that would hide it")
            surface = surface[~own]
    return surface


def group_ids(*columns: np.ndarray) -> np.ndarray:
    """Numbers from 0 up, equal where all the integer columns are."""
    key = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        key = (key ^ (key >> np.uint64(29)) ^ column.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    return np.unique(key, return_inverse=True)[1]


def firsts(groups: np.ndarray) -> np.ndarray:
    first = np.zeros(len(groups), bool)
    first[np.unique(groups, return_index=True)[1]] = True
    return first


def without_copies(surface: Surface, repairs: set[str]) -> tuple[Surface, np.ndarray]:
    """Keep one of each set of coincident faces, or one a side where the two sides look different.

    Also returns which of the kept faces are such back-to-back twins.
    """
    ids = surface.vertex_ids(50_021)  # Coarse enough for corners that differ only by rounding.
    place = group_ids(*np.sort(ids, axis=1).T)
    if place.max() + 1 == len(surface):
        return surface, np.zeros(len(surface), bool)
    winding = (ids[:, 0] < ids[:, 1]) ^ (ids[:, 1] < ids[:, 2]) ^ (ids[:, 2] < ids[:, 0])
    paint = [np.rint(np.nan_to_num(layer.sum(axis=1)) * 1000).astype(np.int64).T for layer in surface.layers.values()]
    kept = firsts(group_ids(place, winding))
    kept[kept] = firsts(group_ids(place, surface.materials, *(column for part in paint for column in part))[kept])
    repairs.add("separated or merged doubled faces")
    return surface[kept], np.bincount(place[kept])[place[kept]] > 1


def with_sheets_apart(surface: Surface, twins: np.ndarray) -> Surface:
    """Lift coplanar sheets off each other along their normals, the smaller ones further.

    Cycles has no culling, so coincident faces show at random and shadow each other.
    """
    facing, count = surface.facing, len(surface)
    side = np.where(facing @ [0.53, 0.31, 0.79] > 0, 1, -1)
    normal = facing * side[:, None]
    height = np.einsum("fx,fx->f", normal, surface.corners[:, 0])
    plane = group_ids(*np.floor(normal * 300 + 0.318).astype(int).T, np.floor(height * 2e4 + 0.318).astype(int))
    joints = group_ids(surface.vertex_ids().ravel(), *(np.repeat(c, 3) for c in (plane, side, surface.materials)))
    links = (np.ones(3 * count, bool), (np.repeat(np.arange(count), 3), count + joints))
    sheet = connected_components(coo_matrix(links, shape=(4 * count, 4 * count)), directed=False)[1][:count]
    _, first, sheet = np.unique(sheet, return_index=True, return_inverse=True)

    sheet_plane = plane[first]
    order = np.lexsort((-np.bincount(sheet, surface.areas), sheet_plane))
    rank = np.empty(len(first), int)
    rank[order] = np.arange(len(first)) - np.searchsorted(sheet_plane[order], sheet_plane[order])
    others = (np.bincount(sheet_plane)[sheet_plane] - 1)[sheet]
    lift = (_LEAST_LIFT + (_MOST_LIFT - _LEAST_LIFT) * rank[sheet] / np.maximum(others, 1)) * ((others > 0) | twins)
    return replace(surface, corners=surface.corners + (facing * lift[:, None]).astype(np.float32)[:, None])


def with_sound_normals(surface: Surface, repairs: set[str]) -> Surface:
    """Turn normals that point into their face, and replace those that point along it or nowhere."""
    normals = np.nan_to_num(surface.normals, posinf=0, neginf=0)
    normals = normals / np.maximum(np.linalg.norm(normals, axis=2, keepdims=True), 1e-20)
    agreement = np.einsum("fcx,fx->fc", normals, surface.facing)[..., None]
    if surface.areas @ (agreement < 0.1).mean(axis=(1, 2)) > 0.02 * surface.areas.sum():
        repairs.add("corrected normals")
    inverted = agreement.sum(axis=1, keepdims=True) < 0
    normals, agreement = np.where(inverted, -normals, normals), np.where(inverted, -agreement, agreement)
    return replace(surface, normals=np.where(agreement < 0.1, surface.facing[:, None], normals))
