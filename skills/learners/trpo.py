"""Trust region policy optimisation (Schulman et al., 2015), with any region."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from wurl.skills.envs.rollout import Rollout
from wurl.skills.learners.advantages import advantages
from wurl.skills.learners.base import Behaviour, Diagnostics, Learner, explained_variance
from wurl.skills.models.inputs import Inputs
from wurl.skills.models.networks import Adam, StackedMLP, mlp

GRADIENT_STEPS = 10
SHRINK = 0.8
BACKTRACKS = 12


class TRPOConfig(NamedTuple):
    simulations: int
    hidden: tuple[int, ...]
    learning_rate: float
    epochs: int
    minibatches: int
    discount: float
    gae_lambda: float
    damping: float
    first_noise: float
    weight_noise: float


class Normal(NamedTuple):
    """A policy's actions, around [-1, 1], in each state of a rollout."""

    mean: Tensor  # [simulations, time, actions]
    deviation: Tensor  # [actions]

    def log_probability(self, action: Tensor) -> Tensor:
        return -(((action - self.mean) / self.deviation).square() / 2 + self.deviation.log()).sum(-1)

    def kl(self, new: "Normal") -> Tensor:
        """KL(self | new), averaged over the states."""
        ratio = self.deviation / new.deviation
        shift = (new.mean - self.mean) / new.deviation
        return ((ratio.square() + shift.square() - 1) / 2 - ratio.log()).sum(-1).mean()


class Region(Protocol):
    """The policies that are near enough to the one that made a rollout."""

    reach: float  # the value of `local` at which the search for a step starts

    def local(self, new: Normal) -> Tensor:
        """A divergence from the old policy, whose curvature gives the step its direction."""

    def contains(self, new: Normal) -> bool: ...


