"""Networks by name, from torchvision and timm, and their pretrained weights."""

from pathlib import Path
from typing import Any

import torch
import torchvision
from torch import nn

from viewsphere.support.errors import UserError, unknown
from viewsphere.support.files import cache_root
from viewsphere.support.progress import say

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
# Left as they are, these return extra outputs while they train.
_WITHOUT_EXTRAS = dict.fromkeys(("googlenet", "inception_v3"), {"aux_logits": False, "init_weights": True})  # noqa: RUF024


def torchvision_names() -> list[str]:
    return torchvision.models.list_models(module=torchvision.models)


def check_name(name: str, pretrained: bool, timm_only: bool = False) -> None:
    if pretrained or timm_only or name not in torchvision_names():
        import timm

        known = {spelling for full in timm.list_pretrained() for spelling in (full, full.split(".")[0])}
        known |= set() if pretrained else {*timm.list_models(), *(() if timm_only else torchvision_names())}
        if name.removeprefix("timm:") not in known:
            raise unknown(
                "pretrained timm model" if pretrained else "timm model" if timm_only else "model", name, known
            )


def has_weights(name: str) -> bool:
    check_name(name, pretrained=True)
    return (_weights_folder(name)[1] / "model.safetensors").is_file()


def _weights_folder(name: str) -> tuple[str, Path]:
    import timm

    name = name.removeprefix("timm:")
    config: Any = timm.get_pretrained_cfg(name)
    repository = config.hf_hub_id or f"timm/{name}"
    return repository, cache_root() / "weights" / repository


def pretrained_weights(name: str) -> Path:
    """The weights' file in the cache. The network is used only if it is not there yet."""
    import huggingface_hub

    is_there, (repository, folder) = has_weights(name), _weights_folder(name)
    if not is_there:
        say(f"downloading {repository}")
        try:
            huggingface_hub.hf_hub_download(repository, "model.safetensors", local_dir=folder)
        except Exception as error:  # Its HTTP library's errors pass through, and that library changes.
            raise _not_downloaded(name, folder, error) from error
    return folder / "model.safetensors"


def torchvision_file(weights: Any) -> Path:
    return cache_root() / "weights" / "torchvision" / "checkpoints" / weights.url.rsplit("/", 1)[-1]


def torchvision_weights(weights: Any, name: str) -> dict[str, Any]:
    """The state dict of one of torchvision's `Weights`, by way of the cache."""
    folder = torchvision_file(weights).parent
    try:
        return weights.get_state_dict(model_dir=str(folder), map_location="cpu", weights_only=True)
    except OSError as error:
        raise _not_downloaded(name, folder, error) from error


def _not_downloaded(name: str, folder: Path, error: Exception) -> UserError:
    return UserError(
        f"The weights of {name} are not in {folder}, and could not be downloaded ({type(error).__name__}). "
        f"Run `viewsphere fetch weights {name}` where there is a network, with the same VIEWSPHERE_CACHE."
    )


def from_torchvision(network: str, weights: Any, name: str) -> nn.Module:
    torchvision_weights(weights, name)
    # Weights also bring options and renamed layers, so torchvision itself has to load them, from our cache.
    before = torch.hub.get_dir()
    torch.hub.set_dir(torchvision_file(weights).parents[1])
    try:
        return torchvision.models.get_model(network, weights=weights)
    finally:
        torch.hub.set_dir(before)


def from_timm(name: str, load_weights: bool, size: int | None = None, **options: Any) -> Any:
    import timm

    name = name.removeprefix("timm:")
    if size and getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False):
        options["img_size"] = size
    source: Any = {"file": str(pretrained_weights(name)), "custom_load": False} if load_weights else None
    return timm.create_model(name, load_weights, pretrained_cfg_overlay=source, **options)


def build(name: str, pretrained: bool, classes: int, size: int, load_weights: bool) -> tuple[nn.Module, dict[str, Any]]:
    """The network, and the "mean" and "std" that its input is normalised with."""
    check_name(name, pretrained)
    if not pretrained and name in torchvision_names():
        options: dict[str, Any] = {"image_size": size} if name.startswith("vit") else _WITHOUT_EXTRAS.get(name, {})
        return torchvision.models.get_model(name, num_classes=classes, **options), IMAGENET
    network = from_timm(name, pretrained and load_weights, size, num_classes=classes)
    return network, network.pretrained_cfg
