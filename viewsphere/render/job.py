"""`render`: hand a plan's missing shards to workers, and write what comes back."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from viewsphere import __version__
from viewsphere.render.crew import Crew
from viewsphere.render.plan import Plan, Span
from viewsphere.render.settings import RenderSettings
from viewsphere.shards.integrity import check_shards
from viewsphere.shards.layout import DESCRIPTION, FORMAT_VERSION, Index, read_description
from viewsphere.shards.reader import Dataset
from viewsphere.shards.writer import write_shard
from viewsphere.support.errors import UserError, naming_missing_extras, some
from viewsphere.support.files import StrPath, claiming, write_json
from viewsphere.support.identity import digest, require_same
from viewsphere.support.pool import Failure
from viewsphere.support.progress import say
from viewsphere.support.settings import Device
from viewsphere.support.tables import write_table

_MOST_IN_A_TASK = 512


def render_dataset(
    assets: StrPath, out: StrPath, settings: RenderSettings, *, workers: int | None = None, device: Device = "auto"
) -> Dataset:
    """Render a data set from prepared assets. Run again, it makes only the shards that are missing or damaged."""
    with naming_missing_extras():
        plan, folder = Plan(Path(assets), settings), Path(out)
    inputs = plan.inputs()
    with claiming(folder, DESCRIPTION):
        listed = []
        if (folder / DESCRIPTION).exists():
            stored = read_description(folder)
            require_same(folder, {name: stored[name] for name in inputs}, inputs)
            listed = stored["shards"]
        found = check_shards(folder, len(plan.shards))
        entries = {
            number: index.entry
            for number, index in enumerate(found)
            if isinstance(index, Index) and index.entry["dataset"] == digest(inputs)
        }
        if missing := [number for number in range(len(plan.shards)) if number not in entries]:
            _describe(folder, plan, listed, complete=False)
            entries |= _render_shards(plan, missing, folder, workers, device)
        _write_attribution(folder, plan)
        _describe(folder, plan, [entries[number] for number in sorted(entries)], complete=True)
    dataset = Dataset(folder)
    if failed := dataset.description["failed"]:
        say(f"left out {len(failed)} objects that failed: {some(f'{name} ({why})' for name, why in failed.items())}")
    return dataset


def _render_shards(
    plan: Plan, numbers: list[int], folder: Path, workers: int | None, device: Device
) -> Iterator[tuple[int, dict[str, Any]]]:
    crew = Crew(plan, workers, device)
    total = sum(len(span.numbers) for number in numbers for span in plan.shards[number])
    # Small jobs are cut finer than objects, so that no worker is left idle at the end.
    most = min(max(math.ceil(total / crew.workers / 8), 8), _MOST_IN_A_TASK)
    tasks = {number: [part for span in plan.shards[number] for part in _cut(span, most)] for number in numbers}
    shard_of = {task: number for number, parts in tasks.items() for task in parts}
    results: dict[int, dict[Span, Any]] = {number: {} for number in numbers}
    identity = digest(plan.inputs())
    for task, result in crew.run("viewsphere.render.painter:Painter", shard_of, f"render {folder.name}"):
        number = shard_of[task]
        results[number][task] = result
        if len(results[number]) == len(tasks[number]):
            done = results.pop(number)
            failed = {plan.objects[t.object_index].id: r.reason for t, r in done.items() if isinstance(r, Failure)}
            good = [done[t] for t in tasks[number] if plan.objects[t.object_index].id not in failed]
            if not good and len(failed) > 1:
                raise UserError(f"Every object of a shard failed: {some(f'{k} ({v})' for k, v in failed.items())}.")
            made_with = {"viewsphere": __version__, **(good[0].made_with if good else {})}
            notes = {"dataset": identity, "made_with": made_with, "failed": dict(sorted(failed.items()))}
            yield number, write_shard(folder, number, [painted.chunk for painted in good], notes).entry


def _cut(span: Span, most: int) -> list[Span]:
    step = math.ceil(len(span.numbers) / math.ceil(len(span.numbers) / most))
    return [Span(span.object_index, span.numbers[start : start + step]) for start in range(0, len(span.numbers), step)]


def _describe(folder: Path, plan: Plan, entries: list[dict[str, Any]], complete: bool) -> None:
    inputs = plan.inputs()
    versions = {digest(entry["made_with"]): entry["made_with"] for entry in entries if entry["count"]}
    description = {
        "format_version": FORMAT_VERSION,
        "identity": digest(inputs),
        "complete": complete,
        "count": sum(entry["count"] for entry in entries),
        "versions": list(versions.values()),
        "failed": {name: reason for entry in entries for name, reason in entry["failed"].items()},
        **inputs,
        "shard_count": len(plan.shards),
        "shards": entries,
    }
    write_json(folder / DESCRIPTION, description)


def _write_attribution(folder: Path, plan: Plan) -> None:
    rows = [("object", asset.id, asset.author, asset.licence) for asset in plan.objects]
    rows += [("scene", scene.name, scene.author, scene.licence) for scene in plan.scenes + plan.lights]
    stated = [(kind, name, author or "not stated", licence or "not stated") for kind, name, author, licence in rows]
    write_table(folder / "attribution.csv", ["kind", "name", "author", "licence"], sorted(stated))
