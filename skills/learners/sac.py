"""Soft actor-critic (Haarnoja et al., 2018) of k policies as one batch."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from wurl.skills.envs.rollout import Rollout, by_skill
from wurl.skills.learners.actor_critic import ActorCritic, Architecture, Snapshot, annealed
from wurl.skills.learners.base import Diagnostics, explained_variance
from wurl.skills.learners.distributions import Squashed, decayed_noise
from wurl.skills.learners.replay import Replay
from wurl.skills.models.frozen import Frozen
from wurl.skills.models.networks import Adam, StackedMLP, linear, mlp

POLYAK = 0.005
TEMPERATURE_RATE = 0.003


class SACConfig(NamedTuple):
    hidden: tuple[int, ...]
    learning_rate: float
    epochs: int
    batch: int
    replay: int
    discount: float
    first_noise: float
    last_noise: float
    noise_memory: float


class SAC(ActorCritic):
    """The temperature keeps each policy's entropy at that of the scheduled exploration noise."""

    saved = (*ActorCritic.saved, "replay", "targets", "log_temperature")
    distribution: Squashed

    def __init__(self, shape: Architecture, config: SACConfig, generator: torch.Generator) -> None:
        super().__init__(shape, Squashed(config.noise_memory), generator)
        self.config = config
        self.replay = Replay(max(config.batch, config.replay // self.count))
        copies = shape.copies
        self.actor = StackedMLP([self.actor_inputs.width, *config.hidden, 2 * shape.outputs], *copies, 0.01, generator)
        widths = [self.critic_inputs.width, *(config.hidden or (64, 64)), 1]
        # A critic's first layer is in two parts, so that the state's part serves for every action tried there.
        self.critics = [StackedMLP(widths, *copies, 0.1, generator) for _ in range(2)]
        self.action_layers = [StackedMLP([shape.outputs, widths[1]], copies[0], 1, 0.7, generator) for _ in range(2)]
        self.networks = [self.actor, *self.critics, *self.action_layers]
        self.targets: list[list[Tensor]] = []
        self.optimiser = Adam([*self.actor.parameters(), *(own for critic in self._critics() for own in critic)])
        first = math.log(0.1 * (1 - config.discount))
        self.log_temperature = torch.full((self.count, 1, 1), first, device=generator.device)

    def freeze(self, low: Tensor, high: Tensor) -> Frozen:
        return self.actor_inputs.freeze(self.actor, self.count).squashing(low, high)

    def update(self, rollout: Rollout, behaviour: Snapshot, progress: float) -> Diagnostics:
        config = self.config
        discounts = config.discount * ~rollout.terminated
        fields = rollout.state, rollout.action, rollout.next_state, rollout.reward[..., None], discounts[..., None]
        self.replay.add([by_skill(field, self.count) for field in fields])
        self.update_normalisers(rollout)
        for _ in range(math.ceil(config.epochs * rollout.reward.numel() / self.count / config.batch)):
            policy_loss, value, target, log_probability = self.step(progress)
        return {
            "policy_loss": policy_loss,
            "value_loss": (value - target).square().mean(),
            "explained_variance": explained_variance(value, target),
            "entropy": -log_probability.mean(),
            "temperature": self.log_temperature.exp().mean(),
        }

    def step(self, progress: float) -> list[Tensor]:
        """One update of the critics, the actor, the temperature and the targets."""
        config = self.config
        critics = self._critics()
        self.targets = self.targets or [[own.detach().clone() for own in critic] for critic in critics]
        state, action, next_state, reward, discounts = self.replay[self.replay.rows(config.batch, self.shuffler)]
        temperature = self.log_temperature.exp()
        with torch.no_grad():
            next_action, next_log = self.distribution.draw(self.actor(self.actor_inputs(next_state)), self.shuffler)
            critic_input = self.critic_inputs(next_state)
            next_values = [_value(own, _state_layer(own, critic_input), next_action) for own in self.targets]
            target = reward + discounts * (torch.minimum(*next_values) - temperature * next_log)

        critic_input = self.critic_inputs(state)
        tried, log_probability = self.distribution.draw(self.actor(self.actor_inputs(state)), self.shuffler)
        value_losses, tried_values = [], []
        for critic in critics:
            hidden = _state_layer(critic, critic_input)
            value = _value(critic, hidden, action)
            value_losses.append(torch.nn.functional.mse_loss(value, target))
            tried_values.append(_value([own.detach() for own in critic], hidden.detach(), tried))
        policy_loss = (temperature * log_probability - torch.minimum(*tried_values)).mean()
        loss = value_losses[0] + value_losses[1] + policy_loss
        self.optimiser.minimise(loss, annealed(config.learning_rate, progress))

        with torch.no_grad():
            entropy = action.shape[-1] * math.log(decayed_noise(config.first_noise, config.last_noise, progress))
            self.log_temperature += TEMPERATURE_RATE * (log_probability.mean(1, keepdim=True) + entropy).clamp(-1, 1)
            for slow, critic in zip(self.targets, critics, strict=True):
                torch._foreach_lerp_(slow, critic, POLYAK)
        return [own.detach() for own in (policy_loss, value, target, log_probability)]

    def _critics(self) -> list[list[Tensor]]:
        """For each: the action's weight, then the weights and the biases of the rest."""
        pairs = zip(self.action_layers, self.critics, strict=True)
        return [layer.weights + critic.parameters() for layer, critic in pairs]


def _state_layer(critic: list[Tensor], inputs: Tensor) -> Tensor:
    return linear(inputs, critic[1], critic[len(critic) // 2 + 1])


def _value(critic: list[Tensor], hidden: Tensor, action: Tensor) -> Tensor:
    depth = len(critic) // 2
    return mlp(linear(action, critic[0], hidden).relu_(), critic[2 : depth + 1], critic[depth + 2 :])