class TRPO(Learner):
    saved = ("actor", "critic", "optimiser", "actor_inputs", "log_deviation", "weight_spreads")

    def __init__(
        self,
        inputs: Inputs,
        outputs: int,
        region_around: Callable[[Normal], Region],
        config: TRPOConfig,
        generator: torch.Generator,
    ) -> None:
        self.actor_inputs = inputs
        self.region_around = region_around
        self.config = config
        self.generator = generator
        self.actor = StackedMLP([inputs.width, *config.hidden, outputs], 1, 1, 0.01, generator)
        self.critic = StackedMLP([inputs.width, *(config.hidden or (64, 64)), 1], 1, 1, 0.1, generator)
        self.actor.smooth = self.critic.smooth = True  # with ReLU, learning levels off early
        self.optimiser = Adam(self.critic.parameters())
        self.log_deviation = torch.full((outputs,), config.first_noise).log()
        # NoisyNet (Fortunato et al., 2018) also learns how much noise each weight has.
        noisy = self.actor.parameters() if config.weight_noise else []
        self.weight_spreads = [torch.full_like(own, config.weight_noise) for own in noisy]

    @property
    def parameters(self) -> list[Tensor]:
        return [self.log_deviation, *self.actor.parameters(), *self.weight_spreads]

    def behaviour(self, progress: float) -> Behaviour:
        """Each simulation keeps its own weight noise throughout the rollout."""
        count = self.config.simulations
        self.noises = [torch.randn(count, *own.shape[1:], generator=self.generator) for own in self.weight_spreads]
        policy = self._policy(self.parameters)

        def act(state: Tensor) -> Tensor:
            mean, deviation = policy(self.actor_inputs(state[:, None]))
            return torch.normal(mean[:, 0], deviation, generator=self.generator)

        return act

    def update(self, rollout: Rollout, behaviour: Behaviour, progress: float) -> Diagnostics:
        config = self.config
        inputs = self.actor_inputs(rollout.state)
        with torch.no_grad():
            if not self.optimiser.steps[0]:  # a critic that starts far off swamps the first advantages
                discount = config.discount * (~rollout.terminated).float().mean()
                self.critic.biases[-1].fill_(rollout.reward.mean() / (1 - discount))
            value = self.critic(inputs)[..., 0]
            next_value = self.critic(self.actor_inputs(rollout.next_state))[..., 0]
            advantage = advantages(rollout, value, next_value, config.discount, config.gae_lambda)
        target = advantage + value
        value_loss = self._fit_critic(inputs.flatten(0, 1), target.flatten(), progress)
        advantage = (advantage - advantage.mean()) / (advantage.std(correction=0) + 1e-8)
        diagnostics = self._improve_policy(inputs, rollout.action, advantage)
        self.actor_inputs.update(rollout.next_state)
        return diagnostics | {"value_loss": value_loss, "explained_variance": explained_variance(value, target)}

    def _improve_policy(self, inputs: Tensor, action: Tensor, advantage: Tensor) -> Diagnostics:
        flat = parameters_to_vector(self.parameters).requires_grad_()
        now = self._policy(self._unflatten(flat))(inputs)
        old = Normal(now.mean.detach(), now.deviation.detach())
        region = self.region_around(old)
        old_log_probability = old.log_probability(action)

        def gain(new: Normal) -> Tensor:
            return ((new.log_probability(action) - old_log_probability).exp() * advantage).mean()

        step = _natural_step(flat, gain(now), region.local(now), region.reach, self.config.damping)
        with torch.no_grad():
            for backtracks in range(BACKTRACKS):
                candidate = self._unflatten(flat + SHRINK**backtracks * step)
                new = self._policy(candidate)(inputs)
                gained = gain(new)
                if gained > 0 and region.contains(new):
                    torch._foreach_copy_(self.parameters, candidate)
                    return {"policy_loss": -gained, "kl": old.kl(new), "step_fraction": SHRINK**backtracks}
        return {"policy_loss": 0, "kl": 0, "step_fraction": 0}

    def _policy(self, parameters: list[Tensor]) -> Callable[[Tensor], Normal]:
        depth = len(self.actor.weights)
        deviation = parameters[0].exp()
        layers = parameters[1 : 2 * depth + 1]
        if spreads := parameters[2 * depth + 1 :]:
            layers = [own + spread * noise for own, spread, noise in zip(layers, spreads, self.noises, strict=True)]
        return lambda inputs: Normal(mlp(inputs, layers[:depth], layers[depth:], self.actor.smooth), deviation)

    def _unflatten(self, flat: Tensor) -> list[Tensor]:
        parts = flat.split([own.numel() for own in self.parameters])
        return [part.view_as(own) for part, own in zip(parts, self.parameters, strict=True)]

    def _fit_critic(self, inputs: Tensor, target: Tensor, progress: float) -> Tensor:
        for _ in range(self.config.epochs):
            for rows in torch.randperm(len(inputs), generator=self.generator).chunk(self.config.minibatches):
                loss = torch.nn.functional.mse_loss(self.critic(inputs[rows][None]).flatten(), target[rows])
                self.optimiser.minimise(loss, self.config.learning_rate * (1 - 0.9 * progress))
        return loss.detach()


def _natural_step(flat: Tensor, gain: Tensor, divergence: Tensor, reach: float, damping: float) -> Tensor:
    """The step x along H^-1 g with x H x / 2 = reach, by conjugate gradients; g is the gain's, H the divergence's."""
    (residual,) = torch.autograd.grad(gain, flat, retain_graph=True)
    (slope,) = torch.autograd.grad(divergence, flat, create_graph=True)

    def curved(vector: Tensor) -> Tensor:
        return torch.autograd.grad(slope, flat, vector, retain_graph=True)[0]

    step = torch.zeros_like(residual)
    direction = residual
    for _ in range(GRADIENT_STEPS):
        bent = curved(direction) + damping * direction
        size = residual @ residual
        if size < 1e-12:
            break
        length = size / (direction @ bent)
        step = step + length * direction
        residual = residual - length * bent
        direction = residual + (residual @ residual) / size * direction
    return step * (2 * reach / (step @ curved(step) + 1e-12)).sqrt()
