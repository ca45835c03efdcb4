"""Choosing Objaverse objects, repeatably."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from viewsphere.assets.downloads.objaverse_cache import ObjaverseCache
from viewsphere.assets.downloads.settings import ObjaverseSettings
from viewsphere.support.errors import UserError, some, unknown
from viewsphere.support.progress import say
from viewsphere.support.seeds import seed_of
from viewsphere.support.tables import fold, read_table, read_text

DIVERSITY = (
    *("airplane", "backpack", "basket", "bed", "bicycle", "bread", "cabinet", "cake", "camera", "candle"),
    *("car_(automobile)", "chair", "clock", "cone", "frying_pan", "hat", "jacket", "laptop_computer"),
    *("microwave_oven", "motorcycle", "pie", "pizza", "sandwich", "shirt", "shoe", "sofa", "street_sign"),
    *("sweat_pants", "table", "television_set", "trash_can", "truck"),
)
_UID = re.compile(r"[0-9a-f]{32}")
_LICENCES = {"cc0": "CC0 1.0"} | {name: f"CC {name.upper()} 4.0" for name in ("by", "by-sa", "by-nc", "by-nc-sa")}


@dataclass(frozen=True)
class Choice:
    uid: str
    category: str
    #: Its path in the Hub's data set.
    remote: str
    title: str
    author: str
    licence: str
    url: str

    @property
    def file(self) -> str:
        """In the source folder. The extra level keeps a long list of uids out of one huge folder."""
        return f"{re.sub(r'[^0-9a-z()_ -]', '_', self.category)}/{self.uid[0]}/{self.uid}.glb"


def choose(settings: ObjaverseSettings, cache: ObjaverseCache) -> list[Choice]:
    candidates = _listed(settings.uids) if settings.uids else _in_categories(settings, cache)
    (paths,) = cache.tables(["object-paths.json.gz"])
    if strange := [uid for uid in candidates if uid not in paths]:
        if settings.uids:
            raise UserError(f"{settings.uids} lists uids that Objaverse 1.0 does not have: {some(strange)}.")
        candidates = {uid: category for uid, category in candidates.items() if uid in paths}
    if not (settings.licences or settings.max_megabytes or settings.max_triangles):
        candidates = _first(candidates, settings)  # Then fewer of the large metadata files are needed.

    allowed = {}
    for table in cache.tables(sorted({f"metadata/{paths[uid].split('/')[1]}.json.gz" for uid in candidates})):
        for uid in table.keys() & candidates.keys():
            if _passes(record := table[uid], settings):
                user, licence = record.get("user") or {}, record.get("license") or ""
                credit = (record.get("name") or "", user.get("displayName") or user.get("username") or "")
                allowed[uid] = Choice(
                    uid,
                    candidates[uid],
                    paths[uid],
                    *credit,
                    _LICENCES.get(licence, licence),
                    record.get("viewerUrl") or "",
                )
    chosen = _first({uid: choice.category for uid, choice in allowed.items()}, settings)
    if not chosen:
        raise UserError("No object passes these filters.")
    counts = Counter(chosen.values())
    if short := sorted(name for name in set(candidates.values()) if counts[name] < (settings.per_category or 1)):
        say(f"fewer objects than asked for: {some((f'{name} ({counts[name]})' for name in short), 40)}")
    return sorted((allowed[uid] for uid in chosen), key=lambda choice: choice.file)


def _first(candidates: dict[str, str], settings: ObjaverseSettings) -> dict[str, str]:
    by_category = defaultdict(list)
    for uid in sorted(candidates, key=lambda uid: (seed_of("objaverse", settings.seed, uid), uid)):
        by_category[candidates[uid]].append(uid)
    return {uid: category for category, uids in by_category.items() for uid in uids[: settings.per_category]}


def _passes(record: dict[str, Any], settings: ObjaverseSettings) -> bool:
    """An object whose size is not recorded passes no limit on it."""
    glb = (record.get("archives") or {}).get("glb") or {}
    limits = {"size": settings.max_megabytes and settings.max_megabytes * 1e6, "faceCount": settings.max_triangles}
    fits = all(glb.get(fact) is not None and glb[fact] <= most for fact, most in limits.items() if most)
    return fits and (not settings.licences or record.get("license") in settings.licences)


def _in_categories(settings: ObjaverseSettings, cache: ObjaverseCache) -> dict[str, str]:
    (annotations,) = cache.tables(["lvis-annotations.json.gz"])
    lvis = {fold(name): set(uids) for name, uids in annotations.items()}
    names = {name.replace(" ", "_") for name in (*settings.categories, *(DIVERSITY if settings.preset else ()))}
    if strange := sorted(names - lvis.keys()):
        raise unknown("LVIS category", strange[0], lvis)
    uses = Counter(uid for name in names for uid in lvis[name])
    if doubtful := sum(count > 1 for count in uses.values()):
        say(f"left out {doubtful} objects that LVIS files under two of these categories")
    if empty := sorted(name for name in names if not any(uses[uid] == 1 for uid in lvis[name])):
        raise UserError(f"LVIS has no object that is only in {some(empty)}.")
    return {uid: name for name in names for uid in lvis[name] if uses[uid] == 1}


def _listed(path: Path) -> dict[str, str]:
    lines = read_text(path).splitlines()
    if any(re.search(r"\buid\b", line, re.IGNORECASE) for line in lines[:10]):
        rows = list(read_table(path, ["uid"]))
    else:
        rows = [
            (number, {"uid": line.strip("\"',; \t")}) for number, line in enumerate(lines, 1) if line.strip(",; \t")
        ]
    listed: dict[str, str] = {}
    for line, row in rows:
        uid, category = row.get("uid", "").lower().removesuffix(".glb"), fold(row.get("category") or "objects")
        if not _UID.fullmatch(uid):
            raise UserError(f"{path}, line {line}: {uid!r} is not a uid, which has 32 hexadecimal digits.")
        if listed.setdefault(uid, category) != category:
            raise UserError(f"{path}, line {line}: {uid} is listed under {listed[uid]!r} too.")
    return listed
