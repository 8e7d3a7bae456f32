"""The loops of ES and TRPO. Making a trainer checks its options against the environment, and trains nothing."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wurl.errors import WurlError
from wurl.skills.config.guided import Evolving, Exploring, Guided, Imitating, TrustRegionTraining
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.columns import visible_columns
from wurl.skills.envs.rollout import Rollout
from wurl.skills.guided.embeddings import Embedding
from wurl.skills.guided.episodes import Episodes
from wurl.skills.guided.fitness import Likeness, Novelty
from wurl.skills.guided.regions import KLRegion, WassersteinRegion
from wurl.skills.learners.es import ES
from wurl.skills.learners.trpo import TRPO, Normal, Region
from wurl.skills.models.frozen import Frozen
from wurl.skills.models.inputs import View
from wurl.skills.training.budget import Budget, Span
from wurl.skills.training.collector import check_rewards, collect_episodes
from wurl.skills.training.loop import Returns, RewardScale, torch_threads
from wurl.skills.training.sampler import Arena

Report = Callable[[float], None]


class Trainer(ABC):
    metric = "return"
    learner: ES | TRPO

    def __init__(self, config: Guided) -> None:
        self.budget, self.generator = Budget(config), torch.Generator().manual_seed(config.seed)
        self.env = env = make_env(
            config.env,
            config.env_kwargs,
            config.simulations,
            config.seed,
            at_most=config.episode_steps,
            features=config.features,
        )
        features = config.features or self._default_features(config)
        self.arena = Arena(env, features, config.ignore, self.budget, rewarded=True)
        self.span = Span(self.budget, 1)
        self.view = View(self.arena.visible, env.device)
        self.embedding = Embedding(config.embedding, self.arena, self.generator)

    def train(self, report: Report = lambda value: None) -> Frozen:
        """The noiseless policy. After each update, `report` hears the latest value of the metric."""
        with torch_threads(), self.budget.running():
            if not self.budget.steps:  # random actions give the networks' inputs their first scale
                jolts = partial(torch.randn, self.env.size, len(self.arena.low), generator=self.generator)
                self.view.update(self.arena.explore(lambda state: jolts(), min(50, self.env.time_limit)).next_state)
                self.env.reset()
            for progress in self.span:
                self.env.use_draft_physics(progress < self.learner.options.draft)
                report(self._improve(progress))
                self.budget.at_rest()
        self.env.close()
        return self.view.freeze(self.learner.actor, 1).spanning(self.arena.low, self.arena.high)

    @abstractmethod
    def _improve(self, progress: float) -> float: ...

    def _default_features(self, config: Guided) -> str | list[int]:
        if config.embedding == "final-state" and self.env.position_columns:
            return "position"
        return "observation" if ":" in config.embedding else visible_columns(self.env, config.ignore)


class Evolution(Trainer):
    """Every member of the population plays one episode, all as one batch."""

    learner: ES
    fitness: Callable[[Tensor, Tensor, float], Tensor]

    def __init__(self, config: Evolving) -> None:
        super().__init__(config)
        self.learner = ES(self.view, len(self.arena.low), config, self.generator)
        self.episode_steps = self.env.time_limit

    def _generation(self, progress: float) -> float:
        """Its mean return, less `caution`. Episodes that were cut short count as if they had gone on alike."""
        act = self.learner.ask(progress)
        self.env.reset_like(np.arange(self.env.size) // 2 * 2)
        rollout = collect_episodes(self.env, lambda state: self.arena.to_env(act(state)))
        check_rewards(rollout, "the environment")
        if caution := self.learner.options.caution:
            rollout = rollout._replace(reward=rollout.reward - caution * self.env.risk(rollout.next_state).clamp_max(1))
        episodes = Episodes.first_of(rollout).padded(self.episode_steps)
        returns = episodes.rewards.sum(1) * (self.episode_steps / self.env.time_limit)
        self.budget.steps += int(episodes.lengths.sum())
        self.learner.tell(self.fitness(self.embedding(episodes), returns, progress))
        self.view.update(episodes.visited[::4])
        return float(returns.mean())


class Exploration(Evolution):
    def __init__(self, config: Exploring) -> None:
        super().__init__(config)
        self.fitness, self.until = Novelty(config, self.generator), config.exploration
        self.best, self.best_return = self.learner.copy(), -math.inf
        self.first_steps = min(config.first_episode_steps or self.episode_steps, self.episode_steps)

    def _improve(self, progress: float) -> float:
        self.env.time_limit = round(self.first_steps + (self.episode_steps - self.first_steps) * min(1, 2 * progress))
        if self.best_return > -math.inf and progress >= self.until:  # novelty leads away from good behaviour too
            self.learner.go_back(self.best)
            self.best_return = -math.inf
        before = self.learner.copy()
        mean = self._generation(progress)
        if progress < self.until and mean > self.best_return:
            self.best, self.best_return = before, mean
        return mean


class Imitation(Evolution):
    metric = "distance"
    fitness: Likeness

    def __init__(self, config: Imitating) -> None:
        super().__init__(config)
        self.config = config

    def follow(self, demos: Episodes) -> None:
        """Take the demonstrations. Unless told otherwise, training episodes are no longer than the longest."""
        if int(self.arena.feature_columns.max()) >= demos.states.shape[-1]:
            raise WurlError("features is 'position', which the demonstrations' observations do not hold")
        if not self.config.episode_steps:
            longest, limit = int(demos.lengths.max()), self.env.time_limit
            if longest > limit + 1:  # a last observation counts as a step where there are no actions
                raise WurlError(
                    f"a demonstration has {longest} steps, but episodes of {self.config.env} end after {limit}; "
                    "mark the episodes with a column 'episode', or cut them with --episode-steps"
                )
            self.env.time_limit = self.episode_steps = min(limit, longest)
        self.fitness = Likeness(self.config, self.embedding(demos.padded(self.env.time_limit)), self.generator)

    def _default_features(self, config: Guided) -> str | list[int]:
        return "observation"

    def _improve(self, progress: float) -> float:
        self._generation(progress)
        return self.fitness.distance


class TrustRegion(Trainer):
    learner: TRPO
    limit: float | None = None  # of the last Wasserstein region

    def __init__(self, config: TrustRegionTraining) -> None:
        super().__init__(config)
        self.config, self.scale = config, RewardScale()
        self.learner = TRPO(self.view, len(self.arena.low), config, self.generator)
        self.returns = Returns(self.env)

    def _improve(self, progress: float) -> float:
        if not self.learner.optimiser.steps[0] and self.config.rollout_steps < self.env.time_limit:
            self.returns.stagger(self.env)
        rollout = self.arena.explore(self.learner.behaviour(), self.config.rollout_steps)
        check_rewards(rollout, "the environment")
        scaled = rollout._replace(reward=self.scale(rollout.reward) * (1 - self.config.discount))
        self.learner.update(scaled, partial(self._region, rollout), progress)
        self.view.update(rollout.next_state)
        return self.returns(rollout.reward, rollout)

    def _region(self, rollout: Rollout, old: Normal) -> Region:
        if self.config.region == "kl":
            return KLRegion(self.config, old)
        self.embedding.forget_units()  # this policy's own states set the units
        region = WassersteinRegion(self.config, self.embedding, rollout, old, self.limit)
        self.limit = region.limit
        return region


TRAINERS: dict[type[Guided], Callable[[Any], Trainer]] = {
    Exploring: Exploration,
    Imitating: Imitation,
    TrustRegionTraining: TrustRegion,
}
