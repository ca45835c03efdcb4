"""A study as a chain of Slurm jobs, which needs no process on the login node."""

from pathlib import Path

from viewsphere.assets.catalog import CATALOG
from viewsphere.assets.discovery import find_sources, is_built_in
from viewsphere.benchmarks.weights import require_weights
from viewsphere.cluster.commands import device_of
from viewsphere.cluster.submission import Stage, submit
from viewsphere.cluster.task import Task
from viewsphere.study import layout
from viewsphere.study.checks import check_study
from viewsphere.study.data import check_existing_data
from viewsphere.study.settings import Study
from viewsphere.support.files import RESULTS, StrPath


def submit_study(study: StrPath | Study, out: StrPath, *, dry_run: bool = False) -> list[str]:
    """Queue the study's stages, or adopt those already queued. Returns a line for each."""
    study = study if isinstance(study, Study) else Study.load(Path(study).absolute())
    folder = Path(out).absolute()
    check_study(study)
    check_existing_data(study, folder)
    for name in study.weights():
        require_weights(name)
    if not is_built_in(study.source) and not (study.source / CATALOG).is_file():
        find_sources(study.source, study.prepare)

    def task(name: str, function: str, *arguments: object) -> Task:
        return Task(folder, name, f"viewsphere.study.{function}", (study, folder, *arguments))

    prepare, render, train, evaluate = map(study.job, ("prepare", "render", "train", "evaluate"))
    parts = [
        task(f"render {n + 1}", "data:render_share", n, render.parts, device_of(render)) for n in range(render.parts)
    ]
    runs = [task(f"train {n + 1}", "stages:train_one", n, device_of(train)) for n in range(len(layout.cells(study)))]
    stages = [
        Stage("prepare", [task("prepare", "data:prepare_assets")], prepare),
        Stage("render", parts, render),
        Stage("catch-up", [task("catch-up", "data:complete_data", None, device_of(render))], render, catches_up=True),
        Stage("train", runs, train, has_ranks=True),
        Stage("evaluate", [task("evaluate", "stages:finish", device_of(evaluate))], evaluate, True, catches_up=True),
    ]
    lines = submit(folder, RESULTS, stages, dry_run)
    if not dry_run and not (folder / layout.OUTPUTS).exists():
        layout.write_outputs(study, folder)
    return lines
