"""Checking a glTF file from its JSON alone, before Blender spends time on it."""

import json
import shutil
import struct
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote, unquote

from viewsphere.assets.companions import Companions
from viewsphere.assets.limits import Unusable, check_triangles

_TRIANGLES, _STRIP, _FAN = 4, 5, 6


def read_document(file: BinaryIO) -> dict[str, Any]:
    """The JSON of a .gltf or .glb file. In a GLB, this leaves `file` at the binary chunk's header."""
    head = file.read(20)
    is_binary = head[:4] == b"glTF" and len(head) == 20
    try:
        document = json.loads(file.read(struct.unpack_from("<I", head, 12)[0]) if is_binary else head + file.read())
        version = document["asset"]["version"]
    except (ValueError, KeyError, TypeError):
        raise Unusable("it is not a glTF 2 file, or is cut short") from None
    if not str(version).startswith("2"):
        raise Unusable(f"it is glTF {version}, and only version 2 can be read")
    if is_binary and struct.unpack_from("<I", head, 8)[0] > Path(file.name).stat().st_size:
        raise Unusable("it is cut short: download it again")
    return document


def stage_gltf(companions: Companions, scratch: Path, reads_meshopt: bool) -> Path:
    """The file itself if it is self-contained, and otherwise a copy that names only files in `scratch`."""
    with companions.mesh.open("rb") as file:
        document = read_document(file)
        required = document.get("extensionsRequired", [])
        if "KHR_texture_basisu" in required:
            raise Unusable("its textures are KTX2, which Blender cannot read: export it with PNG or JPEG textures")
        if any(name.endswith("_meshopt_compression") for name in required) and not reads_meshopt:
            raise Unusable("it is compressed with meshopt, which needs Blender 5.2: prepare it on Python 3.13")
        check_triangles(_count_triangles(document))

        outside = [
            (kind, item)
            for kind in ("buffers", "images")
            for item in document.get(kind, [])
            if not item.get("uri", "data:").startswith("data:")
        ]
        if not outside:
            return companions.mesh
        for number, (kind, item) in enumerate(outside):
            name = unquote(item["uri"])
            link = scratch / str(number) / (Path(name.replace("\\", "/")).name.strip(".") or "unnamed")
            link.parent.mkdir()
            if found := companions.find(name) or companions.find(item["uri"]):
                link.symlink_to(found)
            elif kind == "buffers":
                raise Unusable(f"its data file {name} is missing, or lies outside the source folder")
            item["uri"] = quote(link.relative_to(scratch).as_posix())
        text = json.dumps(document).encode()
        text += b" " * (-len(text) % 4)
        size = 20 + len(text) + companions.mesh.stat().st_size - file.tell()
        with (scratch / "staged.glb").open("wb") as staged:
            staged.write(struct.pack("<4sIII4s", b"glTF", 2, size, len(text), b"JSON") + text)
            shutil.copyfileobj(file, staged)
    return scratch / "staged.glb"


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
