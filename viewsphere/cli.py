"""The command line. Each command is a thin call of a public function, and imports it only when it runs."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

import viewsphere
from viewsphere.assets.downloads.settings import ObjaverseSettings, ShapeNetSettings
from viewsphere.assets.settings import PrepareSettings
from viewsphere.benchmarks.settings import CorruptSettings, EvaluateSettings, ExportSettings
from viewsphere.cluster.settings import JobSettings
from viewsphere.render.settings import RenderSettings
from viewsphere.support.errors import UserError, as_command
from viewsphere.support.settings import Device
from viewsphere.training.settings import TrainSettings
from viewsphere.viewpoint.settings import PredictSettings, ScoreSettings, ViewpointSettings

app = App(
    name="viewsphere",
    help="Render labelled images of 3D objects from chosen viewpoints, train on them, and score the models.",
    version=viewsphere.__version__,
    default_parameter=Parameter(negative=()),
    help_format="plaintext",
)
Flat = Parameter(name="*")
_OUT = Parameter(help="The folder to write. Running the command again continues it.")
Out = Annotated[Path, _OUT]
RetryFailed = Annotated[bool, Parameter(help="Try again the objects that crashed or hung before.")]
Slurm = Annotated[bool, Parameter(help="Submit the work as Slurm jobs, and return at once.", group="Slurm")]
DryRun = Annotated[bool, Parameter(help="Only show what would be submitted.", group="Slurm")]
Job = Annotated[JobSettings | None, Parameter(group="Slurm")]
Workers = Annotated[int | None, Parameter(help="How many processes. The default suits the allotted cores and GPUs.")]
OnDevice = Annotated[Device, Parameter(help="auto takes the allotted GPUs if there are any.")]


@app.command(sort_key=0)
def demo(*, out: Out = Path("demo"), workers: Workers = None, device: OnDevice = "auto") -> None:
    """Run a small study on built-in objects and scenes, with no network."""
    print(viewsphere.demo(out, workers=workers, device=device))


@app.command(sort_key=0.5)
def doctor() -> None:
    """Report what works on this machine, and how to mend what doesn't."""
    findings = viewsphere.check_machine()
    _lines(findings)
    sys.exit(0 if all(finding.works for finding in findings) else 1)


fetch = App(name="fetch", help="Download meshes and weights. Nothing else needs a network.", sort_key=1)
app.command(fetch)


@fetch.default
def fetch_study(study: Path, /) -> None:
    """Download all that the TOML file STUDY needs."""
    print(viewsphere.fetch_study(study))


@fetch.command
def objaverse(*, out: Out = Path("objaverse"), settings: Annotated[ObjaverseSettings | None, Flat] = None) -> None:
    """Choose and download Objaverse objects into a folder that `prepare` takes."""
    print(viewsphere.fetch_objaverse(out, settings or ObjaverseSettings()))


@fetch.command
def shapenet(*, out: Out = Path("shapenet"), settings: Annotated[ShapeNetSettings | None, Flat] = None) -> None:
    """Download ShapeNetCore v2 with your own Hugging Face token."""
    print(viewsphere.fetch_shapenet(out, settings))


@fetch.command
def weights(name: str, /) -> None:
    """Download the weights of a timm model, of torchvision:NAME, or of the detector if NAME is coco."""
    print(f"{name} is in {viewsphere.fetch_weights(name)}")


@app.command(sort_key=2)
def prepare(
    source: Path,
    /,
    *,
    out: Out,
    settings: Annotated[PrepareSettings | None, Flat] = None,
    retry_failed: RetryFailed = False,
    workers: Workers = None,
    slurm: Slurm = False,
    dry_run: DryRun = False,
    job: Job = None,
) -> None:
    """Import, repair and normalise the meshes in the folder SOURCE, or the generated ones if it is "builtin"."""
    settings = settings or PrepareSettings()
    if job := _job(slurm, dry_run, job, workers):
        return _lines(viewsphere.submit_prepare(source, out, settings, job, retry_failed=retry_failed, dry_run=dry_run))
    viewsphere.prepare(source, out, settings, retry_failed=retry_failed, workers=workers)


