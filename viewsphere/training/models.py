"""Networks, the device that they run on, and the one preprocessing that every image takes."""

import torch
import torchvision
from torch import nn

from viewsphere.support.errors import UserError, unknown
from viewsphere.support.hardware import allotted_cores
from viewsphere.support.settings import Device

_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def check_model_name(name: str) -> None:
    # These two return extra outputs while they train.
    known = set(torchvision.models.list_models(module=torchvision.models)) - {"googlenet", "inception_v3"}
    if name.lower() not in known:
        raise unknown("model", name, known)


class Classifier(nn.Module):
    """Takes uint8 (N, 3, H, W) images of any size, and returns a score for each class."""

    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(self, name: str, classes: int, size: int) -> None:
        super().__init__()
        check_model_name(name)
        self.size = size
        self.network = torchvision.models.get_model(
            name, num_classes=classes, **({"image_size": size} if name.lower().startswith("vit") else {})
        )
        self.register_buffer("mean", 255 * torch.tensor(_MEAN)[:, None, None], persistent=False)
        self.register_buffer("deviation", 255 * torch.tensor(_DEVIATION)[:, None, None], persistent=False)
        self.to(memory_format=torch.channels_last)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        pixels = images.float()
        if pixels.shape[2:] != (self.size, self.size):
            pixels = nn.functional.interpolate(pixels, (self.size, self.size), mode="bilinear", antialias=True)
        return self.network(((pixels - self.mean) / self.deviation).contiguous(memory_format=torch.channels_last))

    @torch.no_grad()
    def predict(self, images: torch.Tensor) -> torch.Tensor:
        """(N,) classes, on the CPU."""
        return self.eval()(images.to(self.mean.device, non_blocking=True)).argmax(dim=1).cpu()


def choose_device(device: Device) -> torch.device:
    torch.set_num_threads(min(torch.get_num_threads(), len(allotted_cores())))
    if device != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if device == "gpu":
        raise UserError("torch finds no CUDA GPU. Check the driver with nvidia-smi, or use --device cpu.")
    return torch.device("cpu")


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it. Emulated, it would be slower than float32."""
    if device.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16, torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.autocast("cpu", torch.bfloat16, torch.cpu._is_avx512_bf16_supported())
