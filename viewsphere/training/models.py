"""A classifier, with the one preprocessing that every image takes."""

from collections.abc import Sequence

import torch
from torch import nn

from viewsphere.support.errors import UserError
from viewsphere.training import networks
from viewsphere.training.settings import TrainSettings


class Normalise(nn.Module):
    """Takes pixels from 0 to 255, and a mean and deviation for pixels from 0 to 1."""

    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(self, mean: Sequence[float], deviation: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(mean)[:, None, None], persistent=False)
        self.register_buffer("deviation", 255 * torch.tensor(deviation)[:, None, None], persistent=False)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return ((images - self.mean) / self.deviation).contiguous(memory_format=torch.channels_last)


def resized_and_cropped(images: torch.Tensor, shorter: int, side: int, mode: str = "bilinear") -> torch.Tensor:
    """The central square of `side` pixels, once the images' shorter side has been brought to `shorter`."""
    height, width = (int(length * shorter / min(images.shape[2:])) for length in images.shape[2:])
    if (height, width) != images.shape[2:]:
        images = nn.functional.interpolate(images.float(), (height, width), mode=mode, antialias=True).clamp(0, 255)
    top, left = round((height - side) / 2), round((width - side) / 2)
    return images[:, :, top : top + side, left : left + side]


class Classifier(nn.Module):
    """Takes uint8 (N, 3, H, W) images of any size, and returns a score for each class."""

    def __init__(self, settings: TrainSettings, classes: int, size: int, *, first_weights: bool = True) -> None:
        super().__init__()
        self.size, self.side = size, round(size * settings.crop)
        self.network, scaling = networks.build(settings.model, settings.pretrained, classes, self.side, first_weights)
        self.normalise = Normalise(scaling["mean"], scaling["std"])
        self.to(memory_format=torch.channels_last)

    def preprocess(self, images: torch.Tensor) -> torch.Tensor:
        return self.normalise(resized_and_cropped(images, self.size, self.side))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.network(self.preprocess(images))

    @torch.no_grad()
    def predict(self, images: torch.Tensor) -> torch.Tensor:
        """(N,) classes, on the CPU."""
        return self.eval()(images.to(self.normalise.mean.device)).argmax(dim=1).cpu()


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
