"""A data set's card: what it holds, under which licences, and the command that remakes it."""

import re
import shlex
from collections import Counter
from pathlib import Path
from typing import Any

from viewsphere.render.plan import Plan
from viewsphere.render.settings import RenderSettings
from viewsphere.support.files import write_bytes
from viewsphere.support.tables import write_table

CARD, ATTRIBUTION = "CARD.md", "attribution.csv"


def write_card(folder: Path, plan: Plan, description: dict[str, Any]) -> None:
    rows = [("object", asset.id, asset.author, asset.licence) for asset in plan.objects]
    rows += [("scene", scene.name, scene.author, scene.licence) for scene in plan.scenes + plan.lights]
    stated = [(kind, name, author or "not stated", terms or "not stated") for kind, name, author, terms in rows]
    write_table(folder / ATTRIBUTION, ["kind", "name", "author", "licence"], sorted(stated))

    settings, licences = plan.settings, Counter((kind, terms) for kind, _, _, terms in stated)
    versions = "; ".join(", ".join(f"{k} {v}" for k, v in made.items()) for made in description["versions"])
    lines = [
        "# A viewsphere data set",
        "",
        f"{description['count']:,} images of {settings.size} px, of {len(plan.objects):,} objects in "
        f"{len(plan.scenes):,} scenes. The split is {settings.split}, and the views are {_text(settings.views)}.",
        "",
        f"- Classes: {_text(', '.join(plan.classes))}",
        f"- Objects that failed: {len(description['failed'])}",
        f"- Identity: {description['identity']}",
        f"- Made with: {_text(versions)}",
        "",
        "## Licences",
        "",
        f"{ATTRIBUTION} gives each object's and scene's author. The images are under all of these terms.",
        "",
        "| kind | licence | count |",
        "|---|---|---|",
        *(f"| {kind} | {_text(terms)} | {count} |" for (kind, terms), count in sorted(licences.items())),
        "",
        "## Remaking it",
        "",
        f"    {remake_command(settings)}",
        "",
        f"ASSETS is what `viewsphere prepare --detail {plan.detail}` makes of the same meshes. Other names in capitals "
        "stand for the same files as before. dataset.json has the hash of every mesh and scene.",
    ]
    write_bytes(folder / CARD, "\n".join([*lines, ""]).encode(errors="replace"))


def remake_command(settings: RenderSettings) -> str:
    words = ["viewsphere", "render", "ASSETS", "--out", "DATASET"]
    for name, value in settings:
        if name not in settings.model_fields_set or value is None or value is False or value == ():
            continue
        words.append(f"--{name.replace('_', '-')}")
        if isinstance(value, Path) or (name == "scenes" and Path(value).is_dir()):
            words.append(name.upper())
        elif value is not True:
            words += [",".join(value)] if name == "passes" else map(str, value if isinstance(value, tuple) else [value])
    return shlex.join(words)


def _text(text: str) -> str:
    """As Markdown that shows just this text."""
    return re.sub(r"([\\`*_\[\]<>|&$~!#])", r"\\\1", " ".join(text.split()))
