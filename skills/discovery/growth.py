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
from wurl.skills.discovery.refinement import Refinement
from wurl.skills.discovery.sharing import Sharing
from wurl.skills.discovery.stage import SAMPLES, PlainStage, Stage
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
        self.budget = Budget(config.steps, config.minutes, config.overtime)
        self.generator = torch.Generator(self.device).manual_seed(config.seed)
        self.skills = parent.skills.to(self.device) if parent else Frozen.none()
        numbers = range(len(self.skills), config.planned_skills)
        self.stages = [numbers[first : first + config.per_stage] for first in range(0, len(numbers), config.per_stage)]
        self.finished = 0  # stages
        self.stopped = ""  # why `skills auto` added no more
        self.stage: Stage | None = None
        self.provenance = Provenance()
        self.collector = self._collector_for(len(self.stages[0]))
        width = len(self.collector.feature_columns)
        self.space = self._space(width)
        self.samples = torch.empty(0, SAMPLES, width, device=self.device)
        self.placement: Placement | None = None
        self.sharing: Sharing | None = None
        if config.steering != "none":
            self.placement = Placement(config, self.collector, self.generator, self.skills, parent and parent.steerable)
            return
        self.sharing = Sharing(config, self.collector, self.generator, parent.shared if parent else {})
        if parent:  # played afresh, since the environment may not be quite the one that they were trained in
            collector = self._collector_for(len(self.skills))
            self.samples = self.space.sample(collector.play_skills(self.skills)[0], SAMPLES)
            collector.env.close()
            self.budget.steps = 0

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
            return self._steered_skills(self.placement, log)
        stage = self.stage = self.stage or self._next_stage()
        assert isinstance(stage, PlainStage)
        stage.run(log)
        stage.sharing.keep(stage.learner)
        self.provenance.include(stage.provenance)
        self.stage = None
        return stage.best, stage.samples, stage.twins

    def _steered_skills(self, placement: Placement, log: Log) -> tuple[Frozen, Tensor, Tensor]:
        count = len(self.stages[self.finished])
        if not self.stage:
            placement.add(count, self.collector, self.space, self.provenance, log)
            self.samples = placement.samples[placement.chosen[:-count]]
            # A lone first skill has nothing to move away from.
            self.stage = self._next_stage() if self.config.refine and len(placement.chosen) > 1 else None
        skills = placement.latest(count)
        if isinstance(self.stage, Refinement):
            refined = self.stage.run(log)
            gained = placement.offer(refined, self.collector, self.space)
            skills = skills.followed_by(refined)[torch.arange(count, device=self.device) + count * gained]
            if gained.any():
                self.provenance.include(self.stage.provenance)
            self.stage = None
        return skills, *placement.outcome(count, log)

    def _next_stage(self) -> Stage:
        numbers = self.stages[self.finished]
        if self.collector.env.size != self._simulations_for(len(numbers)):
            self.collector.env.close()
            self.collector = self._collector_for(len(numbers))
        weights = [len(stage) for stage in self.stages[self.finished :]]
        if self.sharing and self.sharing.starts_cold:  # later stages start from what the first has learned
            weights[0] += 2 * sum(weights)
        share = weights[0] / sum(weights)
        self.collector.env.reset()
        if self.sharing:
            return PlainStage(numbers, share, self.collector, self.sharing, self.space, self.samples)
        assert self.placement
        rests = bool(self.config.rest and numbers.stop == self.config.planned_skills)
        start = self.placement.latest(len(numbers)), self.placement.states
        return Refinement(self.config, *start, share, self.collector, self.space, self.samples, rests, self.generator)

    def _simulations_for(self, skills: int) -> int:
        """Enough to give each skill the same number."""
        return skills * math.ceil(self.config.simulations / skills)

    def _collector_for(self, skills: int) -> Collector:
        config = self.config
        size = self._simulations_for(skills)
        env = make_env(
            config.env,
            config.env_kwargs,
            size,
            config.seed,
            self.device,
            config.episode_steps,
            config.features,
            config.position,
            aside=config.steering != "none",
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
    samples = config.batch * config.per_stage if config.learner == "sac" else on_policy
    if config.steering == "places":
        samples = config.batch
    return samples * sum(width**2 for width in config.hidden)
