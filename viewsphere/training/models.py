"""Networks, the device that they run on, and the one preprocessing that every image takes."""

import os

import torch
from torch import nn

from viewsphere.support.errors import UserError
from viewsphere.support.settings import Device
from viewsphere.training import networks, ranks
from viewsphere.training.loading import own_cores
from viewsphere.training.settings import TrainSettings


class Classifier(nn.Module):
    """Takes uint8 (N, 3, H, W) images of any size, and returns a score for each class."""

    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(self, settings: TrainSettings, classes: int, size: int, *, first_weights: bool = True) -> None:
        super().__init__()
        self.size = size
        self.network, scaling = networks.build(settings.model, settings.pretrained, classes, size, first_weights)
        self.register_buffer("mean", 255 * torch.tensor(scaling["mean"])[:, None, None], persistent=False)
        self.register_buffer("deviation", 255 * torch.tensor(scaling["std"])[:, None, None], persistent=False)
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


def check_fits(settings: TrainSettings, size: int) -> None:
    """Try the network on images of this size, without computing anything."""
    networks.check_name(settings.model, settings.pretrained)
    try:
        with torch.random.fork_rng(devices=[]):
            model = Classifier(settings, 2, size, first_weights=False).to("meta").eval()
        model(torch.zeros(2, 3, size, size, device="meta"))
    except NotImplementedError:
        return  # It has a step that needs real numbers, so only training can tell.
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"{settings.model} cannot take images of {size} px: {error}") from error


def choose_device(device: Device) -> torch.device:
    """This rank's device. It also joins the other ranks, if there are any."""
    torch.set_num_threads(min(torch.get_num_threads(), own_cores()))
    chosen = torch.device("cpu")
    if device != "cpu" and torch.cuda.is_available():
        chosen = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
        torch.cuda.set_device(chosen)
    elif device == "gpu":
        raise UserError("torch finds no CUDA GPU. Check the driver with nvidia-smi, or use --device cpu.")
    ranks.join(chosen)
    return chosen


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it. Emulated, it would be slower than float32."""
    if device.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16, torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.autocast("cpu", torch.bfloat16, torch.cpu._is_avx512_bf16_supported())
