"""`status`: what is done, running and failed, read from an output folder."""

from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from viewsphere.assets.catalog import CATALOG, Catalog
from viewsphere.benchmarks.settings import CORRUPTED
from viewsphere.cluster.queue import LOGS, has_slurm, queued
from viewsphere.shards.layout import DESCRIPTION, finished_shards, read_description
from viewsphere.study import layout
from viewsphere.support.activity import activities
from viewsphere.support.claims import is_output_of
from viewsphere.support.errors import UserError
from viewsphere.support.files import RESULTS, StrPath, read_record
from viewsphere.training.settings import RECORD, read_run_record
from viewsphere.viewpoint.settings import PREDICTIONS


@dataclass
class Status:
    name: str
    #: "done", "running", "failed", "stopped" or "waiting".
    state: str
    progress: str = ""
    #: Samples or meshes a second, over all that is running.
    rate: float = 0
    seconds_left: float | None = None
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        speed = f"{self.rate:.1f}/s, {timedelta(seconds=round(self.seconds_left))} left" if self.seconds_left else ""
        line = f"{self.state:8}{self.name}  {', '.join(filter(None, (self.progress, speed)))}".rstrip()
        return "\n        ".join([line, *self.notes])


def read_status(folder: StrPath) -> list[Status]:
    """One entry for the folder, after one for each part of it if it is a study."""
    folder = Path(folder)
    markers = (CATALOG, DESCRIPTION, RECORD, RESULTS, CORRUPTED, PREDICTIONS)
    if not any(is_output_of(folder, marker) for marker in markers):
        raise UserError(f"{folder} is not a folder that viewsphere writes.")
    is_study = (folder / layout.OUTPUTS).exists()
    names = read_record(folder / layout.OUTPUTS, "study", layout.FORMAT_VERSION)["outputs"] if is_study else []
    parts, whole = [_status(folder / name, name) for name in names], _status(folder, folder.resolve().name)
    if whole.state == "done" and any(part.state != "done" for part in parts):
        whole.state = "stopped"  # The report is of the study before it grew.
    if (folder / LOGS).is_dir() and has_slurm():
        jobs = queued(folder)
        whole.notes += map(str, jobs)
        if jobs and whole.state != "running":
            whole.state = "waiting"
        elif whole.state == "waiting":
            whole.state, whole.notes = "stopped", ["No job is queued. Submit it again to carry on."]
    return [*parts, whole]


def _status(folder: Path, name: str) -> Status:
    work = activities(folder)
    running = [activity for activity in work if activity.state == "running"]
    counting = [activity for activity in running if activity.total]
    status = Status(name, "waiting", rate=sum(activity.rate for activity in counting))
    left = sum(activity.total - activity.done for activity in counting)
    if (folder / DESCRIPTION).exists():
        is_done, left = _describe_dataset(folder, status)
    else:
        status.progress = ", ".join(f"{activity.title} {activity.done:,}/{activity.total:,}" for activity in counting)
        is_done = _describe_finished(folder, status)
    status.seconds_left = left / status.rate if status.rate else None

    latest_success = max((activity.updated for activity in work if activity.state == "done"), default=0)
    faults = [a for a in work if a.state == "failed" and not (is_done and a.updated < latest_success)]
    status.notes += [f"{activity.name} failed on {activity.host}: {activity.error}" for activity in faults]
    states = {"running": running, "failed": faults, "done": is_done, "stopped": work, "waiting": True}
    status.state = next(state for state, holds in states.items() if holds)
    return status


def _describe_dataset(folder: Path, status: Status) -> tuple[bool, int]:
    """Whether it is complete, and about how many samples are left."""
    description = read_description(folder)
    entries = finished_shards(folder, description["shard_count"], description["identity"]).values()
    count, planned = sum(entry["count"] for entry in entries), description["planned_count"]
    status.progress = f"{count:,}/{planned:,} samples in {len(entries)}/{description['shard_count']} shards"
    is_done = description["complete"] and len(entries) == description["shard_count"]
    failed = description["failed"] if is_done else {k: v for entry in entries for k, v in entry["failed"].items()}
    status.notes += [f"{name} failed: {reason}" for name, reason in failed.items()]
    return is_done, planned - count


def _describe_finished(folder: Path, status: Status) -> bool:
    if (folder / CATALOG).exists():
        catalog = Catalog.load(folder)
        status.progress = status.progress or f"{len(catalog.assets):,} prepared, {len(catalog.skipped):,} skipped"
        return True
    if (folder / RECORD).exists():
        record = read_run_record(folder)
        lengths = ", ".join(f"{n:,} {unit.replace('_', ' ')}" for unit, n in record["lengths"].items() if n)
        status.progress = lengths if record["complete"] else status.progress
        return record["complete"]
    return (folder / RESULTS).exists() or any(activity.state == "done" for activity in activities(folder))
