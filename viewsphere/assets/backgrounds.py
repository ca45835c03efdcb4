"""A user's own scenes: panoramas and photos, in a folder for each kind of scene."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from viewsphere.assets.catalog import Scene
from viewsphere.assets.manifest import manifest_rows
from viewsphere.assets.panoramas import HIGH_RANGE, read_panorama
from viewsphere.assets.scene_kinds import kind_name
from viewsphere.support.errors import UserError, some
from viewsphere.support.files import cache_root, sha256, write_json
from viewsphere.support.hardware import allotted_cores
from viewsphere.support.progress import progress, say
from viewsphere.support.seeds import name_of

_SUFFIXES = (*HIGH_RANGE, ".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp")
_WRAPPERS = {"sun397", "places365", "places365_standard", "data_256", "data_large", "train", "val", "test", "images"}


def find_scenes(folder: Path) -> list[Scene]:
    """Every readable scene under `folder`. What is learnt of each file is cached while its size and time stand."""
    folder = folder.absolute()
    names = sorted(
        Path(parent, name).relative_to(folder).as_posix()
        for parent, _, names in os.walk(folder, followlinks=True)
        for name in names
        if name.lower().endswith(_SUFFIXES) and not name.startswith(".")
    )
    cache = cache_root() / "scenes" / f"{name_of(str(folder))}.json"
    known = json.loads(cache.read_bytes()) if cache.is_file() else {}

    def inspect(name: str) -> list:
        status = (folder / name).stat()
        stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        return known[name] if known.get(name, [0])[0] == stamp else [stamp, sha256(folder / name), _form(folder / name)]

    facts = {}
    with ThreadPoolExecutor(len(allotted_cores())) as threads, progress("read scenes", len(names)) as advance:
        for name, fact in zip(names, threads.map(inspect, names), strict=True):
            facts[name] = fact
            advance(1)
    if facts != known:
        write_json(cache, facts)

    credits = {name: row for _, name, row in manifest_rows(folder, names)}
    scenes, unusable = [], []
    for name, (_, checksum, form) in facts.items():
        if form in ("panorama", "photo"):
            row = credits.get(name, {})
            kind = kind_name(row.get("kind") or _kind(name) or folder.resolve().name)
            credit = (row.get("author", ""), row.get("licence", ""))
            scenes.append(Scene(name, kind, str(folder / name), checksum, *credit, is_panorama=form == "panorama"))
        else:
            unusable.append(f"{name} ({form})")
    if unusable:
        say(f"left out {len(unusable)} scenes: {some(unusable)}")
    if not scenes:
        raise UserError(f"{folder} holds no usable scene. The formats are: {' '.join(_SUFFIXES)}.")
    return scenes


def _kind(name: str) -> str:
    """SUN397 and Places365 file their kinds under a first letter, as in a/apartment_building/outdoor."""
    parts = name.split("/")[:-1]
    while parts and (parts[0].lower() in _WRAPPERS or (len(parts) > 1 and len(parts[0]) == 1)):
        del parts[0]
    return "/".join(parts)


def _form(path: Path) -> str:
    """Either "panorama", "photo", or why the file cannot be used."""
    try:
        if path.suffix.lower() in HIGH_RANGE:
            light = read_panorama(path, 64).light
            return "panorama" if light.any() else "it is all black"
        with Image.open(path) as image:
            width, height = image.size
            image.draft("L", (width // 8 + 1, height // 8 + 1))
            grey = np.asarray(image.convert("L").resize((min(image.width, 256), 64), Image.Resampling.BOX), float)
    except (OSError, ValueError, RuntimeError, SyntaxError, Image.DecompressionBombError) as error:
        return f"it cannot be read: {error}"
    if width != 2 * height or width < 256:
        return "photo"
    # Plenty of photos are twice as wide as high. Only in a panorama do the two sides join up.
    seam = np.abs(grey[:, 0] - grey[:, -1]).mean()
    return "panorama" if seam <= 1.5 * np.percentile(np.abs(np.diff(grey)).mean(axis=0), 95) + 0.5 else "photo"
