"""Classifiers to score: ours, timm's, torchvision's, exported ones, and any function."""

import os
import zipfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torchvision
from torch import nn

from viewsphere.benchmarks.settings import ExportSettings
from viewsphere.support.errors import UserError, unknown
from viewsphere.support.files import StrPath, sha256
from viewsphere.support.identity import digest
from viewsphere.support.tables import fold, read_text
from viewsphere.training import networks
from viewsphere.training.models import Normalise, resized_and_cropped
from viewsphere.training.runs import Run
from viewsphere.training.settings import RECORD
from viewsphere.views.ranges import Views

Function = Callable[[Any], Any]


class Model:
    """Someone else's classifier.

    `preprocess` takes uint8 (N, 3, H, W) images, and by default is ImageNet's: a central crop of 224 out of 256 px,
    normalised. `function` takes its result, and returns (N, classes) scores or probabilities, or (N,) class numbers.
    A torch module is moved to the device, and so is its input. Any other function gets its input on the CPU.
    `classes` are ImageNet's 1,000 unless given. `views` is the range that it trained on, if that is known.
    """

    def __init__(
        self,
        function: Function,
        classes: Sequence[str] | None = None,
        preprocess: Function | None = None,
        *,
        name: str | None = None,
        views: str | None = None,
    ) -> None:
        self.function, self.preprocess = function, preprocess or _preprocessing(ExportSettings())
        self.classes = None if classes is None else [fold(str(name)) for name in classes]
        self.name = name or getattr(function, "__name__", type(function).__name__)
        self.views = Views.parse(views) if views else None
        #: For the results. Only a model with an "identity" has its answers kept for a rerun.
        self.record: dict[str, Any] = {
            "kind": "function",
            "preprocessing": "its own" if preprocess else ExportSettings().model_dump(exclude={"classes"}),
        }

    def _with(self, **record: Any) -> "Model":
        self.record = record | {"identity": digest(record)}
        return self


def _preprocessing(settings: ExportSettings, mode: str = "bilinear") -> Function:
    shorter, normalise = int(settings.input_size / settings.crop), Normalise(settings.mean, settings.std)

    def preprocess(images: torch.Tensor) -> torch.Tensor:
        square = resized_and_cropped(images, shorter, settings.input_size, mode)
        return normalise.to(images.device)(square).contiguous()  # Some networks fail on any other layout.

    return preprocess


def takes_export_settings(model: object) -> bool:
    return callable(model) or (isinstance(model, str | os.PathLike) and Path(model).is_file())


def open_model(model: StrPath | Run | Model | Function, export: ExportSettings | None = None) -> Run | Model:
    """From a run's folder, timm:NAME, torchvision:NAME, or a file from torch.export or TorchScript."""
    if isinstance(model, str | os.PathLike) and Path(model).is_file():
        return _exported(Path(model), export or ExportSettings())
    if callable(model):
        export = export or ExportSettings()
        plain = Model(model, _class_names(export), _preprocessing(export))
        plain.record["preprocessing"] = export.model_dump(exclude={"classes"})
        return plain
    if isinstance(model, Run | Model):
        return model
    library, _, name = str(model).partition(":")
    if library.lower() in ("timm", "torchvision") and name:
        return (_from_timm if library.lower() == "timm" else _from_torchvision)(name.lower())
    if not Path(model).exists():
        raise UserError(f"There is no {model}. Give a run's folder, timm:NAME, torchvision:NAME or an exported file.")
    if Path(model, "runs").is_dir() and not Path(model, RECORD).exists():
        raise UserError(f"{model} is a study. Give one of the folders in {Path(model, 'runs')}.")
    return Run(model)


def _from_timm(name: str) -> Model:
    networks.check_name(name, pretrained=True)
    config = (network := networks.from_timm(name, load_weights=True)).pretrained_cfg
    if network.num_classes != 1000:
        raise UserError(f"timm's {name} does not score ImageNet's 1,000 classes. Choose weights that end in in1k.")
    own = ExportSettings(
        input_size=config["input_size"][-1], crop=min(config["crop_pct"], 1), mean=config["mean"], std=config["std"]
    )
    model = Model(network, None, _preprocessing(own, config["interpolation"]), name=f"timm:{name}")
    preprocessing = own.model_dump(exclude={"classes"}) | {"interpolation": config["interpolation"]}
    return model._with(
        kind="timm", preprocessing=preprocessing, weights_sha256=sha256(networks.pretrained_weights(name))
    )


def _from_torchvision(name: str) -> Model:
    network, _, version = name.partition(".")
    if network not in networks.torchvision_names():
        raise unknown("torchvision model", network, networks.torchvision_names())
    choices = torchvision.models.get_model_weights(network).__members__
    if not (weights := choices.get(version.upper() or "DEFAULT")):
        raise unknown(f"weights of {network} named", version, map(str.lower, choices))
    module = networks.from_torchvision(network, weights, f"torchvision:{name}")
    model = Model(module, None, weights.transforms(), name=f"torchvision:{name}")
    return model._with(kind="torchvision", preprocessing=" ".join(str(model.preprocess).split()), weights=str(weights))


def _class_names(export: ExportSettings) -> list[str] | None:
    return [line for line in read_text(export.classes).splitlines() if line.strip()] if export.classes else None


def _exported(path: Path, export: ExportSettings) -> Model:
    try:
        with zipfile.ZipFile(path) as archive, path.open("rb") as file:
            is_script = any(name.endswith("/constants.pkl") for name in archive.namelist())
            function: Any = torch.jit.load(file, "cpu") if is_script else _Program(torch.export.load(file))
    except Exception as error:  # torch's loaders raise errors of every type.
        raise UserError(
            f"{path} is not a model from torch.export.save or torch.jit.save. A state dict holds no network: "
            "build that in Python, and give it to viewsphere.evaluate."
        ) from error
    model = Model(function, _class_names(export), _preprocessing(export), name=path.name)
    return model._with(
        kind="exported", preprocessing=export.model_dump(exclude={"classes"}), weights_sha256=sha256(path)
    )


class _Program:
    """An exported program, which may take batches of one size only."""

    def __init__(self, program: Any) -> None:
        self._program = program
        first = program.graph.find_nodes(op="placeholder", target=program.graph_signature.user_inputs[0])[0]
        self._size = size if isinstance(size := first.meta["val"].shape[0], int) else None

    def on(self, device: torch.device) -> Function:
        from torch.export.passes import move_to_device_pass

        return partial(self._run, move_to_device_pass(self._program, device).module())

    def _run(self, module: nn.Module, images: torch.Tensor) -> torch.Tensor:
        size = self._size or max(len(images), 2)
        filled = images[torch.arange(-(-len(images) // size) * size) % len(images)].contiguous()
        return torch.cat([module(part) for part in filled.split(size)])[: len(images)]


def ready(model: Run | Model, device: torch.device) -> tuple[Function, Function]:
    """The preprocessing and the network, on the device."""
    if isinstance(model, Run):
        return (classifier := model.model(device)).preprocess, classifier.network
    function, preprocess = model.function, model.preprocess
    if isinstance(function, nn.Module | _Program):
        function = function.on(device) if isinstance(function, _Program) else function.to(device).eval()
        return preprocess.to(device) if isinstance(preprocess, nn.Module) else preprocess, function
    return lambda images: preprocess(images.cpu()), function
