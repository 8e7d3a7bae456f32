"""Evolution strategies with antithetic pairs, the whole population acting as one batch."""

from collections.abc import Callable
from copy import copy

import torch
from torch import Tensor

from wurl.skills.config.guided import Evolving
from wurl.skills.learners.policies import fading_noise
from wurl.skills.models.inputs import View
from wurl.skills.models.networks import Normaliser, StackedMLP, mlp

Copy = tuple[list[Tensor], Normaliser]


class ES:
    def __init__(self, view: View, outputs: int, options: Evolving, generator: torch.Generator) -> None:
        self.view, self.options, self.generator = view, options, generator
        self.actor = StackedMLP([view.width, *options.hidden, outputs], 1, 1, 0.01, generator)

    def ask(self, progress: float) -> Callable[[Tensor], Tensor]:
        """A new population, as a map from each member's state to its action. Members 2i and 2i + 1 are opposites."""
        options, depth = self.options, len(self.actor.weights)
        noise = fading_noise(options.first_noise, options.last_noise, progress)
        self.members = []
        for own, weight in zip(self.actor.parameters(), 2 * self.actor.weights, strict=True):
            # In these units, noise moves a layer's output by as much whatever its width.
            step = torch.randn(options.simulations // 2, *own.shape[1:], generator=self.generator)
            step *= noise / weight.shape[1] ** 0.5
            self.members.append(own + torch.stack([step, -step], 1).flatten(0, 1))
        weights, biases = self.members[:depth], self.members[depth:]
        return lambda state: mlp(self.view(state[:, None]), weights, biases)[:, 0]

    def tell(self, fitness: Tensor) -> None:
        """Move towards a mean of the better half, weighted by log rank as in CMA-ES. Ties weigh the same."""
        ranks = (len(fitness) + 1 + (fitness - fitness[:, None]).sign().sum(1).float()) / 2
        shares = ((len(fitness) + 1) / 2 / ranks).log().relu()
        if shares.any():
            for own, members in zip(self.actor.parameters(), self.members, strict=True):
                own.lerp_(torch.einsum("p,pio->io", shares / shares.sum(), members), self.options.learning_rate)
                own.mul_(1 - self.options.weight_decay)

    def copy(self) -> Copy:
        return [own.clone() for own in self.actor.parameters()], copy(self.view.normaliser)

    def go_back(self, to: Copy) -> None:
        self.actor.load(to[0])
        vars(self.view.normaliser).update(vars(to[1]))
