"""A library grows in stages, and the skills of earlier ones never change."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from wurl.estimators.coupling import random_directions
from wurl.skills.config.options import Pretraining
from wurl.skills.config.parts import part_of
from wurl.skills.discovery.placement import Placement
from wurl.skills.discovery.provenance import Provenance
from wurl.skills.discovery.sharing import Sharing
from wurl.skills.discovery.stage import SAMPLES, Stage
from wurl.skills.envs.catalog import make_env
from wurl.skills.models.frozen import Frozen
from wurl.skills.models.state import Stateful
from wurl.skills.models.steerable import Steerable
from wurl.skills.rewards.base import RewardConfig
from wurl.skills.rewards.sketches import DIRECTIONS, distances_to_all
from wurl.skills.rewards.spaces import Space, Standardised, Temporal
from wurl.skills.training.budget import Budget
from wurl.skills.training.collector import Collector
from wurl.skills.training.hardware import pick_device, repeatable
from wurl.skills.training.loop import Log, no_log


class Parent(NamedTuple):
    """A library to add to, and what its skills shared while they trained, if that was kept."""

    skills: Frozen
    shared: dict[str, np.ndarray]
    steerable: Steerable | None = None


class Growth(Stateful):
    """Making one checks the config against the environment, and trains nothing. `config.skills` counts a parent's."""

    saved = (
        "skills",
        "samples",
        "finished",
        "stopped",
        "space",
        "sharing",
        "placement",
        "provenance",
        "budget",
        "generator",
    )

    def __init__(self, config: Pretraining, parent: Parent | None = None) -> None:
        self.config = config
        self.device = pick_device(config.device, _multiplications(config))
        self.budget = Budget(config.steps, config.minutes)
        self.generator = torch.Generator(self.device).manual_seed(config.seed)
        self.skills = parent.skills.to(self.device) if parent else Frozen.none()
        numbers = range(len(self.skills), config.planned_skills)
        self.stages = [numbers[first : first + config.per_stage] for first in range(0, len(numbers), config.per_stage)]
        self.finished = 0  # stages
        self.stopped = ""  # why `skills auto` added no more
        self.stage: Stage | None = None
        self.provenance = Provenance()
        self.collector = self._collector_for(1 if config.learner == "td3" else len(self.stages[0]))
        width = len(self.collector.feature_columns)
        self.space = self._space(width)
        self.samples = torch.empty(0, SAMPLES, width, device=self.device)
        if parent:  # played afresh, since the environment may not be quite the one that they were trained in
            collector = self._collector_for(len(self.skills))
            self.samples = self.space.sample(collector.play_skills(self.skills)[0], SAMPLES)
            collector.env.close()
            self.budget.steps = 0
        self.sharing = Sharing(config, self.collector, self.generator, self.samples, parent.shared if parent else {})
        self.placement: Placement | None = None
        if config.learner == "td3":
            self.placement = Placement(config, self.collector, self.generator, self.skills, parent and parent.steerable)

    @property
    def done(self) -> bool:
        return self.finished == len(self.stages) or bool(self.stopped)

    def train_stage(self, log: Log = no_log) -> None:
        """Add the next stage's skills."""
        auto = self.config.skills == "auto"
        with self.budget.running(), repeatable(self.device):
            skills, samples, twins = self._new_skills(log)
            kept = self._distinct(samples, twins) if auto else len(skills)
            self.skills = self.skills.followed_by(skills[:kept])
            self.samples = torch.cat([self.samples, samples[:kept]])
            self.finished += 1
        if auto and self.done and not self.stopped:
            self.stopped = f"every skill was distinct up to most_skills, {self.config.most_skills}"

    def state_dict(self) -> dict[str, Any]:
        stage = self.stage.state_dict() if self.stage else None
        return super().state_dict() | {"stage": stage, "env": self.collector.env.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        if state["stage"]:
            self.stage = self._next_stage()
            self.stage.load_state_dict(state["stage"])
            self.generator.set_state(state["generator"])  # making the stage drew from it
        if len(state["env"]["age"]) == self.collector.env.size:  # or the last stage was of another size
            self.collector.env.load_state_dict(state["env"])

    def _new_skills(self, log: Log) -> tuple[Frozen, Tensor, Tensor]:
        """With their samples, and which of them are twins of another."""
        if self.placement:
            return self.placement.add(len(self.stages[self.finished]), self.space, self.provenance, log)
        stage = self.stage = self.stage or self._next_stage()
        stage.run(self.provenance, log)
        self.sharing.keep(stage.learner)
        self.stage = None
        return stage.best, stage.samples, stage.twins

    def _next_stage(self) -> Stage:
        numbers = self.stages[self.finished]
        if len(numbers) != len(self.stages[0]):
            self.collector.env.close()
            self.collector = self._collector_for(len(numbers))
        weights = [len(stage) for stage in self.stages[self.finished :]]
        if self.sharing.starts_cold:  # later stages start from what the first has learned
            weights[0] += 2 * sum(weights)
        self.collector.env.reset()
        return Stage(numbers, weights[0] / sum(weights), self.collector, self.sharing, self.space, self.samples)

    def _collector_for(self, skills: int) -> Collector:
        """With enough simulations to give each skill the same number."""
        config = self.config
        size = skills * math.ceil(config.simulations / skills)
        env = make_env(
            config.env, config.env_kwargs, size, config.seed, self.device, config.episode_steps, config.features
        )
        return Collector(
            env,
            self.budget,
            config.features,
            config.ignore,
            device=self.device,
            end_at_falls=config.fall_penalty > 0,
            rewarded=config.task_weight > 0,
            swing=config.swing,
        )

    def _space(self, width: int) -> Space:
        if self.config.learns_features:
            return Temporal(width, part_of(self.config, RewardConfig), self.generator)
        return Standardised(width, self.device) if self.config.standardise else Space(width)

    def _distinct(self, samples: Tensor, twins: Tensor) -> int:
        """How many of a stage's skills come before the first that is too near an earlier one."""
        first = len(self.samples)
        everyone = self.space(torch.cat([self.samples, samples]))
        distances = distances_to_all(everyone, everyone[:0], random_directions(DIRECTIONS, everyone, self.generator))
        for number in range(max(2, first), len(everyone)):
            gap, nearest = distances[number, :number].min(0)
            usual = distances[:number, :number].nan_to_num(posinf=torch.nan).nanmean()
            if gap <= self.config.distinct * usual or twins[number - first]:
                self.stopped = (
                    f"the next skill was only {gap:.3g} from skill {nearest}, "
                    f"while two skills are {usual:.3g} apart on average (distinct is {self.config.distinct})"
                )
                return number - first
        return len(samples)


def _multiplications(config: Pretraining) -> float:
    """Roughly, in the forward pass of one gradient step."""
    on_policy = config.simulations * config.rollout_steps / config.minibatches
    samples = {"ppo": on_policy, "sac": config.batch * config.per_stage, "td3": config.batch}[config.learner]
    return samples * sum(width**2 for width in config.hidden)
