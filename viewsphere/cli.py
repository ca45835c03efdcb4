"""The command line. Each command is a thin call of a public function, and imports it only when it runs."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

import viewsphere
from viewsphere.assets.downloads.settings import ObjaverseSettings, ShapeNetSettings
from viewsphere.assets.settings import PrepareSettings
from viewsphere.benchmarks.settings import EvaluateSettings
from viewsphere.render.settings import RenderSettings
from viewsphere.support.errors import UserError, naming_missing_extras
from viewsphere.support.settings import Device
from viewsphere.training.settings import TrainSettings

app = App(
    name="viewsphere",
    help="Render labelled images of 3D objects from chosen viewpoints, train on them, and score the models.",
    version=viewsphere.__version__,
    default_parameter=Parameter(negative=()),
    help_format="plaintext",
)
Flat = Parameter(name="*")
Out = Annotated[Path, Parameter(help="The folder to write. Running the command again continues it.")]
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
    print(*findings, sep="\n")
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


@app.command(sort_key=2)
def prepare(
    source: Path, /, *, out: Out, settings: Annotated[PrepareSettings | None, Flat] = None, workers: Workers = None
) -> None:
    """Import, repair and normalise the meshes in the folder SOURCE, or the generated ones if it is "builtin"."""
    viewsphere.prepare(source, out, settings, workers=workers)


@app.command(sort_key=3)
def render(
    assets: Path,
    /,
    *,
    out: Annotated[Path | None, Parameter(help="The folder to write. Running the command again continues it.")] = None,
    settings: Annotated[RenderSettings, Flat],
    estimate: Annotated[bool, Parameter(help="Only time a few samples, and predict the time and disk space.")] = False,
    workers: Workers = None,
    device: OnDevice = "auto",
) -> None:
    """Render prepared assets into a data set of WebDataset shards."""
    if estimate:
        return print(viewsphere.estimate_render(assets, settings, workers=workers, device=device))
    if not out:
        raise UserError("Give --out, the folder for the data set.")
    dataset = viewsphere.render_dataset(assets, out, settings, workers=workers, device=device)
    print(f"{out} holds {len(dataset)} samples")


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
) -> None:
    """Train a classifier."""
    run = viewsphere.train(dataset, out, settings, val=val, workers=workers, device=device)
    print(f"{out}: {100 * run.train_accuracy:.1f}% on its training set")


@app.command(sort_key=7)
def evaluate(
    run: Path,
    datasets: list[Path],
    /,
    *,
    out: Out,
    settings: Annotated[EvaluateSettings | None, Flat] = None,
    workers: Workers = None,
    device: OnDevice = "auto",
) -> None:
    """Score a trained model on data sets, and write results.json and report.html."""
    print(viewsphere.evaluate(run, datasets, out, settings, workers=workers, device=device))


@app.command(sort_key=9)
def study(file: Path, /, *, out: Out, workers: Workers = None, device: OnDevice = "auto") -> None:
    """Prepare, render, train and evaluate all that a TOML study file asks for."""
    print(viewsphere.run_study(file, out, workers=workers, device=device))


def main() -> None:
    try:
        with naming_missing_extras():
            app()
    except UserError as error:
        sys.exit(f"viewsphere: {error}")
    except OSError as error:
        sys.exit(f"viewsphere: {error.strerror or error}" + (f": {error.filename}" if error.filename else ""))
