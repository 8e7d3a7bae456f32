"""Learning one network that brings the features to any commanded place, with no task reward."""

import math

import torch
from torch import Tensor

from wurl.skills.config.options import Pretraining
from wurl.skills.config.parts import part_of
from wurl.skills.envs.rollout import Rollout
from wurl.skills.learners.base import Behaviour, Diagnostics
from wurl.skills.learners.td3 import TD3, TD3Config
from wurl.skills.models.normalisers import Normaliser
from wurl.skills.models.state import Stateful
from wurl.skills.models.steerable import CommandInputs, Steerable
from wurl.skills.rewards.reaching import reaching
from wurl.skills.training.budget import Span
from wurl.skills.training.collector import Collector
from wurl.skills.training.hardware import torch_threads
from wurl.skills.training.loop import Log, train


class Steering(Stateful):
    saved = ("learner", "span")

    def __init__(self, config: Pretraining, collector: Collector, share: float, generator: torch.Generator) -> None:
        self.config = config
        self.collector = collector
        self.span = Span(collector.budget, share)
        statistics = Normaliser(collector.env.state.shape[1], collector.device)
        features = collector.feature_columns.tolist()
        actor = CommandInputs(collector.visible, features, statistics, config.standardise)
        critic = CommandInputs(collector.used, features, statistics, config.standardise)
        settings = part_of(config, TD3Config)._replace(simulations=collector.env.size)
        self.learner = TD3((actor, critic), len(collector.low), reaching, settings, generator)

    def run(self, log: Log) -> Steerable:
        collector = self.collector
        with torch_threads(few=False):
            train(self.learner, collector.env, collector.budget, self._gather, self.span, self.config.draft, log)
        policy = self.learner.inputs.freeze(
            self.learner.actor, collector.env.observation_size, collector.low, collector.high
        )
        self.learner.replay.fields = []  # or every later checkpoint would hold them
        return Steerable(policy, self.learner.replay.places)

    def _gather(self, behaviour: Behaviour, progress: float) -> tuple[Rollout, Diagnostics]:
        repeat = self.config.action_repeat
        env = self.collector.env
        env.reset()
        rollout = self.collector.collect(held(behaviour, repeat), math.ceil(env.time_limit / repeat) * repeat)
        return in_strides(rollout, repeat), {}


def held(behaviour: Behaviour, steps: int) -> Behaviour:
    """Each action for so many steps."""
    waiting: list[Tensor] = []

    def act(state: Tensor) -> Tensor:
        if not waiting:
            waiting.extend([behaviour(state)] * steps)
        return waiting.pop()

    return act


def in_strides(rollout: Rollout, steps: int) -> Rollout:
    """One transition for every so many, which stops short where an episode ends among them."""
    done = rollout.done.unflatten(1, (-1, steps))
    last = torch.where(done.any(2), done.int().argmax(2), steps - 1)
    last += torch.arange(0, rollout.done.shape[1], steps, device=last.device)
    rows = torch.arange(len(last), device=last.device)[:, None]
    return Rollout(rollout.state[:, ::steps], *(field[rows, last] for field in rollout[1:]))
