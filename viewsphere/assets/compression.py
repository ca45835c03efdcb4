"""Undoing Draco and meshopt in a glTF document. Blender's wheels lack a decoder for one (4.5) or both (5.2)."""

from collections.abc import Callable
from typing import Any

import DracoPy
import meshopt
import numpy as np

from viewsphere.assets.limits import check_bytes

_DRACO, _MESHOPT = "KHR_draco_mesh_compression", ("EXT_meshopt_compression", "KHR_meshopt_compression")
_TYPES = {5120: np.int8, 5121: np.uint8, 5122: np.int16, 5123: np.uint16, 5125: np.uint32, 5126: np.float32}
COMPRESSIONS = {_DRACO, *_MESHOPT}


def decompress(document: dict[str, Any], read_buffer: Callable[[int], bytes]) -> bytes:
    """Point the document at plain data in one more buffer, whose contents are returned."""
    plain, views = bytearray(), document["bufferViews"]

    def packed(view: dict[str, Any]) -> bytes:
        start = view.get("byteOffset", 0)
        return read_buffer(view["buffer"])[start : start + view["byteLength"]]

    def add(values: np.ndarray) -> dict[str, int]:
        place = {"buffer": len(document["buffers"]), "byteOffset": len(plain), "byteLength": values.nbytes}
        plain.extend(values.tobytes() + bytes(-values.nbytes % 4))
        return place

    for view in views:
        for name in set(_MESHOPT) & set(view.get("extensions", ())):
            how = view["extensions"].pop(name)
            check_bytes(len(plain) + how["count"] * how["byteStride"])
            sieve = None if how.get("filter", "NONE") == "NONE" else how["filter"]
            view |= add(meshopt.decode_gltf_buffer(packed(how), how["count"], how["byteStride"], how["mode"], sieve))

    for primitive in (primitive for mesh in document.get("meshes", []) for primitive in mesh["primitives"]):
        if how := primitive.get("extensions", {}).pop(_DRACO, None):
            mesh = DracoPy.decode(packed(views[how["bufferView"]]))
            decoded = {
                primitive["attributes"][n]: mesh.get_attribute_by_unique_id(i)["data"]
                for n, i in how["attributes"].items()
            }
            decoded |= {primitive["indices"]: mesh.faces.ravel()} if "indices" in primitive else {}
            for number, values in decoded.items():
                accessor = document["accessors"][number]
                accessor |= {"bufferView": len(views), "byteOffset": 0, "count": len(values)}
                if values.ndim == 1:
                    accessor["componentType"] = 5125  # Decoding can add vertices, past what the stated type holds.
                views.append(add(values.astype(_TYPES[accessor["componentType"]])))

    for listing in ("extensionsUsed", "extensionsRequired"):
        document[listing] = [name for name in document.get(listing, []) if name not in COMPRESSIONS]
    return bytes(plain)
