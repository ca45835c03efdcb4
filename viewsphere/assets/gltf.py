"""Checking a glTF file from its JSON alone, and rewriting it into one that Blender can safely read."""

import base64
import json
import struct
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from viewsphere.assets.companions import Companions
from viewsphere.assets.compression import COMPRESSIONS, decompress
from viewsphere.assets.gltf_document import read_document
from viewsphere.assets.limits import Unusable, check_triangles

_TRIANGLES, _STRIP, _FAN = 4, 5, 6


def stage_gltf(companions: Companions, scratch: Path) -> Path:
    """The file itself if it is plain and self-contained, and otherwise a copy that names only files in `scratch`."""
    with companions.mesh.open("rb") as file:
        document = read_document(file)
        if "KHR_texture_basisu" in document.get("extensionsRequired", []):
            raise Unusable("its textures are KTX2, which Blender cannot read: export it with PNG or JPEG textures")
        check_triangles(_count_triangles(document))
        is_compressed = COMPRESSIONS & set(document.get("extensionsUsed", []))
        if not (_link_companions(document, companions, scratch) or is_compressed):
            return companions.mesh
        binary_chunk = file.read()

    @cache
    def read_buffer(number: int) -> bytes:
        if not (uri := document["buffers"][number].get("uri")):
            return binary_chunk[8:]
        return (
            base64.b64decode(uri.partition(",")[2])
            if uri.startswith("data:")
            else (scratch / unquote(uri)).read_bytes()
        )

    if is_compressed:
        size = (scratch / "plain.bin").write_bytes(decompress(document, read_buffer))
        document["buffers"].append({"uri": "plain.bin", "byteLength": size})
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    header = struct.pack("<4sIII4s", b"glTF", 2, 20 + len(text) + len(binary_chunk), len(text), b"JSON")
    (scratch / "staged.glb").write_bytes(header + text + binary_chunk)
    return scratch / "staged.glb"


def _link_companions(document: dict[str, Any], companions: Companions, scratch: Path) -> int:
    """Point each URI at a link in `scratch`, and count them. A missing image's link is left dangling."""
    outside = [
        (kind, item)
        for kind in ("buffers", "images")
        for item in document.get(kind, [])
        if not item.get("uri", "data:").startswith("data:")
    ]
    for number, (kind, item) in enumerate(outside):
        name = unquote(item["uri"])
        link = scratch / str(number) / (Path(name.replace("\\", "/")).name.strip(".") or "unnamed")
        link.parent.mkdir()
        if found := companions.find(name) or companions.find(item["uri"]):
            link.symlink_to(found)
        elif kind == "buffers" and not COMPRESSIONS & set(item.get("extensions", ())):  # Not a mere fallback.
            raise Unusable(f"its data file {name} is missing, or lies outside the source folder")
        item["uri"] = quote(link.relative_to(scratch).as_posix())
    return len(outside)


def _count_triangles(document: dict[str, Any]) -> int:
    counts = [accessor["count"] for accessor in document.get("accessors", [])]
    total = 0
    for node in document.get("nodes", []):
        copies = node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}).get("attributes", {})
        for primitive in document["meshes"][node["mesh"]]["primitives"] if "mesh" in node else []:
            accessor = primitive.get("indices", primitive["attributes"].get("POSITION"))
            share = {_TRIANGLES: 3, _STRIP: 1, _FAN: 1}.get(primitive.get("mode", _TRIANGLES))
            if share and accessor is not None:
                total += counts[accessor] // share * max((counts[a] for a in copies.values()), default=1)
    return total
