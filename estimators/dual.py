"""The entropy-smoothed Wasserstein distance by its damped dual, with potentials made of random features.

Shapes: n points x and m points y, d dimensions, k features.
"""

import math

import torch
from torch import Tensor

MOST_STEPS = 1000
RIDGE = 1e-4  # features that the sample barely tells apart take small steps
WIDEST_COSTS = 300  # in units of the smoothing; a wider range would overflow float64
MOST_EXCESS = 3  # clips the gradient of a point with too much mass, whose potential would overshoot


class RandomFeatures:
    """phi(z) = sqrt(2 / k) cos(G z / bandwidth + b), whose inner products approximate a Gaussian kernel."""

    def __init__(self, width: int, count: int, generator: torch.Generator | None) -> None:
        device = generator.device if generator else None
        self.frequencies = torch.randn(width, count, generator=generator, device=device)
        self.phases = 2 * math.pi * torch.rand(count, generator=generator, device=device)

    def __len__(self) -> int:
        return len(self.phases)

    def __call__(self, points: Tensor, bandwidth: float) -> Tensor:
        angles = points @ (self.frequencies.to(points) / bandwidth) + self.phases.to(points)
        return angles.cos() * (2 / len(self)) ** 0.5


def distances(x: Tensor, y: Tensor) -> Tensor:
    """Euclidean distances [n, m] in float64, since the matrix-product form loses small gaps in float32."""
    centre = y.mean(-2, keepdim=True)
    return torch.cdist((x - centre).double(), (y - centre).double())


def damped_dual(f: Tensor, h: Tensor, cost: Tensor, smoothing: float | Tensor) -> Tensor:
    """Each x's term [n] of E f(x) - E h(y) - g E exp((f(x) - h(y) - c(x, y)) / g) + g, with g the smoothing.

    The mean of the terms is at most the smoothed distance, and equals it for the best potentials f and h.
    """
    mass = ((f[:, None] - h - cost) / smoothing).exp().mean(1)
    return f - h.mean() - smoothing * (mass - 1)


def fit_potentials(
    phi_x: Tensor, phi_y: Tensor, cost: Tensor, smoothing: float, tolerance: float
) -> tuple[Tensor, Tensor]:
    """The values f [n] and h [m] of linear potentials in the features phi, by ascent of the damped dual.

    The gradient for f is E (1 - mass) phi(x). Whitening it by the features' covariance makes a few steps enough.
    It stops once a step moves f by less than `tolerance` times the smoothing.
    """
    cheapest = cost.min()
    kernel = ((cheapest - cost.double()) / smoothing).exp()
    ascend_x, ascend_y = _Ascent(phi_x), _Ascent(phi_y)
    u, v = kernel.new_zeros(len(phi_x)), kernel.new_zeros(len(phi_y))  # f and -h, in units of the smoothing
    for step in range(MOST_STEPS):
        before = u
        u = ascend_x(u, kernel @ v.exp() / len(v))
        v = ascend_y(v, u.exp() @ kernel / len(u))
        if step and (u - before).abs().max() < tolerance:
            break
    return smoothing * u + cheapest, -smoothing * v


class _Ascent:
    def __init__(self, phi: Tensor) -> None:
        self.phi = phi = phi.double() - phi.double().mean(0)
        covariance = phi.T @ phi
        covariance.diagonal().add_(RIDGE * len(phi))
        self.whitened = torch.cholesky_solve(phi.T, torch.linalg.cholesky(covariance))

    def __call__(self, potential: Tensor, kernel_mean: Tensor) -> Tensor:
        mass = potential.exp() * kernel_mean
        total = mass.mean()  # the best constant term has a closed form
        gradient = 1 - (mass / total).clamp_max(MOST_EXCESS)
        return potential - total.log() + self.phi @ (self.whitened @ gradient)
