"""Test functions of the dual form as the rewards of two skills (WURL's Algorithm 1)."""

import math
from abc import abstractmethod

import torch
from torch import Tensor

from wurl.estimators import dual
from wurl.estimators.coupling import centred
from wurl.skills.rewards.base import Model, Reward, RewardConfig, Steps, Widths

CLAMP = 0.01
SMOOTHING = 0.3  # of the samples' spread


class Potentials(Reward):
    """Functions f of the first skill's states and h of the second's. The first earns f, and the second -h."""

    saved = ("model",)
    outputs: int

    def __init__(self, config: RewardConfig, widths: Widths, generator: torch.Generator) -> None:
        self.model = Model(widths.features, self.outputs, config, generator)

    def __call__(self, steps: Steps) -> Tensor:
        self.fit(steps.after)
        with torch.no_grad():
            f, h = self._values(steps.after, steps.after.flatten(0, 2))
        return torch.stack([f, -h])

    def fit(self, samples: Tensor) -> None:
        """Some steps of ascent on the two samples [2, g, n, d]."""
        self.model.fit(lambda batch: -self.estimate(batch), [samples])

    @abstractmethod
    def estimate(self, samples: Tensor) -> Tensor:
        """The dual's value for two samples [2, n, d]."""

    def _values(self, samples: Tensor, pooled: Tensor) -> tuple[Tensor, Tensor]:
        """f and h. The networks work in units of the `pooled` points' spread, so that any scale suits them."""
        spread = (pooled - pooled.mean(0)).norm(dim=1).mean() + 1e-12
        values = self._network((samples - pooled.mean(0)) / spread) * spread
        return values[0, ..., 0], values[1, ..., -1]

    def _network(self, inputs: Tensor) -> Tensor:
        return self.model(inputs)


class TF1(Potentials):
    """h is f, kept Lipschitz by clamped weights. The estimate is W1 up to an unknown factor."""

    outputs = 1

    def estimate(self, samples: Tensor) -> Tensor:
        f, h = self._values(samples, samples.flatten(0, 1))
        return f.mean() - h.mean()

    def _network(self, inputs: Tensor) -> Tensor:
        with torch.no_grad():
            for parameter in self.model.network.parameters():
                parameter.clamp_(-CLAMP, CLAMP)
        return self.model(inputs)


class TF2(Potentials):
    """f and h are free, and the damped dual penalises f(x) - h(y) for exceeding the cost."""

    outputs = 2

    def estimate(self, samples: Tensor) -> Tensor:
        f, h = (values.double() for values in self._values(samples, samples.flatten(0, 1)))
        cost = dual.distances(*samples)
        smoothing = SMOOTHING * centred(samples).norm(dim=-1).mean() + 1e-9
        with torch.no_grad():  # the best constant term has a closed form, which also keeps the exponential finite
            excess = ((f[:, None] - h - cost) / smoothing).logsumexp((0, 1)) - math.log(cost.numel())
        return dual.damped_dual(f - smoothing * excess, h, cost, smoothing).mean()
