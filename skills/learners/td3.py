"""TD3 (Fujimoto et al., 2018) of one policy that is told a goal, with goals in hindsight.

It has one critic: the lesser of two gives up on goals that are far away, and their mean is not worth its time.
"""

import math
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from wurl.estimators.coupling import random_directions
from wurl.skills.envs.rollout import Rollout
from wurl.skills.learners.base import Behaviour, Diagnostics, Learner, explained_variance, own_stream
from wurl.skills.learners.distributions import correlated_noise
from wurl.skills.learners.hindsight import POOL, USUAL, HindsightReplay
from wurl.skills.models.commanded import CommandInputs
from wurl.skills.models.frozen import Frozen, Terms
from wurl.skills.models.networks import Adam, Pass, StackedMLP, matrices

POLYAK = 0.04
TARGET_NOISE = 0.1
SATURATION_COST = 2e-3  # keeps tanh where it has a slope
VALUE_RANGE = 5
SHORTEST_WAVE = 8  # radians for each unit of spread
CRITIC_FIRST = 0.2  # share of the training for which a policy that was given stays as it is
CHUNK = 4  # minibatches that are prepared at once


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
    waves: int  # of the features and of the goal, which let the critic tell the two sides of a wall apart


class GoalReward(Protocol):
    def observe(self, rollout: Rollout) -> None: ...

    def hand(self) -> tuple[Tensor, Tensor]:
        """First, the columns of whatever is found to move the features."""

    def __call__(self, state: Tensor, goal: Tensor, unit: Tensor) -> Tensor:
        """Between -1 and 0, for arriving in these states. `unit` is the features' spread."""


class Seen(NamedTuple):
    actor: Tensor
    critic: Tensor  # less the action


