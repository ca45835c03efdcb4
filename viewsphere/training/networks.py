"""Networks by name: torchvision's from random weights, and timm's from pretrained ones."""

from pathlib import Path
from typing import Any

import torchvision
from torch import nn

from viewsphere.support.errors import UserError, unknown
from viewsphere.support.files import cache_root

_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


def check_name(name: str, pretrained: bool) -> None:
    if pretrained:
        import timm

        known = {spelling for full in timm.list_pretrained() for spelling in (full, full.split(".")[0])}
    else:
        # These two return extra outputs while they train.
        known = set(torchvision.models.list_models(module=torchvision.models)) - {"googlenet", "inception_v3"}
    if name not in known:
        raise unknown("pretrained timm model" if pretrained else "torchvision model", name, known)


def check_available(name: str, pretrained: bool) -> None:
    """For a job, whose node may have no network."""
    check_name(name, pretrained)
    if pretrained and not (_weights_folder(name)[1] / "model.safetensors").is_file():
        raise UserError(
            f"The weights of {name} are not downloaded. Run `viewsphere fetch` on a study file that names it."
        )


def _weights_folder(name: str) -> tuple[str, Path]:
    import timm

    repository = getattr(timm.get_pretrained_cfg(name), "hf_hub_id", None) or f"timm/{name}"
    return repository, cache_root() / "weights" / repository


def pretrained_weights(name: str) -> Path:
    """The weights' file in the cache. The network is used only if it is not there yet."""
    import huggingface_hub

    check_name(name, pretrained=True)
    repository, folder = _weights_folder(name)
    if not (folder / "model.safetensors").is_file():
        try:
            huggingface_hub.hf_hub_download(repository, "model.safetensors", local_dir=folder)
        except Exception as error:  # Its HTTP library's errors pass through, and that library changes.
            raise UserError(
                f"The weights of {name} are not in {folder}, and could not be downloaded ({type(error).__name__}). "
                "Run `viewsphere fetch STUDY.toml` where there is a network, with the same VIEWSPHERE_CACHE."
            ) from error
    return folder / "model.safetensors"


def build(name: str, pretrained: bool, classes: int, size: int, load_weights: bool) -> tuple[nn.Module, dict[str, Any]]:
    """The network, and the "mean" and "std" that its input is normalised with."""
    check_name(name, pretrained)
    if not pretrained:
        options = {"image_size": size} if name.startswith("vit") else {}
        return torchvision.models.get_model(name, num_classes=classes, **options), _IMAGENET
    import timm

    options = {"img_size": size} if getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False) else {}
    source = {"file": str(pretrained_weights(name))} if load_weights else None
    network: Any = timm.create_model(name, load_weights, pretrained_cfg_overlay=source, num_classes=classes, **options)  # type: ignore[arg-type]
    return network, network.pretrained_cfg
