"""Trust region policy optimisation (Schulman et al., 2015), with any region."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from wurl.skills.config.guided import TrustRegionTraining
from wurl.skills.envs.rollout import Rollout
from wurl.skills.learners.ppo import advantages
from wurl.skills.models.inputs import View
from wurl.skills.models.networks import Adam, StackedMLP, mlp

GRADIENT_STEPS = 10
SHRINK, TRIES = 0.8, 12


class Normal(NamedTuple):
    """A policy's actions, around [-1, 1], in each state of a rollout."""

    mean: Tensor  # [simulations, time, actions]
    deviation: Tensor  # [actions]

    def log_probability(self, action: Tensor) -> Tensor:
        return -(((action - self.mean) / self.deviation).square() / 2 + self.deviation.log()).sum(-1)


class Region(Protocol):
    """The policies that are near enough to the one that made a rollout."""

    reach: float  # the value of `local` at which the search for a step starts

    def local(self, new: Normal) -> Tensor:
        """A divergence from the old policy, whose curvature gives the step its direction."""

    def contains(self, new: Normal) -> bool: ...


class TRPO:
    """Rewards should be scaled so that returns are of order 1."""

    def __init__(self, view: View, outputs: int, options: TrustRegionTraining, generator: torch.Generator) -> None:
        self.view, self.options, self.generator = view, options, generator
        self.actor = StackedMLP([view.width, *options.hidden, outputs], 1, 1, 0.01, generator)
        self.critic = StackedMLP([view.width, *(options.hidden or (64, 64)), 1], 1, 1, 0.1, generator)
        self.actor.smooth = self.critic.smooth = True  # with ReLU, learning levels off early
        self.optimiser = Adam(self.critic.parameters())
        # NoisyNet (Fortunato et al., 2018) also learns how much noise each weight has.
        noisy = [torch.full_like(own, options.weight_noise) for own in self.actor.parameters() if options.weight_noise]
        self.parameters = [torch.full((outputs,), options.first_noise).log(), *self.actor.parameters(), *noisy]
        self.noisy = noisy

    def behaviour(self) -> Callable[[Tensor], Tensor]:
        """The random policy for one rollout. Each simulation keeps its own weight noise throughout."""
        count = self.options.simulations
        self.noises = [torch.randn(count, *own.shape[1:], generator=self.generator) for own in self.noisy]
        policy = self._policy(self.parameters)

        def act(state: Tensor) -> Tensor:
            mean, deviation = policy(self.view(state[:, None]))
            return torch.normal(mean[:, 0], deviation, generator=self.generator)

        return act

    def update(self, rollout: Rollout, region_around: Callable[[Normal], Region], progress: float) -> None:
        options, seen = self.options, self.view(rollout.state)
        with torch.no_grad():
            if not self.optimiser.steps[0]:  # a critic that starts far off swamps the first advantages
                going_on = options.discount * (~rollout.terminated).float().mean()
                self.critic.biases[-1].fill_(rollout.reward.mean() / (1 - going_on))
            value, next_value = (self.critic(x)[..., 0] for x in (seen, self.view(rollout.next_state)))
            advantage = advantages(rollout, value, next_value, options.discount, options.gae_lambda)
        self._fit_critic(seen.flatten(0, 1), (advantage + value).flatten(), progress)
        advantage = (advantage - advantage.mean()) / (advantage.std(correction=0) + 1e-8)

        flat = parameters_to_vector(self.parameters).requires_grad_()
        now = self._policy(self._unflatten(flat))(seen)
        old = Normal(now.mean.detach(), now.deviation.detach())
        region, likelihood = region_around(old), old.log_probability(rollout.action)

        def gain(new: Normal) -> Tensor:
            return ((new.log_probability(rollout.action) - likelihood).exp() * advantage).mean()

        step = _natural_step(flat, gain(now), region.local(now), region.reach, options.damping)
        with torch.no_grad():
            for shrunk in range(TRIES):
                candidate = self._unflatten(flat + SHRINK**shrunk * step)
                new = self._policy(candidate)(seen)
                if gain(new) > 0 and region.contains(new):
                    for own, value in zip(self.parameters, candidate, strict=True):
                        own.copy_(value)
                    return

    def _policy(self, parameters: list[Tensor]) -> Callable[[Tensor], Normal]:
        depth = len(self.actor.weights)
        deviation, layers, spreads = parameters[0].exp(), parameters[1 : 2 * depth + 1], parameters[2 * depth + 1 :]
        if spreads:
            layers = [own + spread * noise for own, spread, noise in zip(layers, spreads, self.noises, strict=True)]
        return lambda seen: Normal(mlp(seen, layers[:depth], layers[depth:], self.actor.smooth), deviation)

    def _unflatten(self, flat: Tensor) -> list[Tensor]:
        parts = flat.split([own.numel() for own in self.parameters])
        return [part.view_as(own) for part, own in zip(parts, self.parameters, strict=True)]

    def _fit_critic(self, seen: Tensor, target: Tensor, progress: float) -> None:
        for _ in range(self.options.epochs):
            for rows in torch.randperm(len(seen), generator=self.generator).chunk(self.options.minibatches):
                error = torch.nn.functional.mse_loss(self.critic(seen[rows][None]).flatten(), target[rows])
                self.optimiser.minimise(error, self.options.learning_rate * (1 - 0.9 * progress))


def _natural_step(flat: Tensor, gain: Tensor, divergence: Tensor, reach: float, damping: float) -> Tensor:
    """The step x along H^-1 g with x H x / 2 = reach, by conjugate gradients; g is the gain's, H the divergence's."""
    (residual,) = torch.autograd.grad(gain, flat, retain_graph=True)
    (slope,) = torch.autograd.grad(divergence, flat, create_graph=True)

    def curved(vector: Tensor) -> Tensor:
        return torch.autograd.grad(slope, flat, vector, retain_graph=True)[0]

    step, direction = torch.zeros_like(residual), residual
    for _ in range(GRADIENT_STEPS):
        bent, size = curved(direction) + damping * direction, residual @ residual
        if size < 1e-12:
            break
        length = size / (direction @ bent)
        step, residual = step + length * direction, residual - length * bent
        direction = residual + (residual @ residual) / size * direction
    return step * (2 * reach / (step @ curved(step) + 1e-12)).sqrt()
