"""Batch normalisation over the samples of all processes. torch's own form needs a GPU."""

from typing import Any

import torch
from torch import Tensor, distributed, nn

from vepar.team import current_team


class TeamBatchNorm(nn.BatchNorm2d):
    """So an update does not depend on how many processes share its batch."""

    def forward(self, planes: Tensor) -> Tensor:
        if not self.training or current_team().size == 1:
            return super().forward(planes)
        assert self.running_mean is not None and self.running_var is not None and self.momentum
        values = planes.float()
        variance, mean = torch.var_mean(values, (0, 2, 3), correction=0)
        moments = torch.stack([torch.ones_like(mean), mean, variance + mean.double() ** 2])
        count, total, squares = _Sum.apply(moments * (values.numel() // len(mean)))
        mean, variance = (total / count).float(), (squares / count - (total / count) ** 2).float()
        with torch.no_grad():
            self.running_mean.lerp_(mean, self.momentum)
            self.running_var.lerp_(variance * (count / (count - 1)).float(), self.momentum)
            self.get_buffer("num_batches_tracked").add_(1)
        scale = self.weight * torch.rsqrt(variance + self.eps)
        offset = self.bias - mean * scale
        return torch.addcmul(offset[:, None, None], values, scale[:, None, None]).to(planes.dtype)


class _Sum(torch.autograd.Function):
    """Over all processes. Each one's loss depends on each one's part, so gradients add up too."""

    @staticmethod
    def forward(_: Any, part: Tensor) -> Tensor:
        distributed.all_reduce(total := part.clone(memory_format=torch.contiguous_format))
        return total

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return _Sum.forward(context, gradients[0])
