"""Puts back into a picture the detail that its events saw and it did not.

A pixel fires as an edge passes over it: its signed events follow -motion · ∇brightness. The
picture, however poor, shows which way each frame moved. That turns the events into gradients, and
the DCT integrates those into a sketch of the scene. All planes here are (B, C, H, W), with black at
-1 and white at 1.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from vepar.config import Config
from vepar.model.exposure import CONTRAST, FAINTEST
from vepar.model.prompter import dct_matrix

POLARITY_SPAN = 178.5  # red less blue in a rendered event
BLUR_VARIANCE = 4  # in pixels², so that noise and slight misalignment do not hide the motion
LEAK = 0.002  # keeps the sketch from drifting over more than about 20 pixels
COARSEST_DETAIL = 0.02  # about 7 pixels; shading that is broader says nothing about glare
BAND, PLACE = 4, 8  # the side of a cell that shares one gain, in DCT coefficients and in pixels
FIRST_STRENGTH = 0.6


class Restorer(nn.Module):
    vertical: Tensor
    horizontal: Tensor
    laplacian: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        sides = config.height, config.width
        down, across = ((2 * torch.sin(math.pi * torch.arange(n) / (2 * n))) ** 2 for n in sides)
        self.register_buffer("vertical", dct_matrix(config.height).float(), persistent=False)
        self.register_buffer("horizontal", dct_matrix(config.width).float(), persistent=False)
        self.register_buffer("laplacian", down[:, None] + across, persistent=False)
        self.strength = nn.Parameter(torch.zeros(()))  # a tenth of a logarithm, to learn faster

    def forward(self, rgb: Tensor, events: Tensor) -> Tensor:
        """(B, K, H, W, 3) and (B, F, H, W, 3), from 0 to 255, to floats shaped like the first."""
        with torch.autocast(rgb.device.type, enabled=False):  # integration magnifies rounding
            polarity = (events[..., 0].float() - events[..., 2]) / POLARITY_SPAN
            polarity = polarity[:, None].expand(-1, rgb.shape[1], -1, -1, -1).flatten(0, 1)
            pictures = rgb.flatten(0, 1).permute(0, 3, 1, 2) / 127.5 - 1
            restored = self._restored(pictures, polarity)
            return (127.5 * (restored + 1)).permute(0, 2, 3, 1).unflatten(0, (-1, rgb.shape[1]))

    def _restored(self, pictures: Tensor, polarity: Tensor) -> Tensor:
        """Blur loses frequencies and glare loses places, so the sketch fills in both."""
        grey = self._transformed(pictures.mean(1, keepdim=True))
        sketch = self.sketch(grey, polarity)
        detail = self.laplacian / (self.laplacian + COARSEST_DETAIL)
        by_frequency = self._planes(sketch * _lacking(grey, sketch, BAND, floor=1e-9))
        details = self._planes(grey * detail), self._planes(sketch * detail)
        by_place = self._planes(sketch) * _lacking(*details, PLACE, floor=1e-5)
        return pictures + FIRST_STRENGTH * (10 * self.strength).exp() * (by_frequency + by_place)

    def sketch(self, grey: Tensor, polarity: Tensor) -> Tensor:
        """The DCT of the scene as the events saw it, given the DCT of its picture."""
        smooth = self._planes(grey * torch.exp(-BLUR_VARIANCE / 2 * self.laplacian))
        edges = torch.cat([_slope(smooth, -1), _slope(smooth, -2)], dim=1).flatten(2)
        motion = functional.normalize(polarity.flatten(2) @ edges.mT, dim=-1)  # (B, F, 2)
        slopes = (motion.mT @ polarity.flatten(2) / polarity.shape[1]).unflatten(2, grey.shape[2:])
        divergence = _slope(slopes[:, :1], -1) + _slope(slopes[:, 1:], -2)
        sketch = -self._transformed(divergence) / (self.laplacian + LEAK)
        contrast = sketch.square().mean((2, 3), keepdim=True).sqrt()
        return sketch * (CONTRAST / (contrast + FAINTEST))

    def _transformed(self, planes: Tensor) -> Tensor:
        return self.vertical @ planes @ self.horizontal.T

    def _planes(self, coefficients: Tensor) -> Tensor:
        return self.vertical.T @ coefficients @ self.horizontal


def _slope(planes: Tensor, axis: int) -> Tensor:
    """Central differences, with the border repeated."""
    length = planes.shape[axis]
    padded = functional.pad(planes, (1, 1, 0, 0) if axis == -1 else (0, 0, 1, 1), mode="replicate")
    return (padded.narrow(axis, 2, length) - padded.narrow(axis, 0, length)) / 2


def _lacking(seen: Tensor, wanted: Tensor, cell: int, *, floor: float) -> Tensor:
    """Around each entry, the share of `wanted` that a least-squares fit does not find in `seen`."""
    sums = functional.avg_pool2d(torch.cat([seen * wanted, wanted**2], dim=1), cell)
    found, whole = functional.avg_pool2d(sums, 3, 1, 1, count_include_pad=False).chunk(2, dim=1)
    held = (found / (whole + floor)).clamp(0, 1)
    return 1 - functional.interpolate(held, seen.shape[2:], mode="bilinear")
