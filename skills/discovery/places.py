"""Learning one network that brings the features to any commanded place, with no task reward."""

import math
from functools import partial

import torch

from wurl.skills.config.options import Pretraining
from wurl.skills.config.parts import part_of
from wurl.skills.discovery.provenance import Provenance
from wurl.skills.envs.rollout import Rollout
from wurl.skills.learners.base import Behaviour, Diagnostics
from wurl.skills.learners.td3 import TD3, TD3Config
from wurl.skills.models.commanded import CommandInputs
from wurl.skills.models.frozen import Frozen
from wurl.skills.models.normalisers import Normaliser
from wurl.skills.models.state import Stateful
from wurl.skills.models.steerable import Steerable
from wurl.skills.rewards.reaching import Reaching
from wurl.skills.training.budget import Span
from wurl.skills.training.collector import Collector
from wurl.skills.training.hardware import torch_threads
from wurl.skills.training.loop import Log, train


class PlaceSteering(Stateful):
    saved = ("learner", "span")

    def __init__(
        self,
        config: Pretraining,
        collector: Collector,
        share: float,
        generator: torch.Generator,
        start: Frozen | None = None,
    ) -> None:
        """With a `start`, it learns on from that policy, towards the task's own goals."""
        self.config = config
        self.collector = collector
        self.span = Span(collector.budget, share)
        statistics = Normaliser(collector.env.state.shape[1], collector.device)
        self.names = [collector.env.column_names[column] for column in collector.feature_columns]
        features = _as_seen(collector)
        actor = CommandInputs(collector.visible, features, statistics, config.standardise, config.contact > 0)
        critic = CommandInputs(collector.used, features, statistics, config.standardise, config.contact > 0)
        settings = part_of(config, TD3Config)._replace(
            simulations=collector.env.size, discount=config.discount**config.action_repeat
        )
        self.reward = Reaching(actor.features, collector.visible, config.contact)
        self.learner = TD3((actor, critic), len(collector.low), self.reward, settings, generator, start)

    def run(self, provenance: Provenance, log: Log) -> Steerable:
        provenance.add({"place_reaching": torch.ones(1), "contact": torch.tensor(self.reward.contact)})
        collector = self.collector
        gather = partial(self._gather, provenance)
        with torch_threads(few=collector.env.releases_gil):
            train(self.learner, collector.env, collector.budget, gather, self.span, self.config.draft, log)
        policy = self.learner.inputs.freeze(
            self.learner.actor, collector.env.observation_size, collector.low, collector.high
        )
        self.learner.replay.fields = []  # or every later checkpoint would hold them
        places = self.learner.replay.places
        return Steerable(policy, places, torch.stack([places.amin(0), places.amax(0)]))

    def _gather(self, provenance: Provenance, behaviour: Behaviour, progress: float) -> tuple[Rollout, Diagnostics]:
        repeat = self.config.action_repeat
        env = self.collector.env
        env.reset()
        rollout = self.collector.collect(behaviour, math.ceil(env.time_limit / repeat), repeat)
        fallen = rollout.fallen & self.collector.end_at_falls
        provenance.add({"fall_penalty": fallen})
        success = rollout.success[rollout.done].nanmean()
        return rollout._replace(fallen=fallen), {"success_rate": success} if self.learner.start and success >= 0 else {}


def _as_seen(collector: Collector) -> list[int]:
    """The features' columns, or columns of the observation that repeat them, so that the actor sees the way to go."""
    features = collector.feature_columns.tolist()
    starts = collector.env.state
    if set(features) <= set(collector.visible) or (starts == starts[0])[:, features].all():
        return features
    runs = (list(range(first, first + len(features))) for first in collector.visible)
    copies = (run for run in runs if set(run) <= set(collector.visible) and starts[:, run].equal(starts[:, features]))
    return next(copies, features)
