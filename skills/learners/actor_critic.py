"""What PPO and SAC share."""

from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from wurl.skills.envs.rollout import Rollout, by_skill
from wurl.skills.learners.base import Learner, own_stream
from wurl.skills.learners.distributions import Distribution, Sampler
from wurl.skills.models.inputs import Inputs
from wurl.skills.models.networks import Adam, StackedMLP


class Architecture(NamedTuple):
    actor_inputs: Inputs
    critic_inputs: Inputs
    outputs: int
    policies: int = 1
    copies: tuple[int, int] = (1, 1)  # of the weights and of the biases: one for each policy, or 1 to share


@dataclass(frozen=True)
class Snapshot:
    """A copy of k random policies, which can go on acting while the learner changes."""

    actor: StackedMLP
    inputs: Inputs
    count: int
    sample: Sampler

    def __call__(self, state: Tensor) -> Tensor:
        output = self.actor(self.inputs(state.unflatten(0, (self.count, -1))))
        return self.sample(output).flatten(0, 1)


class ActorCritic(Learner):
    saved: tuple[str, ...] = ("networks", "optimiser", "shuffler", "actor_inputs", "critic_inputs")
    networks: list[StackedMLP]  # all that it learns, the actor first
    optimiser: Adam

    def __init__(self, shape: Architecture, distribution: Distribution, generator: torch.Generator) -> None:
        self.count = shape.policies
        self.actor_inputs = shape.actor_inputs
        self.critic_inputs = shape.critic_inputs
        self.distribution = distribution
        self.generator = generator
        self.shuffler = own_stream(generator)

    def behaviour(self, progress: float) -> Snapshot:
        sampler = self.distribution.sampler(progress, self.generator)
        return Snapshot(deepcopy(self.actor), deepcopy(self.actor_inputs), self.count, sampler)

    def update_normalisers(self, rollout: Rollout) -> None:
        for inputs in {self.actor_inputs, self.critic_inputs}:
            inputs.update(by_skill(rollout.next_state[:, ::4], self.count))


def annealed(learning_rate: float, progress: float) -> float:
    return learning_rate * (1 - 0.95 * progress)
