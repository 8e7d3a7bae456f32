"""Choose where a stage starts. Gradients only find the nearest gap between skills; random trials find the widest."""

import torch
from torch import Tensor

from wurl.estimators.coupling import random_directions
from wurl.skills.arena import Arena
from wurl.skills.learners.ppo import PPO
from wurl.skills.networks import StackedMLP
from wurl.skills.rewards.apwd import SKETCH, pair_distances, resample

DIRECTIONS = 16
MAX_CANDIDATES = 2048


def audition(learner: PPO, arena: Arena, others: Tensor, until: float) -> None:
    """Try random policies for an episode each `until` that share of the budget is spent, one in each simulation.

    The learner starts from those that go farthest from the samples `others` [j, m, d] and from each other.
    """
    troupes: list[StackedMLP] = []
    paths = []
    for _ in arena.budget.until(until):
        troupes.append(_random_policies(learner, arena.env.size))
        path = arena.play(lambda state: arena.to_env(troupes[-1](learner.actor_view(state[:, None]))[:, 0]))
        paths.append(resample(path, SKETCH))
        if len(troupes) * arena.env.size >= MAX_CANDIDATES:
            break
    samples = torch.cat(paths)
    directions = random_directions(DIRECTIONS, samples, learner.generator)

    def distance_to(skill: Tensor) -> Tensor:
        return pair_distances(samples, skill[None], directions).amin((1, 2))

    nearest, chosen = torch.stack([distance_to(skill) for skill in others]).amin(0), []
    for _ in range(learner.count):
        chosen.append(nearest.argmax())
        nearest = torch.minimum(nearest, distance_to(samples[chosen[-1]]))
    with torch.no_grad():
        for own, *tried in zip(learner.actor.parameters(), *(troupe.parameters() for troupe in troupes), strict=True):
            own.copy_(torch.cat(tried)[torch.stack(chosen)])


def _random_policies(learner: PPO, count: int) -> StackedMLP:
    """From nearly still to full throttle, and from open loop to strong feedback."""
    generator = learner.generator
    policies = StackedMLP(learner.actor.widths, count, count, 0.3, generator)
    vigour, feedback = torch.rand(2, count, 1, 1, generator=generator, device=generator.device) ** 2
    policies.biases[-1].uniform_(-1, 1, generator=generator).mul_(vigour)
    policies.weights[-1].mul_(vigour * feedback)
    return policies
