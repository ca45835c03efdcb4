"""Rewriting an OBJ's material library into what its author meant, before Blender reads it."""

import os
import posixpath
import re
from pathlib import Path

from viewsphere.assets.companions import Companions
from viewsphere.assets.textures import has_cut_outs

_LIBRARY = re.compile(rb"^[ \t]*mtllib[ \t]*(.*?)[ \t]*\r?$", re.MULTILINE)
_OPTIONS = re.compile(r"(?:-(?:imfchan|type|clamp|blend[uv]|cc)\s+\S+\s*|-[a-z]+(?:\s+-?[\d.]+(?=\s))+\s*)*")
# Left out: `illum` and `Ka`, which Blender turns into metal and glass, and `Tr`, which exporters invert at will.
_VALUES = {name.lower(): name for name in ("newmtl", "Kd", "Ks", "Ke", "Ns", "d", "Pr", "Pm")}
_MAPS = {name.lower(): name for name in ("map_Kd", "map_d", "map_Ke", "map_Pr", "map_Pm", "map_Bump")}
_MAPS |= {"bump": "map_Bump", "norm": "map_Bump"}


def stage_obj(companions: Companions, scratch: Path, repairs: set[str]) -> Path:
    """A copy of the OBJ in `scratch` that names only files in `scratch`."""
    text = companions.mesh.read_bytes().removeprefix(b"\xef\xbb\xbf")
    named = [os.fsdecode(name) for name in dict.fromkeys(_LIBRARY.findall(text))]
    lines = []
    for name in named or [f"{companions.mesh.stem}.mtl"]:
        # One line may name a library with spaces in its name, or several libraries.
        guesses = ([name], name.split(), [f"{companions.mesh.stem}.mtl"])
        found = next((f for guess in guesses if (f := {n: p for n in guess if (p := companions.find(n))})), {})
        if named and not found:
            repairs.add(f"the material library {name} is missing: plain grey instead")
        for library_name, library in found.items():
            folder = posixpath.dirname(library_name.replace("\\", "/"))
            lines += _rewrite(library, folder, companions, scratch, repairs)
    (scratch / "staged.mtl").write_bytes(os.fsencode("\n".join(lines) + "\n"))
    with (scratch / "staged.obj").open("wb") as staged:
        staged.writelines([b"mtllib staged.mtl\n", text.replace(b"mtllib", b"#tllib"), b"\n"])
    return scratch / "staged.obj"


def _rewrite(library: Path, folder: str, companions: Companions, scratch: Path, repairs: set[str]) -> list[str]:
    lines: list[str] = []
    for line in os.fsdecode(library.read_bytes()).removeprefix("\ufeff").splitlines():
        word, rest = [*line.strip().split(maxsplit=1), "", ""][:2]
        if word.lower() in _VALUES:
            lines.append(f"{_VALUES[word.lower()]} {rest}")
        elif kind := _MAPS.get(word.lower()):
            options = match[0] if (match := _OPTIONS.match(rest)) else ""
            name = rest.removeprefix(options)
            if not (texture := companions.find(posixpath.join(folder, name))):
                repairs.add(f"the texture {name} is missing: plain colour instead")
                continue
            link = scratch / f"{len(list(scratch.iterdir()))}" / re.sub(r"[^\w.]", "_", texture.name)
            link = next((known for known in scratch.glob(f"*/{link.name}") if known.samefile(texture)), link)
            if not link.exists():
                link.parent.mkdir()
                link.symlink_to(texture)
            lines.append(f"{kind} {options}{link.relative_to(scratch)}")
            if kind == "map_Kd" and has_cut_outs(texture):  # Viewers honour this without a map_d.
                lines.append(f"map_d {options}{link.relative_to(scratch)}")
    return lines
