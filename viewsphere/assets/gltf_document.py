"""The JSON part of a glTF file."""

import json
import struct
from pathlib import Path
from typing import Any, BinaryIO

from viewsphere.assets.limits import Unusable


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
