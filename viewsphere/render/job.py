"""`render`: hand a plan's missing shards to workers, and write what comes back."""

import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from viewsphere import __version__
from viewsphere.render.crew import Crew
from viewsphere.render.ledger import Ledger
from viewsphere.render.plan import Plan, Span
from viewsphere.render.settings import RenderSettings
from viewsphere.shards.integrity import check_shards
from viewsphere.shards.layout import DESCRIPTION, Index, shard_path
from viewsphere.shards.reader import Dataset
from viewsphere.shards.writer import write_shard
from viewsphere.support.activity import tracking
from viewsphere.support.claims import claiming
from viewsphere.support.errors import UserError, naming_missing_extras, with_reasons
from viewsphere.support.files import StrPath, remove_partials
from viewsphere.support.pool import Failure
from viewsphere.support.progress import say
from viewsphere.support.settings import Device

_MOST_IN_A_TASK = 512
_MOST_FAILURES_IN_A_ROW = 8


def render_dataset(
    assets: StrPath,
    out: StrPath,
    settings: RenderSettings,
    *,
    retry_failed: bool = False,
    workers: int | None = None,
    device: Device = "auto",
) -> Dataset:
    """Render a data set from prepared assets. Run again, it makes only the shards that are missing or damaged."""
    render_part(assets, out, settings, 1, 1, retry_failed=retry_failed, workers=workers, device=device)
    dataset = Dataset(out)
    if failed := dataset.description["failed"]:
        say(f"left out {len(failed)} objects that failed: {with_reasons(failed)}. --retry-failed tries them again.")
    return dataset


def render_part(
    assets: StrPath,
    out: StrPath,
    settings: RenderSettings,
    part: int,
    parts: int,
    *,
    retry_failed: bool = False,
    workers: int | None = None,
    device: Device = "auto",
) -> bool:
    """Render every `parts`-th shard, from the `part`-th on. Returns whether the data set is now complete.

    Parts share nothing but the folder, and whichever ends last completes it.
    """
    if not 1 <= part <= parts:
        raise UserError(f"Parts are numbered from 1/{parts} to {parts}/{parts}, so there is no part {part}/{parts}.")
    with naming_missing_extras():
        plan, folder = Plan(Path(assets), settings), Path(out)
    crew = Crew(plan, workers, device)
    own_slots = range(part - 1, max(len(plan.shards), part), parts)
    with claiming(folder, DESCRIPTION, own_slots) as claim, tracking(folder, f"part {part} of {parts}"):
        with claim.alone():
            ledger = Ledger(folder, plan)
            if retry_failed:
                ledger.add_retries()
        claim.take(numbers := range(part - 1, len(ledger), parts))
        found = zip(numbers, check_shards(folder, numbers), strict=True)
        missing = [number for number, entry in found if isinstance(entry, str) or entry["dataset"] != ledger.identity]
        if missing:
            with claim.alone():
                for number in missing:
                    Index.path(folder, number).unlink(missing_ok=True)
                    for path in (shard_path(folder, number), Index.path(folder, number)):
                        remove_partials(path.parent, path.name)
                ledger.update()
            _render_shards({number: ledger.spans(number) for number in missing}, plan, crew, folder, ledger.identity)
        with claim.alone():
            return ledger.update()


def _render_shards(shards: dict[int, list[Span]], plan: Plan, crew: Crew, folder: Path, identity: str) -> None:
    total = sum(len(span.numbers) for spans in shards.values() for span in spans)
    # Small jobs are cut finer than objects, so that no worker is left idle at the end.
    most = min(max(math.ceil(total / crew.workers / 8), 8), _MOST_IN_A_TASK)
    tasks = {number: [task for span in spans for task in _cut(span, most)] for number, spans in shards.items()}
    shard_of = {task: number for number, own in tasks.items() for task in own}
    results: dict[int, dict[Span, Any]] = {number: {} for number in shards}

    def write(number: int) -> None:
        done = results.pop(number)
        failed = {plan.objects[t.object_index].id: r.reason for t, r in done.items() if isinstance(r, Failure)}
        good = [done[task] for task in tasks[number] if plan.objects[task.object_index].id not in failed]
        made_with = {"viewsphere": __version__, **(good[0].made_with if good else {})}
        notes = {"dataset": identity, "made_with": made_with, "failed": dict(sorted(failed.items()))}
        write_shard(folder, number, [painted.chunk for painted in good], notes)

    for number in [number for number, own in tasks.items() if not own]:  # Retries have taken over all its objects.
        write(number)
    streak: dict[str, str] = {}
    # On a GPU a shard is drawn in about the time that it takes to write, so the workers must not wait for that.
    with ThreadPoolExecutor(1) as writer:
        writing = writer.submit(lambda: None)
        for task, result in crew.run("viewsphere.render.painter:Painter", shard_of, f"render {folder.name}"):
            is_news = isinstance(result, Failure) and shard_of[task] < len(plan.shards)  # A retry may well fail again.
            streak = streak | {plan.objects[task.object_index].id: result.reason} if is_news else {}
            if len(streak) >= _MOST_FAILURES_IN_A_ROW:
                raise UserError(
                    f"Object after object fails, so the fault is likely this machine's: {with_reasons(streak)}."
                )
            results[number := shard_of[task]][task] = result
            if len(results[number]) == len(tasks[number]):
                writing.result()
                writing = writer.submit(write, number)
        writing.result()


def _cut(span: Span, most: int) -> list[Span]:
    step = math.ceil(len(span.numbers) / math.ceil(len(span.numbers) / most))
    return [Span(span.object_index, span.numbers[start : start + step]) for start in range(0, len(span.numbers), step)]
