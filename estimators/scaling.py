"""Guards against overflow, underflow and cancellation. They change no bit of ordinary samples, and wait for no GPU."""

import math

import torch
from torch import Tensor

PROBES = 16  # points from which a sample's typical size is judged
FAR = 1000  # times that size


def rescaled(x: Tensor, y: Tensor, order: float = 1) -> tuple[Tensor, Tensor, Tensor | float]:
    """x / unit, y / unit and the unit: a power of two that keeps their gaps' squares and `order`-th powers in range."""
    highest = int(0.75 * math.log2(torch.finfo(x.dtype).max) / max(order, 2))
    lowest = -highest // 4
    largest = torch.maximum(x.detach().abs().max(), y.detach().abs().max())
    if x.is_cpu and 2.0**lowest <= largest.item() < 2.0**highest:
        return x, y, 1.0
    exponent = largest.frexp().exponent
    unit = (exponent - exponent.clamp(lowest, highest)).to(x.dtype).exp2()
    return x / unit, y / unit, unit


def robust_mean(points: Tensor) -> Tensor:
    """The mean [..., 1, d] of points [..., n, d]; or a median, if subtracting the mean would round most points away."""
    points = points.detach()
    mean = points.mean(-2, keepdim=True)
    probes = points[..., :: max(1, points.shape[-2] // PROBES), :]
    if points.is_cpu and abs(mean.numpy()).max() <= FAR * abs(probes.numpy()).max(-1).min():
        return mean
    sizes = probes.abs().amax(-1, keepdim=True)
    typical = sizes.where(sizes > 0, math.nan).nanmedian(-2, keepdim=True).values
    is_far = mean.abs().amax(-1, keepdim=True) > FAR * typical
    return torch.where(is_far, probes.median(-2, keepdim=True).values, mean)