class TD3(Learner):
    """It explores towards far-flung places, and replays with others in their stead."""

    saved = (
        "actor",
        "critic",
        "targets",
        "actor_optimiser",
        "critic_optimiser",
        "replay",
        "statistics",
        "sampler",
        "reward",
        "inputs",
    )
    overlaps = True

    def __init__(
        self,
        inputs: tuple[CommandInputs, CommandInputs],
        outputs: int,
        reward: GoalReward,
        config: TD3Config,
        generator: torch.Generator,
        start: Frozen | None = None,
    ) -> None:
        """`start` is a policy to learn on from, which reads the same columns and then the task's own goal."""
        self.inputs, self.critic_inputs = inputs
        self.start: Frozen | None = None
        self.goals: Tensor | None = None
        if start:
            self.goals = start.terms.columns[-len(self.inputs.features) :]
            self.start = start.reading(Terms.of([*self.inputs.columns.tolist(), *self.goals.tolist()]))
        self.statistics = self.inputs.statistics
        self.outputs = outputs
        self.reward = reward
        self.config = config
        self.generator = generator
        self.sampler = own_stream(generator)
        self.actor = StackedMLP([self.inputs.width, *config.hidden, outputs], 1, 1, 0.1, generator).softened()
        directions = random_directions(config.waves, self.inputs.unit, generator)
        self.waves = directions.T * torch.logspace(0, math.log10(SHORTEST_WAVE), config.waves, device=generator.device)
        widths = [self.critic_inputs.width + 4 * config.waves + outputs, *(config.hidden or (128, 128)), 1]
        self.critic = StackedMLP(widths, 1, 1, 0.1, generator).softened()
        self.targets = [own.clone() for own in self.critic.parameters()]
        self.actor_optimiser = Adam(self.actor.parameters())
        self.critic_optimiser = Adam(self.critic.parameters())
        self.replay = HindsightReplay(self.inputs.features, config.replay, self.goals)

    def behaviour(self, progress: float) -> Behaviour:
        """Each simulation aims at its own far-flung place, which pushes the frontier out, with its own noise."""
        config = self.config
        generator = self.generator
        size = config.simulations
        noise = correlated_noise(config.noise_memory, generator)
        if not self.replay.fields:
            return lambda state: noise(state.new_empty(size, self.outputs)).clamp(-1, 1)
        order = torch.randperm(size, generator=generator, device=generator.device)
        far = self.replay.places.index_select(0, order % len(self.replay.places))
        goals = torch.where(order[:, None] < size * (1 - USUAL), far, self.replay.usual.index_select(0, order % POOL))
        scale = torch.linspace(config.last_noise, config.first_noise, size, device=generator.device)[:, None]
        affine = self.inputs.affine()
        actor = deepcopy(self.actor)

        def act(state: Tensor) -> Tensor:
            aim = goals if self.goals is None else state.index_select(1, self.goals)
            action = actor(self.inputs(state, aim, affine)[None])[0].tanh()
            return (action + scale * noise(action)).clamp(-1, 1)

        return act

    @torch.no_grad()
    def update(self, rollout: Rollout, behaviour: Behaviour, progress: float) -> Diagnostics:
        config = self.config
        self.statistics.update(rollout.next_state)
        self.reward.observe(rollout)
        self.inputs.hand = self.critic_inputs.hand = self.reward.hand()[0]
        self.replay.add(rollout, self.inputs.unit, self.sampler)
        waits = self.start and progress < CRITIC_FIRST
        if self.start and waits:  # again and again, since the inputs' statistics are still settling
            self.actor.load(self.inputs.thaw(self.start))
        steps = 2 * math.ceil(config.epochs * rollout.reward.numel() / config.batch / 2)
        learning_rate = config.learning_rate * min(1, 0.1 + 2.5 * (1 - progress))
        actor, critic, target = map(matrices, (self.actor.parameters(), self.critic.parameters(), self.targets))
        for step, (now, action, then, earned, discount) in enumerate(self._batches(steps)):
            wanted = torch.addcmul(earned, discount, self._value(then, actor, target))
            judged = Pass(torch.cat([now.critic, action], 1), critic)
            self.critic_optimiser.step(judged.gradients((judged.output - wanted) * (2 / config.batch)), learning_rate)
            if step % 2:
                policy_loss = self._improve_actor(now, actor, critic, 0 if waits else learning_rate)
                torch._foreach_lerp_(target, critic, POLYAK)
        return {
            "policy_loss": policy_loss,
            "value_loss": (judged.output - wanted).square().mean(),
            "explained_variance": explained_variance(judged.output, wanted),
            "reward/place_reaching": earned.mean() / (VALUE_RANGE * (1 - config.discount)),
        }

    def _batches(self, count: int) -> Iterator[tuple[Seen, Tensor, Seen, Tensor, Tensor]]:
        """So many minibatches, with everything worked out that does not depend on the networks."""
        size = self.config.batch
        state, action, next_state, terminated, fallen, goal = self.replay.sample(count * size, self.sampler)
        discounts = self.config.discount * ~terminated[:, None]
        reward = self.reward(next_state, goal, self.inputs.unit)
        # After an ending the features stay where they are, and after a fall they are as far as can be.
        earned = VALUE_RANGE * torch.where(fallen[:, None], -1, reward * (1 - discounts))
        inputs = self._inputs()
        fields = state, next_state, goal, action, earned, discounts
        for now, then, aim, *rest in zip(*(field.split(CHUNK * size) for field in fields), strict=True):
            for batch in zip(
                *(part.split(size) for part in (*inputs(now, aim), *inputs(then, aim), *rest)), strict=True
            ):
                yield Seen(*batch[:2]), batch[4], Seen(*batch[2:4]), batch[5], batch[6]

    def _inputs(self) -> Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]:
        """From states and goals to the actor's inputs and the critic's."""
        features = self.inputs.features
        affines = self.inputs.affine(), self.critic_inputs.affine()
        centre = self.statistics.mean[features].repeat(2)
        waves = torch.block_diag(*[self.waves / self.inputs.unit[:, None]] * 2)

        def inputs(state: Tensor, goal: Tensor) -> tuple[Tensor, Tensor]:
            phases = (torch.cat([state.index_select(-1, features), goal], -1) - centre) @ waves
            plain = self.critic_inputs(state, goal, affines[1])
            return self.inputs(state, goal, affines[0]), torch.cat([plain, phases.sin(), phases.cos()], -1)

        return inputs

    def _value(self, seen: Seen, actor: list[Tensor], target: list[Tensor]) -> Tensor:
        action = Pass(seen.actor, actor).output.tanh_()
        action.add_(torch.randn(action.shape, generator=self.sampler, device=action.device), alpha=TARGET_NOISE)
        return Pass(torch.cat([seen.critic, action.clamp_(-1, 1)], 1), target).output.clamp_(-VALUE_RANGE, 0)

    def _improve_actor(self, seen: Seen, actor: list[Tensor], critic: list[Tensor], learning_rate: float) -> Tensor:
        """The loss is minus the mean value, plus SATURATION_COST times the mean square of the output."""
        acted = Pass(seen.actor, actor)
        action = acted.output.tanh()
        judged = Pass(torch.cat([seen.critic, action], 1), critic)
        slope = judged.slope_in_last(torch.full_like(judged.output, -1 / len(action)), self.outputs)
        slope = torch.add(slope * (1 - action.square()), acted.output, alpha=2 * SATURATION_COST / action.numel())
        self.actor_optimiser.step(acted.gradients(slope), learning_rate)
        return -judged.output.mean()
