"""Recognising ShapeNetCore: v1 and v2 as folders or zips, and the GLB edition."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path, PurePosixPath

from viewsphere.assets.limits import check_bytes
from viewsphere.assets.source import Source
from viewsphere.support.identity import digest

_V2_SYNSETS = """02691156 airplane, 02747177 trash bin, 02773838 bag, 02801938 basket, 02808440 bathtub, 02818832 bed,
02828884 bench, 02843684 birdhouse, 02871439 bookshelf, 02876657 bottle, 02880940 bowl, 02924116 bus, 02933112 cabinet,
02942699 camera, 02946921 can, 02954340 cap, 02958343 car, 02992529 cellphone, 03001627 chair, 03046257 clock,
03085013 keyboard, 03207941 dishwasher, 03211117 display, 03261776 earphone, 03325088 faucet, 03337140 file cabinet,
03467517 guitar, 03513137 helmet, 03593526 jar, 03624134 knife, 03636649 lamp, 03642806 laptop, 03691459 loudspeaker,
03710193 mailbox, 03759954 microphone, 03761084 microwave, 03790512 motorbike, 03797390 mug, 03928116 piano,
03938244 pillow, 03948459 pistol, 03991062 flowerpot, 04004475 printer, 04074963 remote, 04090263 rifle,
04099429 rocket, 04225987 skateboard, 04256520 sofa, 04330267 stove, 04379243 table, 04401088 telephone,
04460130 tower, 04468005 train, 04530566 watercraft, 04554684 washer"""
V2_SYNSETS = {entry.strip()[:8]: entry.strip()[9:] for entry in _V2_SYNSETS.split(",")}
SYNSETS = V2_SYNSETS | {"02834778": "bicycle", "02858304": "boat"}

#: Where each version keeps a model's mesh, and which way that faces. +Y is up in all.
_FRONTS = {"models/model_normalized.obj": "-Z", "model.obj": "+X"}
_CREDIT = {"author": "ShapeNet (Chang et al., 2015)", "licence": "ShapeNet terms of use: non-commercial research"}
_NO_MESH = "this ShapeNet folder has no mesh"


def is_synset(path: Path) -> bool:
    return path.name in SYNSETS if path.is_dir() else path.stem in SYNSETS and path.suffix.lower() == ".zip"


def models_in(synset: Path, place: PurePosixPath) -> Iterator[Source]:
    """The models of one synset's folder or zip, which lies in the folder `place` of the source."""
    category = SYNSETS[synset.stem]

    def model(name: str, path: Path, root: Path, mesh: str | None, member: str = "") -> Source:
        front, problem = (_FRONTS[mesh], "") if mesh else ("", _NO_MESH)
        return Source(
            str(place / synset.stem / name), category, path, root, member, "+Y", front, **_CREDIT, problem=problem
        )

    if synset.is_dir():
        for folder in sorted(path for path in synset.iterdir() if path.is_dir() and not path.name.startswith(".")):
            mesh = next((mesh for mesh in _FRONTS if (folder / mesh).is_file()), None)
            yield model(folder.name, folder / (mesh or ""), folder, mesh)
    elif not synset.with_suffix("").is_dir():  # Where it has been unpacked, the folder stands for it.
        try:
            models = _contents(synset, synset.stat().st_mtime_ns)[1]
        except zipfile.BadZipFile:
            yield Source(str(place / synset.name), category, synset, synset, problem="the zip is damaged or cut short")
            return
        for name, files in sorted(models.items()):
            mesh = next((mesh for mesh in _FRONTS if mesh in files), None)
            yield model(name, synset, synset, mesh, f"{name}/{mesh}")


def with_glb_edition(source: Source) -> Source:
    """Its layout is that of an Objaverse download, which has no common front, so a folder's name must tell."""
    is_model = source.suffix == ".glb" and re.fullmatch(r"[0-9a-f-]{24,40}", source.path.stem)
    if not (is_model and re.search(r"shapenet(core)?[-_. ]?glb", str(source.path.parent), re.IGNORECASE)):
        return source
    category = source.path.parent.name.lower().replace("_", " ")
    return replace(source, category=category, up="+Y", front="-Z", author=_CREDIT["author"], licence=_CREDIT["licence"])


@lru_cache(maxsize=2)
def _contents(path: Path, changed: int) -> tuple[zipfile.ZipFile, dict[str, dict[str, zipfile.ZipInfo]]]:
    """The open zip, and each model's files by their paths in its folder. Reading a zip's list takes a second."""
    archive = zipfile.ZipFile(path)
    models: dict[str, dict[str, zipfile.ZipInfo]] = defaultdict(dict)
    for info in archive.infolist():
        parts = PurePosixPath(info.filename).parts
        parts = parts[parts.index(path.stem) + 1 :] if path.stem in parts else parts
        is_plain = not any(part.startswith((".", "/", "__MACOSX")) for part in PurePosixPath(info.filename).parts)
        if is_plain and len(parts) > (0 if info.is_dir() else 1):
            models[parts[0]] |= {} if info.is_dir() else {"/".join(parts[1:]): info}
    return archive, models


def _files_of(source: Source) -> tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]:
    archive, models = _contents(source.path, source.path.stat().st_mtime_ns)
    files = {name: info for name, info in models[source.member.split("/")[0]].items() if not name.endswith(".binvox")}
    check_bytes(sum(info.file_size for info in files.values()))
    return archive, files


def zipped_content(source: Source) -> str:
    """A hash of a zipped model's files, from the zip's own checksums."""
    return digest({name: (info.CRC, info.file_size) for name, info in _files_of(source)[1].items()})


def unzipped(source: Source, folder: Path) -> Source:
    archive, files = _files_of(source)
    for name, info in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(archive.read(info))
    return replace(source, path=folder / source.member.split("/", 1)[1], root=folder, member="")