@app.command(sort_key=3)
def render(
    assets: Path,
    /,
    *,
    out: Annotated[Path | None, _OUT] = None,
    settings: Annotated[RenderSettings, Flat],
    estimate: Annotated[bool, Parameter(help="Only time a few samples, and predict the time and disk space.")] = False,
    part: Annotated[str | None, Parameter(help="As I/N: render only the I-th of N shares, counting from 1.")] = None,
    retry_failed: RetryFailed = False,
    workers: Workers = None,
    device: OnDevice = "auto",
    slurm: Slurm = False,
    dry_run: DryRun = False,
    job: Job = None,
) -> None:
    """Render prepared assets into a data set of WebDataset shards."""
    if estimate:
        return print(viewsphere.estimate_render(assets, settings, workers=workers, device=device))
    if not out:
        raise UserError("Give --out, the folder for the data set.")
    if job := _job(slurm, dry_run, job, workers or part, device):
        return _lines(viewsphere.submit_render(assets, out, settings, job, retry_failed=retry_failed, dry_run=dry_run))
    options = {"retry_failed": retry_failed, "workers": workers, "device": device}
    if part is None:
        return print(f"{out} holds {len(viewsphere.render_dataset(assets, out, settings, **options))} samples")
    if not (share := re.fullmatch(r"(\d+)/(\d+)", part)):
        raise UserError(f"--part takes I/N, such as 2/8, and not {part!r}.")
    complete = viewsphere.render_part(assets, out, settings, int(share[1]), int(share[2]), **options)
    print(f"{out} is complete" if complete else f"part {part} of {out} is done, and others are not yet")


@app.command(sort_key=4)
def show(
    path: Path, /, *, out: Annotated[Path | None, Parameter(help="The default is PATH/show.html.")] = None
) -> None:
    """Write a page of pictures of prepared assets or a data set."""
    print(viewsphere.show_page(path, out))


@app.command(sort_key=5)
def verify(dataset: Path, /) -> None:
    """Check every shard of a data set against its checksum."""
    if problems := viewsphere.verify(dataset):
        raise UserError("\n".join([*problems, "Run the same `viewsphere render` command again to remake shards."]))
    print(f"{dataset} is whole")


@app.command(sort_key=6)
def train(
    dataset: Path,
    /,
    *,
    out: Out,
    val: Annotated[
        Path | None, Parameter(help="A data set of the val split, on which the best epoch is chosen.")
    ] = None,
    settings: Annotated[TrainSettings | None, Flat] = None,
    workers: Workers = None,
    device: OnDevice = "auto",
    slurm: Slurm = False,
    dry_run: DryRun = False,
    job: Job = None,
) -> None:
    """Train a classifier."""
    if job := _job(slurm, dry_run, job, workers, device):
        return _lines(viewsphere.submit_train(dataset, out, settings or TrainSettings(), job, val=val, dry_run=dry_run))
    run = viewsphere.train(dataset, out, settings, val=val, workers=workers, device=device)
    print(f"{out}: {100 * run.train_accuracy:.1f}% on its training set")


@app.command(sort_key=7)
def evaluate(
    model: str,
    datasets: list[Path],
    /,
    *,
    out: Out,
    settings: Annotated[EvaluateSettings | None, Flat] = None,
    export: Annotated[ExportSettings | None, Parameter(name="model", group="An exported model")] = None,
    workers: Workers = None,
    device: OnDevice = "auto",
    slurm: Slurm = False,
    dry_run: DryRun = False,
    job: Job = None,
) -> None:
    """Score a model, and write results.json and report.html.

    MODEL is a run's folder, timm:NAME, torchvision:NAME or an exported file.

    DATASETS are data sets, or folders with pictures in a folder for each class.

    An estimator also takes PASCAL3D+, or a CSV file of boxes and angles.
    """
    if job := _job(slurm, dry_run, job, workers, device):
        settings = settings or EvaluateSettings()
        return _lines(viewsphere.submit_evaluate(model, datasets, out, settings, job, export=export, dry_run=dry_run))
    print(viewsphere.evaluate(model, datasets, out, settings, export=export, workers=workers, device=device))


