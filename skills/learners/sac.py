"""Soft actor-critic (Haarnoja et al., 2018) of k policies as one batch."""

import math
from copy import deepcopy

import torch
from torch import Tensor

from wurl.skills.config.options import Pretraining
from wurl.skills.envs.rollout import Rollout, by_skill
from wurl.skills.learners.base import Behaviour, Learner
from wurl.skills.learners.policies import Squashed, fading_noise
from wurl.skills.models.frozen import Frozen
from wurl.skills.models.inputs import View
from wurl.skills.models.networks import Adam, StackedMLP, linear, mlp

POLYAK, TEMPERATURE_RATE = 0.005, 0.003


class Replay:
    """The latest transitions of each of k skills."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.written = capacity, 0
        self.fields: list[Tensor] = []

    def add(self, fields: list[Tensor]) -> None:
        """Fields [k, n, width]."""
        if not self.fields:
            self.fields = [field.new_zeros(len(field), self.capacity, field.shape[2]) for field in fields]
        size = min(self.capacity, fields[0].shape[1])
        rows = (self.written + torch.arange(size, device=fields[0].device)) % self.capacity
        for stored, field in zip(self.fields, fields, strict=True):
            stored[:, rows] = field[:, -size:]
        self.written += size

    def sample(self, size: int, generator: torch.Generator) -> list[Tensor]:
        rows = torch.randint(min(self.written, self.capacity), (size,), generator=generator, device=generator.device)
        return [field.index_select(1, rows) for field in self.fields]


class SAC(Learner):
    """The temperature keeps each policy's entropy at that of the scheduled exploration noise."""

    options: Pretraining
    policy: Squashed
    beside_rollouts = False

    def __init__(
        self,
        count: int,
        copies: tuple[int, int],
        views: tuple[View, View],
        outputs: int,
        policy: Squashed,
        options: Pretraining,
        generator: torch.Generator,
    ) -> None:
        super().__init__(count, views, options, generator)
        self.policy, self.replay = policy, Replay(max(options.batch, options.replay // count))
        self.actor = StackedMLP([self.actor_view.width, *options.hidden, 2 * outputs], *copies, 0.01, generator)
        first, *later = options.hidden or (64, 64)
        # A critic's first layer is in two parts, so that the state's part serves for every action tried there.
        self.critics = [StackedMLP([self.critic_view.width, first, *later, 1], *copies, 0.1, generator) for _ in "12"]
        self.action_layers = [StackedMLP([outputs, first], copies[0], 1, 0.7, generator) for _ in "12"]
        self.networks = [self.actor, *self.critics, *self.action_layers]
        self.targets: list[list[Tensor]] = []
        self.optimiser = Adam([*self.actor.parameters(), *(own for critic in self._critics() for own in critic)])
        self.log_temperature = torch.full(
            (count, 1, 1), math.log(0.1 * (1 - options.discount)), device=generator.device
        )

    def freeze(self, low: Tensor, high: Tensor) -> Frozen:
        return self.actor_view.freeze(self.actor, self.count).squashing(low, high)

    def update(self, rollout: Rollout, behaviour: Behaviour) -> None:
        options = self.options
        going_on = options.discount * ~rollout.terminated
        fields = rollout.state, rollout.action, rollout.next_state, rollout.reward[..., None], going_on[..., None]
        self.replay.add([by_skill(field, self.count) for field in fields])
        self.watch(rollout)
        for _ in range(math.ceil(options.epochs * rollout.reward.numel() / self.count / options.batch)):
            self.step(behaviour.progress)

    def step(self, progress: float) -> None:
        """One update of the critics, the actor, the temperature and the targets."""
        critics = self._critics()
        self.targets = self.targets or deepcopy([[own.detach() for own in critic] for critic in critics])
        state, action, next_state, reward, going_on = self.replay.sample(self.options.batch, self.shuffler)
        temperature = self.log_temperature.exp()
        with torch.no_grad():
            next_action, next_log = self.policy.draw(self.actor(self.actor_view(next_state)), self.shuffler)
            judged = self.critic_view(next_state)
            values = [_value(target, _first(target, judged), next_action) for target in self.targets]
            wanted = reward + going_on * (torch.minimum(*values) - temperature * next_log)

        judged, errors, values = self.critic_view(state), [], []
        tried, log_probability = self.policy.draw(self.actor(self.actor_view(state)), self.shuffler)
        for critic in critics:
            first = _first(critic, judged)
            errors.append(torch.nn.functional.mse_loss(_value(critic, first, action), wanted))
            values.append(_value([own.detach() for own in critic], first.detach(), tried))
        regret = (temperature * log_probability - torch.minimum(*values)).mean()
        self.optimiser.minimise(errors[0] + errors[1] + regret, self.learning_rate(progress))

        with torch.no_grad():
            noise = fading_noise(self.options.first_noise, self.options.last_noise, progress)
            entropy = action.shape[-1] * math.log(noise)
            self.log_temperature += TEMPERATURE_RATE * (log_probability.mean(1, keepdim=True) + entropy).clamp(-1, 1)
            for target, critic in zip(self.targets, critics, strict=True):
                torch._foreach_lerp_(target, critic, POLYAK)

    def _critics(self) -> list[list[Tensor]]:
        """For each: the action's weight, then the weights and the biases of the rest."""
        pairs = zip(self.action_layers, self.critics, strict=True)
        return [layer.weights + critic.parameters() for layer, critic in pairs]


def _first(critic: list[Tensor], judged: Tensor) -> Tensor:
    return linear(judged, critic[1], critic[len(critic) // 2 + 1])


def _value(critic: list[Tensor], first: Tensor, action: Tensor) -> Tensor:
    depth = len(critic) // 2
    return mlp(linear(action, critic[0], first).relu_(), critic[2 : depth + 1], critic[depth + 2 :])
