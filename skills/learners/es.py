"""Evolution strategies with antithetic pairs, the whole population acting as one batch."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from wurl.skills.envs.rollout import Rollout
from wurl.skills.learners.base import Diagnostics, Learner
from wurl.skills.learners.distributions import decayed_noise
from wurl.skills.models.inputs import Inputs
from wurl.skills.models.networks import StackedMLP, mlp


class ESConfig(NamedTuple):
    simulations: int
    hidden: tuple[int, ...]
    learning_rate: float
    first_noise: float
    last_noise: float
    weight_decay: float


@dataclass(frozen=True)
class Population:
    """One member for each simulation. Members 2i and 2i + 1 are opposites."""

    inputs: Inputs
    parameters: list[Tensor]

    def __call__(self, state: Tensor) -> Tensor:
        depth = len(self.parameters) // 2
        return mlp(self.inputs(state[:, None]), self.parameters[:depth], self.parameters[depth:])[:, 0]


class ES(Learner):
    saved = ("actor", "actor_inputs")

    def __init__(self, inputs: Inputs, outputs: int, config: ESConfig, generator: torch.Generator) -> None:
        self.actor_inputs = inputs
        self.config = config
        self.generator = generator
        self.actor = StackedMLP([inputs.width, *config.hidden, outputs], 1, 1, 0.01, generator)

    def behaviour(self, progress: float) -> Population:
        noise = decayed_noise(self.config.first_noise, self.config.last_noise, progress)
        members = []
        for own, weight in zip(self.actor.parameters(), 2 * self.actor.weights, strict=True):
            step = torch.randn(self.config.simulations // 2, *own.shape[1:], generator=self.generator)
            step *= noise / weight.shape[1] ** 0.5  # so that it moves a layer's output by as much whatever its width
            members.append(own + torch.stack([step, -step], 1).flatten(0, 1))
        return Population(self.actor_inputs, members)

    def update(self, rollout: Rollout, behaviour: Population, progress: float) -> Diagnostics:
        """A member's fitness is the sum of its rewards. Move towards the better half, by log rank as in CMA-ES."""
        fitness = rollout.reward.sum(1)
        ranks = (len(fitness) + 1 + (fitness - fitness[:, None]).sign().sum(1).float()) / 2  # ties share one
        shares = ((len(fitness) + 1) / 2 / ranks).log().relu()
        before = torch.nn.utils.parameters_to_vector(self.actor.parameters())
        if shares.any():
            for own, members in zip(self.actor.parameters(), behaviour.parameters, strict=True):
                own.lerp_(torch.einsum("p,pio->io", shares / shares.sum(), members), self.config.learning_rate)
                own.mul_(1 - self.config.weight_decay)
        self.actor_inputs.update(rollout.state[rollout.in_first_episode][::4])
        step = torch.nn.utils.parameters_to_vector(self.actor.parameters()) - before
        return {"fitness": fitness.mean(), "fitness_std": fitness.std(), "step_norm": step.norm()}
