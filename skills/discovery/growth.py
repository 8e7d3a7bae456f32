"""A library grows in stages, and the skills of earlier ones never change."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from wurl.skills.config.options import Pretraining
from wurl.skills.discovery.sharing import Sharing
from wurl.skills.discovery.stage import SAMPLES, Stage
from wurl.skills.envs.catalog import make_env
from wurl.skills.models.frozen import Frozen
from wurl.skills.rewards.sketches import distances_to_all
from wurl.skills.rewards.spaces import make_space
from wurl.skills.training.budget import Budget
from wurl.skills.training.hardware import pick_device
from wurl.skills.training.sampler import Arena


class Parent(NamedTuple):
    """A library to add to, and what its skills shared while they trained, if that was kept."""

    skills: Frozen
    shared: dict[str, np.ndarray]


class Growth:
    """Making one checks the config against the environment, and trains nothing. `config.skills` counts a parent's."""

    def __init__(self, config: Pretraining, parent: Parent | None = None) -> None:
        self.config, self.device, self.budget = config, pick_device(config.device), Budget(config)
        self.generator = torch.Generator(self.device).manual_seed(config.seed)
        self.skills = parent.skills.to(self.device) if parent else Frozen.none()
        numbers = range(len(self.skills), config.planned_skills)
        self.stages = [numbers[first : first + config.per_stage] for first in range(0, len(numbers), config.per_stage)]
        self.finished, self.stopped = 0, ""  # stages; and why `skills auto` added no more
        self.arena = self._arena_for(len(self.stages[0]))
        self.space = make_space(config, len(self.arena.feature_columns), self.generator)
        self.samples = torch.empty(0, SAMPLES, len(self.arena.feature_columns), device=self.device)
        if parent:  # played afresh, since the environment may not be quite the one that they were trained in
            arena = self._arena_for(len(self.skills))
            self.samples = self.space.sample(arena.play_skills(self.skills)[0], SAMPLES)
            arena.env.close()
            self.budget.steps = 0
        self.sharing = Sharing(config, self.arena, self.generator, self.samples, parent.shared if parent else {})
        self.stage: Stage | None = None

    @property
    def done(self) -> bool:
        return self.finished == len(self.stages) or bool(self.stopped)

    def train_stage(self, report: Callable[[float], None] = lambda nearest: None) -> None:
        """Add the next stage's skills. After each rollout, `report` hears an estimate of their nearest distance."""
        with self.budget.running():
            stage = self.stage or self._begin()
            stage.run(self.samples, report)
            kept = self._distinct(stage) if self.config.skills == "auto" else stage.count
            self.skills = self.skills.followed_by(stage.best[:kept])
            self.samples = torch.cat([self.samples, stage.samples[:kept]])
            self.sharing.keep(stage.learner)
            self.finished, self.stage = self.finished + 1, None
        if self.config.skills == "auto" and self.done and not self.stopped:
            self.stopped = f"every skill was distinct up to most_skills, {self.config.most_skills}"

    def take_shape(self, finished: int, in_stage: bool) -> None:
        """Make the parts that a snapshot from this point holds."""
        self.finished = finished if in_stage else finished - 1
        self._begin()
        self.stage = self.stage if in_stage else None

    def shape(self) -> dict[str, Any]:
        return {"finished": self.finished, "in_stage": self.stage is not None}

    def _begin(self) -> Stage:
        numbers = self.stages[self.finished]
        if self.finished and len(numbers) != len(self.stages[0]):
            self.arena.env.close()
            self.arena = self._arena_for(len(numbers))
        weights = [len(stage) for stage in self.stages[self.finished :]]
        if self.sharing.starts_cold:  # later stages start from what the first has learned
            weights[0] += 2 * sum(weights)
        self.arena.env.reset()
        self.stage = Stage(numbers, weights[0] / sum(weights), self.arena, self.sharing, self.space, self.samples)
        return self.stage

    def _arena_for(self, skills: int) -> Arena:
        """Enough simulations to give each skill the same number."""
        config, size = self.config, skills * math.ceil(self.config.simulations / skills)
        env = make_env(
            config.env, config.env_kwargs, size, config.seed, self.device, config.episode_steps, config.features
        )
        return Arena(
            env,
            config.features,
            config.ignore,
            self.budget,
            config.fall_penalty > 0,
            config.task_weight > 0,
            config.swing,
        )

    def _distinct(self, stage: Stage) -> int:
        """How many of the stage's skills come before the first that is too near an earlier one."""
        everyone, first = self.space(torch.cat([self.samples, stage.samples])), len(self.samples)
        distances = distances_to_all(everyone, everyone[:0], stage.directions())
        for number in range(max(2, first), len(everyone)):
            gap, nearest = distances[number, :number].min(0)
            usual = distances[:number, :number].nan_to_num(posinf=torch.nan).nanmean()
            if gap <= self.config.distinct * usual or stage.twins[number - first]:
                self.stopped = (
                    f"the next skill was only {gap:.3g} from skill {nearest}, "
                    f"while two skills are {usual:.3g} apart on average (distinct is {self.config.distinct})"
                )
                return number - first
        return stage.count
