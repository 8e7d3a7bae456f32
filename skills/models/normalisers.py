"""Running statistics that free the options from an environment's units."""

import torch
from torch import Tensor

from wurl.skills.models.state import Stateful


class Normaliser(Stateful):
    """Running mean and spread of each column, in float64."""

    saved = ("count", "exact_mean", "variance", "mean", "scale")  # also the names in a version's shared.npz

    def __init__(self, width: int, device: torch.device) -> None:
        self.count = 0
        self.exact_mean, self.variance = torch.zeros(2, width, dtype=torch.float64, device=device)
        self.mean, self.scale = torch.zeros(2, width, device=device)

    def __call__(self, inputs: Tensor) -> Tensor:
        return (inputs - self.mean) * self.scale

    def update(self, inputs: Tensor) -> None:
        batch = inputs.flatten(0, -2).double()
        self.count += len(batch)
        weight = len(batch) / self.count
        mean = batch.mean(0)
        shift = mean - self.exact_mean
        self.variance = self.variance.lerp((batch - mean).square().mean(0), weight) + weight * (1 - weight) * shift**2
        self.exact_mean = self.exact_mean + weight * shift
        spread = self.variance.sqrt()
        varies = spread > 2e-7 * self.exact_mean.abs() + 1e-12  # by more than float32 rounding
        self.mean = self.exact_mean.float()
        self.scale = torch.where(varies, 1 / spread, 0).float()


class RewardScale(Stateful):
    """Divides rewards by their recent root mean square."""

    saved = ("typical",)
    typical: Tensor | None = None

    def __call__(self, reward: Tensor) -> Tensor:
        latest = reward.square().mean().sqrt() + 1e-12
        self.typical = latest if self.typical is None else self.typical.lerp(latest, 0.05).maximum(latest / 2)
        return reward / self.typical
