"""The single commands as Slurm jobs. Each checks what it can first, and returns a line for each stage."""

from collections.abc import Sequence
from pathlib import Path

from viewsphere.assets.catalog import CATALOG
from viewsphere.assets.discovery import find_sources, is_built_in
from viewsphere.assets.settings import PrepareSettings
from viewsphere.benchmarks.settings import EvaluateSettings, ExportSettings
from viewsphere.cluster.settings import JobSettings
from viewsphere.cluster.submission import Stage, submit
from viewsphere.cluster.task import Task
from viewsphere.render.plan import Plan
from viewsphere.render.settings import RenderSettings
from viewsphere.shards.layout import DESCRIPTION
from viewsphere.shards.reader import Dataset
from viewsphere.support.files import RESULTS, StrPath
from viewsphere.support.settings import Device
from viewsphere.training.settings import RECORD, TrainSettings
from viewsphere.viewpoint.settings import ViewpointSettings


def device_of(job: JobSettings) -> Device:
    """A job that asked for GPUs fails without them, and one that did not leaves the node's alone."""
    return "gpu" if job.gpus else "cpu"


def submit_prepare(
    source: StrPath,
    out: StrPath,
    settings: PrepareSettings,
    job: JobSettings,
    *,
    retry_failed: bool = False,
    dry_run: bool = False,
) -> list[str]:
    """Queue `prepare` as one job."""
    folder = Path(out).absolute()
    if not is_built_in(source):
        find_sources(source := Path(source).absolute(), settings)
    task = Task(folder, "prepare", "viewsphere:prepare", (source, folder, settings), {"retry_failed": retry_failed})
    return submit(folder, CATALOG, [Stage("prepare", [task], job)], dry_run)


def submit_render(
    assets: StrPath,
    out: StrPath,
    settings: RenderSettings,
    job: JobSettings,
    *,
    retry_failed: bool = False,
    dry_run: bool = False,
) -> list[str]:
    """Queue `render` as `job.parts` jobs, or one for each shard if those are fewer, and one that catches up."""
    folder, options = Path(out).absolute(), {"device": device_of(job)}
    arguments = (Path(assets).absolute(), folder, settings)
    count = min(job.parts, len(Plan(Path(assets), settings).shards))
    parts = [
        Task(folder, f"render {n}", "viewsphere:render_part", (*arguments, n, count), options)
        for n in range(1, count + 1)
    ]
    rest = Task(folder, "catch-up", "viewsphere:render_dataset", arguments, options | {"retry_failed": retry_failed})
    return submit(
        folder, DESCRIPTION, [Stage("render", parts, job), Stage("catch-up", [rest], job, catches_up=True)], dry_run
    )


def submit_train(
    dataset: StrPath,
    out: StrPath,
    settings: TrainSettings,
    job: JobSettings,
    *,
    val: StrPath | None = None,
    dry_run: bool = False,
) -> list[str]:
    """Queue `train` as one job, with a rank for each GPU."""
    from viewsphere.benchmarks.weights import require_weights
    from viewsphere.training.networks import check_name

    check_name(settings.model, settings.pretrained)
    if settings.pretrained:
        require_weights(settings.model)
    folder, options = Path(out).absolute(), {"val": val and Dataset(val).folder, "device": device_of(job)}
    task = Task(folder, "train", "viewsphere:train", (Dataset(dataset).folder, folder, settings), options)
    return submit(folder, RECORD, [Stage("train", [task], job, has_ranks=True)], dry_run)


def submit_estimator(
    dataset: StrPath, out: StrPath, settings: ViewpointSettings, job: JobSettings, *, dry_run: bool = False
) -> list[str]:
    """Queue `viewpoint train` as one job, with a rank for each GPU."""
    from viewsphere.benchmarks.weights import require_weights
    from viewsphere.viewpoint.networks import untrained

    untrained(settings)
    if settings.weights:
        require_weights(settings.weights)
    folder = Path(out).absolute()
    arguments = (Dataset(dataset).folder, folder, settings)
    task = Task(folder, "train", "viewsphere:train_estimator", arguments, {"device": device_of(job)})
    return submit(folder, RECORD, [Stage("train", [task], job, has_ranks=True)], dry_run)


def submit_evaluate(
    model: StrPath,
    datasets: Sequence[StrPath],
    out: StrPath,
    settings: EvaluateSettings,
    job: JobSettings,
    *,
    export: ExportSettings | None = None,
    dry_run: bool = False,
) -> list[str]:
    """Queue `evaluate` as one job, with a rank for each GPU."""
    from viewsphere.benchmarks.evaluation import pair_all

    pair_all(model, list(datasets), settings, export)  # This also gets any weights, while there is a network.
    folder, whole = Path(out).absolute(), Path(model).absolute() if Path(model).exists() else model
    arguments = (whole, [Path(dataset).absolute() for dataset in datasets], folder, settings)
    task = Task(folder, "evaluate", "viewsphere:evaluate", arguments, {"export": export, "device": device_of(job)})
    return submit(folder, RESULTS, [Stage("evaluate", [task], job, has_ranks=True)], dry_run)
