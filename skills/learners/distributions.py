"""How a network's output becomes a random action. `progress` runs from 0 to 1 over training."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

Sampler = Callable[[Tensor], Tensor]


class Distribution(Protocol):
    def sampler(self, progress: float, generator: torch.Generator) -> Sampler:
        """From outputs to actions, for the consecutive steps of one rollout."""


class Likelihood(Distribution, Protocol):
    def log_probability(self, output: Tensor, action: Tensor, progress: float) -> Tensor:
        """Up to a term that does not depend on the output."""

    def penalty(self, output: Tensor, progress: float) -> Tensor:
        """A loss that keeps the policy exploring."""


def decayed_noise(first: float, last: float, progress: float) -> float:
    return first * (last / first) ** progress


def correlated_noise(memory: float, generator: torch.Generator) -> Sampler:
    """Standard normal noise like a given tensor, correlated by `memory` from each call to the next."""
    noise: Tensor | None = None

    def draw(like: Tensor) -> Tensor:
        nonlocal noise
        fresh = torch.randn(like.shape, generator=generator, device=like.device)
        noise = fresh if noise is None or not memory else memory * noise + (1 - memory**2) ** 0.5 * fresh
        return noise

    return draw


@dataclass(frozen=True)
class Gaussian:
    """Actions around [-1, 1]. The noise shrinks on a schedule, since the noiseless policy is the one that ships."""

    first_noise: float
    last_noise: float
    memory: float  # correlation from step to step: uncorrelated noise barely moves a heavy body
    squashed: bool = False  # whether the mean is tanh of the output

    def mean(self, output: Tensor) -> Tensor:
        return output.tanh() if self.squashed else output

    def noise(self, progress: float) -> float:
        return decayed_noise(self.first_noise, self.last_noise, progress)

    def sampler(self, progress: float, generator: torch.Generator) -> Sampler:
        noise = correlated_noise(self.memory, generator)
        return lambda output: torch.add(self.mean(output), noise(output), alpha=self.noise(progress))

    def log_probability(self, output: Tensor, action: Tensor, progress: float) -> Tensor:
        return (action - self.mean(output)).square().sum(-1) * (-0.5 / self.noise(progress) ** 2)

    def penalty(self, output: Tensor, progress: float) -> Tensor:
        # Far outside the bounds every sample is clipped alike, and no gradient brings the mean back.
        return 0.05 * torch.nn.functional.softshrink(self.mean(output), 1.2).square().mean()


@dataclass(frozen=True)
class Squashed:
    """tanh of a Gaussian, whose means and log deviations are the two halves of the output."""

    memory: float

    def sampler(self, progress: float, generator: torch.Generator) -> Sampler:
        noise = correlated_noise(self.memory, generator)

        def sample(output: Tensor) -> Tensor:
            mean, log_deviation = self._split(output)
            return torch.addcmul(mean, log_deviation.exp(), noise(mean)).tanh()

        return sample

    def draw(self, output: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """An action with gradients, and its log density [..., 1], less that of a standard normal's typical draw."""
        mean, log_deviation = self._split(output)
        noise = torch.randn(mean.shape, generator=generator, device=mean.device)
        action = torch.addcmul(mean, log_deviation.exp(), noise).tanh()
        return action, ((1 - noise.square()) / 2 - log_deviation - (1.0001 - action.square()).log()).sum(-1, True)

    def _split(self, output: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_deviation = output.chunk(2, -1)
        return mean, log_deviation.clamp(-6, 1)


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
