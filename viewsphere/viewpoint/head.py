"""The viewpoint head, which the detector and the crop estimator share."""

import torch
from torch import nn

GRID, WIDTH = 7, 1024
_CHANNELS, _HARMONICS = 128, 12


class Head(nn.Module):
    """From a grid of features to an embedding, and from that to scores for each degree of each angle."""

    waves: torch.Tensor

    def __init__(self, channels: int, grid: int, classes: int) -> None:
        super().__init__()
        self.embed = nn.Sequential(
            *(nn.Conv2d(channels, _CHANNELS, 1, bias=False), nn.BatchNorm2d(_CHANNELS), nn.ReLU()),
            *(nn.Conv2d(_CHANNELS, _CHANNELS, 3, padding=1, bias=False), nn.BatchNorm2d(_CHANNELS), nn.ReLU()),
            # Pooling here would forget where each part is, which is what tells the viewpoint.
            *(nn.Flatten(), nn.Linear(_CHANNELS * grid**2, WIDTH), nn.LayerNorm(WIDTH)),
        )
        self.bins = nn.Linear(WIDTH, classes * 360)
        # Bins learn one by one. Smooth waves, for each angle and for each class's azimuth, let neighbours share.
        self.amplitudes = nn.Linear(WIDTH, (3 + classes) * 2 * _HARMONICS)
        phases = torch.outer(torch.arange(1, _HARMONICS + 1), torch.arange(360.0).deg2rad())
        self.register_buffer("waves", torch.cat([phases.cos(), phases.sin()]) / 4, persistent=False)
        #: The logarithm of the factor on the triplet loss's cosines.
        self.log_scale = nn.Parameter(torch.tensor(1.5))
        for layer in (self.embed[-2], self.bins):
            nn.init.xavier_uniform_(layer.get_parameter("weight"))
        nn.init.zeros_(self.amplitudes.weight)

    def forward(self, features: torch.Tensor, classes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """(N, WIDTH) embeddings, and (N, 3, 360) scores of the azimuth, the elevation and the tilt."""
        embeddings = self.embed(features).float()
        active, each = embeddings.relu(), torch.arange(len(classes), device=classes.device)
        bins = self.bins(active).unflatten(1, (-1, 360))[each, classes].float()
        with torch.autocast(features.device.type, enabled=False):  # bfloat16 is too coarse for a sharp peak.
            amplitudes = self.amplitudes(active).unflatten(1, (-1, 2 * _HARMONICS))
            azimuth = bins + (amplitudes[:, 0] + amplitudes[each, 3 + classes]) @ self.waves
            return embeddings, torch.cat([azimuth[:, None], amplitudes[:, 1:3] @ self.waves], dim=1)
