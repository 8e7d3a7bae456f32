"""What an intrinsic reward sees, and the networks that some of them learn.

Shapes: k new skills, each with g groups of n steps; j earlier skills with m stored states; d features.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from wurl.skills.models.networks import Adam, StackedMLP
from wurl.skills.models.state import Stateful

BATCH = 512


class RewardConfig(NamedTuple):
    reward: str
    aggregate: str
    neighbours: int
    sharpness: float
    projections: int
    planned_skills: int
    per_stage: int
    dimensions: int
    model_hidden: tuple[int, ...]
    model_rate: float
    model_steps: int


class Widths(NamedTuple):
    features: int
    observed: int


class Steps(NamedTuple):
    """A group is one episode where rollouts are that long, and otherwise all that a skill's simulations did."""

    before: Tensor  # features [k, g, n, d]
    after: Tensor
    earlier: Tensor  # features [j, m, d] of the skills that no longer change
    observed: Tensor  # [k, g, n, columns]: what the skill saw before the step
    ended: Tensor  # [simulations, time]: the steps that ended an episode


class Reward(Stateful, ABC):
    def __init__(self, config: RewardConfig, widths: Widths, generator: torch.Generator) -> None:
        self.config = config
        self.generator = generator

    @abstractmethod
    def __call__(self, steps: Steps) -> Tensor:
        """Each step's reward [k, g, n], in any unit."""

    @staticmethod
    def pays_for_moves(config: RewardConfig) -> bool:
        """If so, it is the same wherever the body is, and a critic can do without the features."""
        return False


class Model(Stateful):
    """A network that takes a few gradient steps on every rollout. With `skills`, each has biases of its own."""

    saved = ("network", "optimiser")

    def __init__(
        self, inputs: int, outputs: int, config: RewardConfig, generator: torch.Generator, skills: int = 1
    ) -> None:
        self.config = config
        self.generator = generator
        self.network = StackedMLP([inputs, *config.model_hidden, outputs], 1, skills, 0.1, generator)
        self.optimiser = Adam(self.network.parameters())

    def __call__(self, inputs: Tensor) -> Tensor:
        """[k, ..., inputs] to [k, ..., outputs]."""
        return self.network(inputs.flatten(1, -2)).unflatten(1, inputs.shape[1:-1])

    def fit(self, loss: Callable[..., Tensor], fields: Sequence[Tensor]) -> None:
        """Minimise the loss of minibatches [k, rows, ...] of the fields [k, g, n, ...]."""
        fields = [field.flatten(1, 2) for field in fields]
        count, size = fields[0].shape[:2]
        for _ in range(self.config.model_steps):
            rows = torch.randint(size, (max(8, BATCH // count),), generator=self.generator, device=fields[0].device)
            self.optimiser.minimise(loss(*(field[:, rows] for field in fields)), self.config.model_rate)
