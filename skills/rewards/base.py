"""What a reward sees, and the networks that some of them learn.

Shapes: k new skills, each with g groups of n steps; j earlier skills with m stored states; d features.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from wurl.skills.config.options import Pretraining
from wurl.skills.models.networks import Adam, StackedMLP

BATCH = 512


class Steps(NamedTuple):
    """A group is one episode where rollouts are that long, and otherwise all that a skill's simulations did."""

    before: Tensor  # features [k, g, n, d]
    after: Tensor
    earlier: Tensor  # features [j, m, d] of the skills that no longer change
    seen: Tensor  # [k, g, n, columns]: what the skill saw before the step
    ended: Tensor  # [simulations, time]: the steps that ended an episode


Reward = Callable[[Steps], Tensor]  # to [k, g, n]


class Model:
    """A network that takes a few gradient steps on every rollout. With `skills`, each has biases of its own."""

    def __init__(
        self, inputs: int, outputs: int, options: Pretraining, generator: torch.Generator, skills: int = 1
    ) -> None:
        self.options, self.generator = options, generator
        self.network = StackedMLP([inputs, *options.model_hidden, outputs], 1, skills, 0.1, generator)
        self.optimiser = Adam(self.network.parameters())

    def __call__(self, inputs: Tensor) -> Tensor:
        """[k, ..., inputs] to [k, ..., outputs]."""
        return self.network(inputs.flatten(1, -2)).unflatten(1, inputs.shape[1:-1])

    def fit(self, loss: Callable[..., Tensor], fields: Sequence[Tensor]) -> None:
        """Minimise the loss of minibatches [k, rows, ...] of the fields [k, g, n, ...]."""
        fields = [field.flatten(1, 2) for field in fields]
        (count, size), generator = fields[0].shape[:2], self.generator
        for _ in range(self.options.model_steps):
            rows = torch.randint(size, (max(8, BATCH // count),), generator=generator, device=generator.device)
            self.optimiser.minimise(loss(*(field[:, rows] for field in fields)), self.options.model_rate)
