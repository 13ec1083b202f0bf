"""The Event Prompter's picture half: a stem and a low-pass filter in the frequency domain."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from vepar.config import Config
from vepar.model.norm import TeamBatchNorm


def dct_matrix(size: int) -> Tensor:
    """The orthonormal DCT-II: row u holds the cosine of frequency u."""
    index = torch.arange(size, dtype=torch.float64)
    matrix = torch.cos(math.pi * index[:, None] * (index + 0.5) / size) * math.sqrt(2 / size)
    matrix[0] /= math.sqrt(2)
    return matrix


def low_pass_matrix(size: int, transform: str) -> Tensor:
    """Transform, multiply by exp(-frequency²) and transform back along one axis, as one matrix."""
    if transform == "dct":
        basis = dct_matrix(size).to(torch.complex128)
        frequency = math.pi * torch.arange(size) / size
    else:
        basis = torch.fft.fft(torch.eye(size, dtype=torch.float64), norm="ortho")
        frequency = 2 * math.pi * torch.fft.fftfreq(size)
    return (basis.mH * torch.exp(-(frequency**2)) @ basis).real.float()


class LowPass(nn.Module):
    """The 2-D gain is a product of one gain for each axis, so the filter is two small matrices."""

    vertical: Tensor
    horizontal: Tensor

    def __init__(self, height: int, width: int, transform: str) -> None:
        super().__init__()
        self.register_buffer("vertical", low_pass_matrix(height, transform), persistent=False)
        self.register_buffer("horizontal", low_pass_matrix(width, transform), persistent=False)

    def forward(self, planes: Tensor) -> Tensor:
        return self.vertical @ planes @ self.horizontal.T


class EventFilter(nn.Module):
    """Turns event pictures into smooth three-channel pictures for the ViT's patch embedding."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        channels = config.stem_channels
        self.size = (config.height, config.width)
        self.stem = nn.Sequential(
            nn.Conv2d(3, channels // 2, 3, stride=2, padding=1),
            TeamBatchNorm(channels // 2),
            nn.GELU(),
            nn.Conv2d(channels // 2, channels, 3, stride=2, padding=1),
            TeamBatchNorm(channels),
        )
        self.to_colour = nn.Conv2d(channels, 3, 1)
        height, width = (math.ceil(side / 4) for side in self.size)
        self.low_pass = LowPass(height, width, config.frequency_filter)

    def forward(self, events: Tensor, *, average: bool) -> Tensor:
        """(B, F, 3, H, W) to the same shape, or with `average` to the frames' mean, (B, 3, H, W).

        All that follows the stem is affine, and the filter keeps constants. So the 1x1
        convolution and the mean can go first, which leaves 3 planes to filter in place of 480.
        """
        planes = self.to_colour(self.stem(events.flatten(0, 1))).unflatten(0, (-1, events.shape[1]))
        planes = planes.mean(1) if average else planes.flatten(0, 1)
        pictures = functional.interpolate(self.low_pass(planes), self.size, mode="bilinear")
        return pictures if average else pictures.unflatten(0, (-1, events.shape[1]))
