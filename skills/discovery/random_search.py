"""Choose where a stage starts. Gradients only find the nearest gap between skills; random trials find the widest."""

from functools import partial

import torch
from torch import Tensor

from wurl.estimators.coupling import random_directions
from wurl.skills.learners.actor_critic import ActorCritic
from wurl.skills.models.networks import StackedMLP
from wurl.skills.models.state import Stateful
from wurl.skills.rewards.sketches import DIRECTIONS, SKETCH, pair_distances, resample
from wurl.skills.rewards.spaces import Space
from wurl.skills.training.budget import Span
from wurl.skills.training.collector import Collector

SHORTLIST = 8  # policies kept from round to round, for each new skill


class RandomSearch(Stateful):
    """Plays one trial policy in each simulation, round after round: random ones, then variations on the best."""

    saved = ("span", "directions", "best")

    def __init__(self, collector: Collector, span: Span) -> None:
        self.collector = collector
        self.span = span
        self.directions: Tensor | None = None
        self.best: list[Tensor] = []  # for each short-listed policy: its path, its distance, then its parameters

    @torch.no_grad()
    def run(self, learner: ActorCritic, space: Space, others: Tensor) -> None:
        """The learner starts from those that go farthest from the samples `others` [j, m, d] and from each other."""
        others = space(others)
        if self.directions is None:
            self.directions = random_directions(DIRECTIONS, others, learner.generator)
        for progress in self.span:
            trials = _random_policies(learner, self.collector.env.size)
            if self.best and progress > 0.4:
                _vary(trials, self.best[2:])
            paths, survival = self.collector.play(partial(_act, trials, learner, self.collector))
            paths = space(resample(paths, SKETCH))
            # Crashing reaches extreme states, so distance counts only as far as a policy stays up.
            pool = [paths, survival * pair_distances(paths, others, self.directions).amin((1, 2)), *trials.parameters()]
            pool = list(map(torch.cat, zip(self.best, pool, strict=True))) if self.best else pool
            chosen = _farthest(pool[0], pool[1], learner.count, self.directions)
            self.best = [column[chosen] for column in pool]
            self.collector.budget.at_rest()
        learner.actor.load(listed[: learner.count] for listed in self.best[2:])


def _act(trials: StackedMLP, learner: ActorCritic, collector: Collector, state: Tensor) -> Tensor:
    return collector.to_env(trials(learner.actor_inputs(state[:, None]))[:, 0, : len(collector.low)])


def _farthest(paths: Tensor, nearest: Tensor, count: int, directions: Tensor) -> Tensor:
    """The rows of `count` paths, each as far as can be from all before it, and then those of the runners-up."""
    rankings = []
    for _ in range(count):
        rankings.append(nearest.topk(min(SHORTLIST, len(nearest))).indices)
        nearest = torch.minimum(nearest, pair_distances(paths, paths[rankings[-1][:1]], directions).amin((1, 2)))
    return torch.stack(rankings, 1).flatten()


def _random_policies(learner: ActorCritic, count: int) -> StackedMLP:
    """From nearly still to full throttle, and from open loop to strong feedback."""
    generator = learner.generator
    policies = StackedMLP(learner.actor.widths, count, count, 1, generator)
    vigour, feedback = torch.rand(2, count, 1, 1, generator=generator, device=generator.device) ** 2
    policies.biases[-1].uniform_(-1, 1, generator=generator).mul_(vigour)
    policies.weights[-1].mul_(vigour * feedback)
    return policies


def _vary(trials: StackedMLP, parents: list[Tensor]) -> None:
    """Make each trial a copy of some parent, whose last layer is nudged by the trial's own."""
    weight = trials.weights[-1] / 2
    bias = trials.biases[-1] / 2
    members = torch.arange(len(bias), device=bias.device) % len(parents[0])
    trials.load(listed[members] for listed in parents)
    trials.weights[-1] += weight
    trials.biases[-1] += bias
