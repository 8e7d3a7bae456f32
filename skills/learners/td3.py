"""TD3 (Fujimoto et al., 2018) of one policy that is told a goal, with goals in hindsight."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from wurl.skills.envs.rollout import Rollout
from wurl.skills.learners.base import Behaviour, Diagnostics, Learner, explained_variance
from wurl.skills.learners.distributions import correlated_noise
from wurl.skills.learners.hindsight import HindsightReplay
from wurl.skills.models.networks import Adam, StackedMLP, mlp
from wurl.skills.models.steerable import CommandInputs

POLYAK = 0.04
TARGET_NOISE = 0.1
SATURATION_COST = 2e-3  # keeps tanh where it has a slope
VALUE_RANGE = 5
CHUNK = 256  # minibatches that are prepared at once


class TD3Config(NamedTuple):
    simulations: int
    hidden: tuple[int, ...]
    learning_rate: float
    epochs: int
    batch: int
    replay: int
    discount: float
    first_noise: float
    last_noise: float
    noise_memory: float


class TD3(Learner):
    """`reward` maps the offsets from goals, in units of the features' spread, to between -1 and 0."""

    saved = ("actor", "critics", "targets", "actor_optimiser", "critic_optimiser", "replay", "statistics")

    def __init__(
        self,
        inputs: tuple[CommandInputs, CommandInputs],
        outputs: int,
        reward: Callable[[Tensor], Tensor],
        config: TD3Config,
        generator: torch.Generator,
    ) -> None:
        self.inputs, self.critic_inputs = inputs
        self.statistics = self.inputs.statistics
        self.outputs = outputs
        self.reward = reward
        self.config = config
        self.generator = generator
        self.actor = StackedMLP([self.inputs.width, *config.hidden, outputs], 1, 1, 0.1, generator)
        widths = [self.critic_inputs.width + outputs, *(config.hidden or (128, 128)), 1]
        self.critics = StackedMLP(widths, 2, 2, 0.1, generator)
        self.targets = [own.clone() for own in self.critics.parameters()]
        self.actor_optimiser = Adam(self.actor.parameters())
        self.critic_optimiser = Adam(self.critics.parameters())
        self.replay = HindsightReplay(self.inputs.features, config.replay)

    def behaviour(self, progress: float) -> Behaviour:
        """Each simulation aims at its own far-flung place, which pushes the frontier out, with its own noise."""
        config = self.config
        generator = self.generator
        size = config.simulations
        noise = correlated_noise(config.noise_memory, generator)
        if not self.replay.fields:
            return lambda state: noise(state.new_empty(size, self.outputs)).clamp(-1, 1)
        order = torch.randperm(size, generator=generator, device=generator.device)
        goals = self.replay.places.index_select(0, order % len(self.replay.places))
        scale = torch.linspace(config.last_noise, config.first_noise, size, device=generator.device)[:, None]
        affine = self.inputs.affine()

        def act(state: Tensor) -> Tensor:
            action = self.actor(self.inputs(state, goals, affine)[None])[0].tanh()
            return (action + scale * noise(action)).clamp(-1, 1)

        return act

    def update(self, rollout: Rollout, behaviour: Behaviour, progress: float) -> Diagnostics:
        config = self.config
        self.statistics.update(rollout.next_state)
        self.replay.add(rollout, self.inputs.unit, self.generator)
        steps = 2 * math.ceil(config.epochs * rollout.reward.numel() / config.batch / 2)
        learning_rate = config.learning_rate * min(1, 0.1 + 2.5 * (1 - progress))
        batches = (batch for done in range(0, steps, CHUNK) for batch in self._batches(min(CHUNK, steps - done)))
        for step, batch in enumerate(batches):
            actor_input, critic_input, action, *following, reward = batch
            target = self._target(*following)
            value = self.critics(torch.cat([critic_input, action], -1).expand(2, -1, -1))
            value_loss = torch.nn.functional.mse_loss(value, target.expand_as(value))
            self.critic_optimiser.minimise(value_loss, learning_rate)
            if step % 2:
                policy_loss = self._improve_actor(actor_input, critic_input, learning_rate)
        return {
            "policy_loss": policy_loss,
            "value_loss": value_loss.detach(),
            "explained_variance": explained_variance(value[:1].detach(), target),
            "reward/place_reaching": reward.mean(),
        }

    def _batches(self, count: int) -> Iterator[tuple[Tensor, ...]]:
        """So many minibatches, with everything worked out that does not depend on the networks."""
        state, action, next_state, terminated, fallen, goal = self.replay.sample(
            count * self.config.batch, self.generator
        )
        discounts = self.config.discount * ~terminated[:, None]
        reward = self.reward((next_state.index_select(1, self.inputs.features) - goal) / self.inputs.unit)
        # After an ending the features stay where they are, and after a fall they are as far as can be.
        earned = VALUE_RANGE * torch.where(fallen[:, None], -1, reward * (1 - discounts))
        affines = [(inputs, inputs.affine()) for inputs in (self.inputs, self.critic_inputs)]
        now = [inputs(state, goal, affine) for inputs, affine in affines]
        then = [inputs(next_state, goal, affine) for inputs, affine in affines]
        fields = *now, action, *then, earned, discounts, reward
        return zip(*(field[None].split(self.config.batch, 1) for field in fields), strict=True)

    @torch.no_grad()
    def _target(self, actor_input: Tensor, critic_input: Tensor, earned: Tensor, discount: Tensor) -> Tensor:
        """By the mean of the two critics, whose minimum would give up on goals that are far away."""
        action = self.actor(actor_input).tanh_()
        action += TARGET_NOISE * torch.randn(action.shape, generator=self.generator, device=action.device)
        inputs = torch.cat([critic_input, action.clamp_(-1, 1)], -1).expand(2, -1, -1)
        depth = len(self.targets) // 2
        value = mlp(inputs, self.targets[:depth], self.targets[depth:]).mean(0, keepdim=True)
        return torch.addcmul(earned, discount, value.clamp_(-VALUE_RANGE, 0))

    def _improve_actor(self, actor_input: Tensor, critic_input: Tensor, learning_rate: float) -> Tensor:
        output = self.actor(actor_input)
        weights, biases = ([own[:1].detach() for own in part] for part in (self.critics.weights, self.critics.biases))
        loss = -mlp(torch.cat([critic_input, output.tanh()], -1), weights, biases).mean()
        self.actor_optimiser.minimise(loss + SATURATION_COST * output.square().mean(), learning_rate)
        with torch.no_grad():
            torch._foreach_lerp_(self.targets, self.critics.parameters(), POLYAK)
        return loss.detach()
