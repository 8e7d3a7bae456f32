"""Choose where a stage starts. Gradients only find the nearest gap between skills; random trials find the widest."""

from functools import partial

import torch
from torch import Tensor

from wurl.estimators.coupling import random_directions
from wurl.skills.arena import Arena
from wurl.skills.learners.ppo import PPO
from wurl.skills.networks import StackedMLP
from wurl.skills.rewards.apwd import SKETCH, pair_distances, resample

DIRECTIONS = 12
SHORTLIST = 8  # policies kept from round to round, for each new skill


@torch.no_grad()
def audition(learner: PPO, arena: Arena, others: Tensor, until: float) -> None:
    """Play one trial policy in each simulation, round after round, `until` that share of the budget is spent.

    Trials are random at first, then variations on the best so far. The learner starts from those that go farthest
    from the samples `others` [j, m, d] and from each other.
    """
    generator = learner.generator
    directions = random_directions(DIRECTIONS, others, generator)
    best: list[Tensor] = []  # for each short-listed policy: its path, its distance from the others, its parameters
    for progress in arena.budget.until(until):
        trials = _random_policies(learner, arena.env.size)
        if best and progress > 0.4:
            _vary(trials, best[2:])
        paths, survival = arena.play(partial(_act, trials, learner, arena))
        paths = resample(paths, SKETCH)
        # Crashing reaches extreme states, so distance counts only as far as a policy stays up.
        pool = [paths, survival * pair_distances(paths, others, directions).amin((1, 2)), *trials.parameters()]
        pool = list(map(torch.cat, zip(best, pool, strict=True))) if best else pool
        chosen = _farthest(pool[0], pool[1], learner.count, directions)
        best = [column[chosen] for column in pool]
    learner.actor.load(listed[: learner.count] for listed in best[2:])


def _act(trials: StackedMLP, learner: PPO, arena: Arena, state: Tensor) -> Tensor:
    return arena.to_env(trials(learner.actor_view(state[:, None]))[:, 0])


def _farthest(paths: Tensor, nearest: Tensor, count: int, directions: Tensor) -> Tensor:
    """The rows of `count` paths, each as far as can be from all before it, and then those of the runners-up."""
    rankings = []
    for _ in range(count):
        rankings.append(nearest.topk(min(SHORTLIST, len(nearest))).indices)
        nearest = torch.minimum(nearest, pair_distances(paths, paths[rankings[-1][:1]], directions).amin((1, 2)))
    return torch.stack(rankings, 1).flatten()


def _random_policies(learner: PPO, count: int) -> StackedMLP:
    """From nearly still to full throttle, and from open loop to strong feedback."""
    generator = learner.generator
    policies = StackedMLP(learner.actor.widths, count, count, 1, generator)
    vigour, feedback = torch.rand(2, count, 1, 1, generator=generator, device=generator.device) ** 2
    policies.biases[-1].uniform_(-1, 1, generator=generator).mul_(vigour)
    policies.weights[-1].mul_(vigour * feedback)
    return policies


def _vary(trials: StackedMLP, parents: list[Tensor]) -> None:
    """Make each trial a copy of some parent, whose last layer is nudged by the trial's own."""
    weight, bias = trials.weights[-1] / 2, trials.biases[-1] / 2
    members = torch.arange(len(bias), device=bias.device) % len(parents[0])
    trials.load(listed[members] for listed in parents)
    trials.weights[-1] += weight
    trials.biases[-1] += bias
