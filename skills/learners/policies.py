"""How a network's output becomes a random action. `progress` runs from 0 to 1 over training."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

Sampler = Callable[[Tensor], Tensor]


class Policy(Protocol):
    def sampler(self, progress: float, generator: torch.Generator) -> Sampler:
        """From outputs to actions, for the consecutive steps of one rollout."""

    def log_probability(self, output: Tensor, action: Tensor, progress: float) -> Tensor:
        """Up to a term that does not depend on the output."""

    def penalty(self, output: Tensor, progress: float) -> Tensor:
        """A loss that keeps the policy exploring."""


def fading_noise(first: float, last: float, progress: float) -> float:
    return first * (last / first) ** progress


@dataclass(frozen=True)
class Gaussian:
    """Actions around [-1, 1]. The noise shrinks on a schedule, since the noiseless policy is the one that ships."""

    first_noise: float
    last_noise: float
    memory: float  # correlation from step to step: a heavy body barely feels noise that flickers

    def noise(self, progress: float) -> float:
        return fading_noise(self.first_noise, self.last_noise, progress)

    def sampler(self, progress: float, generator: torch.Generator) -> Sampler:
        noise: Tensor | None = None

        def sample(output: Tensor) -> Tensor:
            nonlocal noise
            fresh = torch.empty_like(output).normal_(0, self.noise(progress), generator=generator)
            noise = fresh if noise is None else self.memory * noise + (1 - self.memory**2) ** 0.5 * fresh
            return output + noise

        return sample

    def log_probability(self, output: Tensor, action: Tensor, progress: float) -> Tensor:
        return (action - output).square().sum(-1) * (-0.5 / self.noise(progress) ** 2)

    def penalty(self, output: Tensor, progress: float) -> Tensor:
        # Far outside the bounds every sample is clipped alike, and no gradient brings the mean back.
        return 0.05 * torch.nn.functional.softshrink(output, 1.2).square().mean()


@dataclass(frozen=True)
class Categorical:
    entropy: float

    def sampler(self, progress: float, generator: torch.Generator) -> Sampler:
        """By the Gumbel-max trick."""
        return lambda output: (output - torch.empty_like(output).exponential_(generator=generator).log()).argmax(-1)

    def log_probability(self, output: Tensor, action: Tensor, progress: float) -> Tensor:
        return output.log_softmax(-1).gather(-1, action[..., None])[..., 0]

    def penalty(self, output: Tensor, progress: float) -> Tensor:
        logs = output.log_softmax(-1)
        return self.entropy * (1 - progress) * (logs.exp() * logs).sum(-1).mean()
