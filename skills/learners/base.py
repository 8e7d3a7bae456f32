"""What the training loop needs of a learner. None knows where a reward comes from."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from wurl.skills.envs.rollout import Rollout
from wurl.skills.models.frozen import Frozen
from wurl.skills.models.inputs import Inputs
from wurl.skills.models.networks import StackedMLP
from wurl.skills.models.state import Stateful

Behaviour = Callable[[Tensor], Tensor]  # from each simulation's state to its exploring action, around [-1, 1]
Diagnostics = dict[str, Tensor | float]  # scalars, which stay on their device until someone looks


class Learner(Stateful, ABC):
    """Trains `count` policies as one batch. Rewards should be scaled so that returns are of order 1."""

    actor: StackedMLP
    actor_inputs: Inputs
    count = 1
    overlaps = False  # whether an update may run beside the next rollout

    @abstractmethod
    def behaviour(self, progress: float) -> Behaviour:
        """For one rollout. `progress` runs from 0 to 1 over training."""

    @abstractmethod
    def update(self, rollout: Rollout, behaviour: Any, progress: float) -> Diagnostics:
        """Learn from a rollout that `behaviour` made."""

    def freeze(self, low: Tensor, high: Tensor) -> Frozen:
        """The noiseless policies, acting within these bounds."""
        return self.actor_inputs.freeze(self.actor, self.count).spanning(low, high)


def own_stream(generator: torch.Generator) -> torch.Generator:
    """Updates may run beside the rollouts, so they draw from another generator."""
    seed = int(torch.randint(2**62, (), generator=generator, device=generator.device))
    return torch.Generator(generator.device).manual_seed(seed)


def explained_variance(value: Tensor, target: Tensor) -> Tensor:
    """1 - Var(target - value) / Var(target): 1 for a perfect critic, and 0 for a constant one."""
    return 1 - (target - value).var(correction=0) / (target.var(correction=0) + 1e-12)
