"""Double Q-learning (van Hasselt et al., 2016) with a dueling head, and on a goal task with goals in hindsight."""

import math
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from wurl.skills.envs.rollout import Rollout
from wurl.skills.learners.advantages import advantages
from wurl.skills.learners.base import Behaviour, Diagnostics, Learner, explained_variance, own_stream
from wurl.skills.learners.hindsight import steps_to_end
from wurl.skills.learners.replay import Replay
from wurl.skills.models.frozen import Frozen
from wurl.skills.models.inputs import Inputs
from wurl.skills.models.networks import Adam, Pass, StackedMLP, matrices

POLYAK = 0.02
REPLAY = 10**6
CHUNK = 8  # minibatches that are prepared at once
PERSISTENCE = 4  # decisions for which a random choice is kept, on average: single ones lead nowhere new
HINDSIGHT = 0.5  # share of the goals that come from later in the same episode
CURIOSITY = 0.1  # the odds of trying an action that is never the best, over those of an average one
VALUE_RANGE = 5


class QConfig(NamedTuple):
    simulations: int
    hidden: tuple[int, ...]
    learning_rate: float
    epochs: int
    batch: int
    discount: float


class Hindsight(Protocol):
    sides: Tensor  # [2, d]: the columns of what is achieved and of the goal

    def observe(self, rollout: Rollout) -> None: ...

    def __call__(self, state: Tensor) -> Tensor:
        """Between -1 and 0, for arriving in these states."""