@app.command(sort_key=8)
def corrupt(
    images: Path,
    /,
    *,
    out: Out,
    settings: Annotated[CorruptSettings | None, Flat] = None,
    workers: Workers = None,
    device: OnDevice = "auto",
) -> None:
    """Write corrupted copies of a picture, a folder of pictures or a data set, as OUT/corruption/severity/name."""
    print(f"{out} holds {viewsphere.corrupt_files(images, out, settings, workers=workers, device=device):,} pictures")


viewpoint = App(name="viewpoint", help="Train, use and score viewpoint estimators.", sort_key=8.5)
app.command(viewpoint)


@viewpoint.command(name="train", sort_key=0)
def train_estimator(
    dataset: Path,
    /,
    *,
    out: Out,
    settings: Annotated[ViewpointSettings | None, Flat] = None,
    workers: Workers = None,
    device: OnDevice = "auto",
    slurm: Slurm = False,
    dry_run: DryRun = False,
    job: Job = None,
) -> None:
    """Train an estimator on renders, and on any photos and videos."""
    if job := _job(slurm, dry_run, job, workers, device):
        return _lines(viewsphere.submit_estimator(dataset, out, settings or ViewpointSettings(), job, dry_run=dry_run))
    run = viewsphere.train_estimator(dataset, out, settings, workers=workers, device=device)
    print(f"{out}: {100 * run.train_accuracy:.1f}% of its last azimuths were within 30 degrees")


@viewpoint.command(sort_key=1)
def predict(
    run: Path,
    inputs: list[Path],
    /,
    *,
    out: Out,
    settings: Annotated[PredictSettings | None, Flat] = None,
    device: OnDevice = "auto",
) -> None:
    """Estimate the viewpoints in photos, folders or videos, and write a table and pictures."""
    print(viewsphere.predict_viewpoints(run, inputs, out, settings, device=device))


@viewpoint.command(sort_key=2)
def score(
    *,
    truth: Annotated[Path, Parameter(help="A CSV file of true boxes and angles, or PASCAL3D+'s folder.")],
    detections: Annotated[Path, Parameter(help="A CSV file of boxes, with a score and an azimuth for each.")],
    out: Out,
    settings: Annotated[ScoreSettings | None, Flat] = None,
) -> None:
    """Work out AP, AVP and pose errors as PASCAL3D+ does, and write results.json."""
    from viewsphere.viewpoint.scoring import detection_table

    print(detection_table(viewsphere.score_viewpoints(truth, detections, out, settings)))


@app.command(sort_key=9)
def study(
    file: Path,
    /,
    *,
    out: Out,
    workers: Workers = None,
    device: OnDevice = "auto",
    slurm: Slurm = False,
    dry_run: DryRun = False,
) -> None:
    """Prepare, render, train and evaluate all that a TOML study file asks for."""
    if _job(slurm, dry_run, None, workers, device):
        return _lines(viewsphere.submit_study(file, out, dry_run=dry_run))
    print(viewsphere.run_study(file, out, workers=workers, device=device))


@app.command(sort_key=10)
def status(folder: Path, /) -> None:
    """Show what is done, running and failed in an output folder."""
    _lines(viewsphere.read_status(folder))


@app.command(sort_key=11)
def cancel(folder: Path, /) -> None:
    """Stop an output folder's Slurm jobs. Submitting again carries on from where they were."""
    print(f"cancelled {viewsphere.cancel(folder)} jobs")


def _job(
    slurm: bool, dry_run: bool, job: JobSettings | None, local: object, device: Device = "auto"
) -> JobSettings | None:
    """What to ask Slurm for, or None to run here."""
    if not slurm and (dry_run or job):
        raise UserError("--dry-run and the --job options go with --slurm.")
    if slurm and (local or device != "auto"):
        raise UserError("With --slurm, a job's cpus, gpus and parts take the place of --workers, --device and --part.")
    return (job or JobSettings()) if slurm else None


def _lines(items: Iterable[object]) -> None:
    print(*items, sep="\n")


def main() -> None:
    with as_command():
        app()
