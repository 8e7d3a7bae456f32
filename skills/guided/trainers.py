"""ES, TRPO and imitation in the one training loop. Making a trainer checks its options, and trains nothing."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import torch

from wurl.errors import WurlError
from wurl.skills.config.guided import Evolving, Exploring, Guided, Imitating, TrustRegionTraining
from wurl.skills.config.parts import part_of
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.columns import visible_columns
from wurl.skills.envs.rollout import Rollout
from wurl.skills.guided.embeddings import Embedding
from wurl.skills.guided.episodes import Episodes
from wurl.skills.guided.fitness import ImitationCost, Novelty
from wurl.skills.guided.regions import KLRegion, WassersteinRegion
from wurl.skills.learners.base import Behaviour, Diagnostics, Learner
from wurl.skills.learners.es import ES, ESConfig
from wurl.skills.learners.trpo import TRPO, Normal, Region, TRPOConfig
from wurl.skills.models.frozen import Frozen
from wurl.skills.models.inputs import Inputs
from wurl.skills.models.normalisers import RewardScale
from wurl.skills.models.state import Stateful
from wurl.skills.training.budget import Budget, Span
from wurl.skills.training.collector import Collector, collect_episodes
from wurl.skills.training.hardware import torch_threads
from wurl.skills.training.loop import Log, no_log, train
from wurl.skills.training.returns import Returns


class Trainer(Stateful, ABC):
    saved: tuple[str, ...] = ("learner", "embedding", "span", "env", "budget", "generator")
    metric = "return"
    learner: Learner

    def __init__(self, config: Guided) -> None:
        self.config = config
        self.budget = Budget(config.steps, config.minutes)
        self.generator = torch.Generator().manual_seed(config.seed)
        self.env = make_env(
            config.env,
            config.env_kwargs,
            config.simulations,
            config.seed,
            at_most=config.episode_steps,
            features=config.features,
        )
        features = config.features or self._default_features()
        self.collector = Collector(self.env, self.budget, features, config.ignore, rewarded=True)
        self.span = Span(self.budget, 1)
        self.inputs = Inputs(self.collector.visible, self.env.device)
        self.embedding = Embedding(config.embedding, self.collector, self.generator)

    def train(self, log: Log = no_log) -> Frozen:
        """The noiseless policy."""
        collector = self.collector
        with torch_threads(), self.budget.running():
            if not self.budget.steps:  # random actions give the networks' inputs their first scale
                noise = partial(torch.randn, self.env.size, len(collector.low), generator=self.generator)
                self.inputs.update(collector.collect(lambda state: noise(), min(50, self.env.time_limit)).next_state)
                self.env.reset()
            train(self.learner, self.env, self.budget, self._gather, self._schedule(), self.config.draft, log)
        self.env.close()
        return self.learner.freeze(collector.low, collector.high)

    def _schedule(self) -> Iterator[float]:
        return iter(self.span)

    @abstractmethod
    def _gather(self, behaviour: Behaviour, progress: float) -> tuple[Rollout, Diagnostics]: ...

    def _default_features(self) -> str | list[int]:
        if self.config.embedding == "final-state" and self.env.position_columns:
            return "position"
        return "observation" if ":" in self.config.embedding else visible_columns(self.env, self.config.ignore)


class Evolution(Trainer):
    """Every member of the population plays one episode, all as one batch."""

    saved = (*Trainer.saved, "fitness")
    config: Evolving
    fitness: Novelty | ImitationCost

    def __init__(self, config: Evolving) -> None:
        super().__init__(config)
        self.learner = ES(self.inputs, len(self.collector.low), part_of(config, ESConfig), self.generator)
        self.episode_steps = self.env.time_limit

    def _gather(self, behaviour: Behaviour, progress: float) -> tuple[Rollout, Diagnostics]:
        """The return includes any tilt penalty. Episodes that were cut short count as if they had gone on alike."""
        env = self.env
        env.reset_like(np.arange(env.size) // 2 * 2)
        rollout = collect_episodes(env, lambda state: self.collector.to_env(behaviour(state))).checked()
        diagnostics: Diagnostics = {}
        if self.config.caution:
            penalty = self.config.caution * env.risk(rollout.next_state).clamp_max(1)
            rollout = rollout._replace(reward=rollout.reward - penalty)
            diagnostics["reward/tilt_penalty"] = -(penalty * rollout.in_first_episode).sum(1).mean()
        episodes = Episodes.first_of(rollout).padded(self.episode_steps)
        returns = episodes.rewards.sum(1) * (self.episode_steps / env.time_limit)
        self.budget.steps += int(episodes.lengths.sum())
        terms = self.fitness(self.embedding(episodes), returns, progress)
        diagnostics |= {f"reward/{name}": term.mean() for name, term in terms.items()}
        fitness = torch.stack(list(terms.values()), 1)
        return rollout._replace(reward=fitness), diagnostics | {"return": returns.mean().item()}


class Exploration(Evolution):
    saved = (*Evolution.saved, "best", "best_return")
    config: Exploring

    def __init__(self, config: Exploring) -> None:
        super().__init__(config)
        self.fitness = Novelty(config, self.generator)
        self.best: dict[str, Any] = {}
        self.best_return = -math.inf

    def _schedule(self) -> Iterator[float]:
        first = min(self.config.first_episode_steps or self.episode_steps, self.episode_steps)
        for progress in self.span:
            self.env.time_limit = round(first + (self.episode_steps - first) * min(1, 2 * progress))
            if self.best and progress >= self.config.exploration:  # novelty leads away from good behaviour too
                self.learner.load_state_dict(self.best)
                self.best = {}
            yield progress

    def _gather(self, behaviour: Behaviour, progress: float) -> tuple[Rollout, Diagnostics]:
        rollout, diagnostics = super()._gather(behaviour, progress)
        if progress < self.config.exploration and diagnostics["return"] > self.best_return:
            self.best = deepcopy(self.learner.state_dict())
            self.best_return = float(diagnostics["return"])
        return rollout, diagnostics


class Imitation(Evolution):
    metric = "distance"
    config: Imitating
    fitness: ImitationCost

    def follow(self, demos: Episodes) -> None:
        """Take the demonstrations. Unless told otherwise, training episodes are no longer than the longest."""
        if int(self.collector.feature_columns.max()) >= demos.states.shape[-1]:
            raise WurlError("features is 'position', which the demonstrations' observations do not hold")
        if not self.config.episode_steps:
            longest = int(demos.lengths.max())
            limit = self.env.time_limit
            if longest > limit + 1:  # a last observation counts as a step where there are no actions
                raise WurlError(
                    f"a demonstration has {longest} steps, but episodes of {self.config.env} end after {limit}; "
                    "mark the episodes with a column 'episode', or cut them with --episode-steps"
                )
            self.env.time_limit = self.episode_steps = min(limit, longest)
        self.fitness = ImitationCost(self.config, self.embedding(demos.padded(self.env.time_limit)), self.generator)

    def _default_features(self) -> str | list[int]:
        return "observation"

    def _gather(self, behaviour: Behaviour, progress: float) -> tuple[Rollout, Diagnostics]:
        rollout, diagnostics = super()._gather(behaviour, progress)
        return rollout, diagnostics | {"distance": self.fitness.distance}


class TrustRegion(Trainer):
    saved = (*Trainer.saved, "scale", "returns", "limit")
    config: TrustRegionTraining
    learner: TRPO
    limit: float | None = None  # of the last Wasserstein region

    def __init__(self, config: TrustRegionTraining) -> None:
        super().__init__(config)
        outputs = len(self.collector.low)
        self.learner = TRPO(self.inputs, outputs, self._region, part_of(config, TRPOConfig), self.generator)
        self.scale = RewardScale()
        self.returns = Returns(self.env)

    def _gather(self, behaviour: Behaviour, progress: float) -> tuple[Rollout, Diagnostics]:
        if not self.learner.optimiser.steps[0] and self.config.rollout_steps < self.env.time_limit:
            self.returns.stagger(self.env)
        self.rollout = rollout = self.collector.collect(behaviour, self.config.rollout_steps).checked()
        scaled = rollout._replace(reward=self.scale(rollout.reward) * (1 - self.config.discount))
        return scaled, {"return": self.returns(rollout.reward, rollout), "reward/task": rollout.reward.mean()}

    def _region(self, old: Normal) -> Region:
        if self.config.region == "kl":
            return KLRegion(self.config.radius, old)
        self.embedding.forget_units()  # this policy's own states set the units
        region = WassersteinRegion(self.config, self.embedding, self.rollout, old, self.limit)
        self.limit = region.limit
        return region


TRAINERS: dict[type[Guided], Callable[[Any], Trainer]] = {
    Exploring: Exploration,
    Imitating: Imitation,
    TrustRegionTraining: TrustRegion,
}