class DoubleQ(Learner):
    """The network gives a value and a number for each action. Actions share those numbers by their `likeness`."""

    saved = ("actor", "target", "optimiser", "replay", "sampler", "actor_inputs", "hindsight", "scale", "popularity")
    overlaps = True

    def __init__(
        self, inputs: Inputs, likeness: Tensor, hindsight: Hindsight | None, config: QConfig, generator: torch.Generator
    ) -> None:
        self.actor_inputs = inputs
        self.hindsight = hindsight
        self.config = config
        self.generator = generator
        self.sampler = own_stream(generator)
        shared = likeness / likeness.norm(dim=0)
        self.head = torch.cat([torch.ones_like(shared[:1]), shared - shared.mean(1, keepdim=True)])
        widths = [inputs.width, *config.hidden, len(self.head)]
        self.actor = StackedMLP(widths, 1, 1, 0.01, generator).softened()
        self.target = [own.clone() for own in self.actor.parameters()]
        self.optimiser = Adam(self.actor.parameters())
        self.replay = Replay(REPLAY)
        self.popularity = torch.full((len(likeness),), 1 / len(likeness))  # how often each action is the best
        self.scale = 0.0  # of the task's rewards

    def behaviour(self, progress: float) -> Behaviour:
        """The later a simulation's row, the more of its choices are random, and mostly among those often best."""
        size = self.config.simulations
        most = max(0.15, 1 - 2 * progress)
        chance = torch.linspace(0, 1, size).square() * most if self.replay.written else torch.ones(size)
        chance = chance + max(0, 0.5 - 2 * progress)
        actor, inputs = deepcopy((self.actor, self.actor_inputs))
        odds = self.popularity + CURIOSITY * self.popularity.mean()
        whim = torch.full((size,), -1)
        renewal = 1.0

        def act(state: Tensor) -> Tensor:
            nonlocal whim, renewal
            renew, wild = torch.rand(2, size, generator=self.generator)
            drawn = torch.multinomial(odds, size, replacement=True, generator=self.generator)
            whim = torch.where(renew < renewal, drawn.where(wild < chance, -1), whim)
            renewal = 1 / PERSISTENCE
            return torch.where(whim < 0, (actor(inputs(state[None]))[0] @ self.head).argmax(1), whim)

        return act

    def scores(self) -> Frozen:
        """The network that values each action."""
        network = self.actor_inputs.freeze(self.actor, 1)
        weights, biases = ((*layers[:-1], layers[-1] @ self.head) for layers in (network.weights, network.biases))
        return replace(network, weights=weights, biases=biases, low=network.low[1:], high=network.high[1:])

    @torch.no_grad()
    def update(self, rollout: Rollout, behaviour: Behaviour, progress: float) -> Diagnostics:
        config = self.config
        self._remember(rollout)
        steps = math.ceil(config.epochs * rollout.reward.numel() / config.batch)
        learning_rate = config.learning_rate * min(1, 0.05 + 2 * (1 - progress))
        network, target = matrices(self.actor.parameters()), matrices(self.target)
        heads = self.head.T.contiguous()
        for now, action, then, earned, discount in self._batches(steps):
            best = (Pass(then, network).output @ self.head).argmax(1)
            later = (Pass(then, target).output * heads.index_select(0, best)).sum(1, keepdim=True)
            wanted = torch.addcmul(earned, discount, later)
            judged = Pass(now, network)
            head = heads.index_select(0, action)
            value = (judged.output * head).sum(1, keepdim=True)
            self.optimiser.step(judged.gradients(head * ((value - wanted) * (2 / config.batch))), learning_rate)
            torch._foreach_lerp_(target, network, POLYAK)
        self.popularity = self.popularity.lerp(best.bincount(minlength=len(heads)) / len(best), 0.3)
        diagnostics: Diagnostics = {"value_loss": (value - wanted).square().mean()}
        diagnostics["explained_variance"] = explained_variance(value, wanted)
        return diagnostics | ({"reward/goal_nearness": earned.mean()} if self.hindsight else {})

    def _remember(self, rollout: Rollout) -> None:
        self.actor_inputs.update(rollout.next_state[None])
        # With another goal in its place, a success would not have ended the episode.
        ended = rollout.terminated & rollout.fallen if self.hindsight else rollout.terminated
        discounts = self.config.discount**rollout.duration * ~ended
        if self.hindsight:
            self.hindsight.observe(rollout)
        elif not self.scale:
            none = torch.zeros_like(rollout.reward)
            size = float(advantages(rollout, none, none, self.config.discount, 1).square().mean().sqrt())
            self.scale = size and 1 / size
        scalars = rollout.action, rollout.reward, discounts, steps_to_end(rollout)
        fields = rollout.state, rollout.next_state, *(field[..., None] for field in scalars)
        self.replay.add([field.flatten(0, 1)[None] for field in fields])

    def _batches(self, count: int) -> Iterator[tuple[Tensor, ...]]:
        size = self.config.batch
        for first in range(0, count, CHUNK):
            rows = self.replay.rows(min(CHUNK, count - first) * size, self.sampler)
            state, next_state, action, reward, discount, left = (field[0] for field in self.replay[rows])
            if self.hindsight:
                goal = self.hindsight.sides[1]
                state[:, goal] = next_state[:, goal] = self._goals(rows, left[:, 0], self.hindsight.sides)
                # After a fall, it is as far from the goal as can be for ever.
                reward = VALUE_RANGE * torch.where(discount > 0, self.hindsight(next_state) * (1 - discount), -1)
            else:
                reward *= self.scale
            now, then = (self.actor_inputs(own[None])[0] for own in (state, next_state))
            yield from zip(*(field.split(size) for field in (now, action[:, 0], then, reward, discount)), strict=True)

    def _goals(self, rows: Tensor, left: Tensor, sides: Tensor) -> Tensor:
        """Places that these transitions led to, mostly soon, or else the task's goals in any episode."""
        ahead, kind = torch.rand(2, len(rows), generator=self.sampler)
        reached = self.replay.fields[1][0]
        later = (rows + (ahead**3 * left).long()) % REPLAY
        anywhere = self.replay.rows(len(rows), self.sampler)
        return torch.where(
            kind[:, None] < HINDSIGHT, reached[later[:, None], sides[0]], reached[anywhere[:, None], sides[1]]
        )
