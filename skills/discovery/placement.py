"""Growing a library from a steerable network: commands are tried, and APWD keeps those that are farthest apart."""

import math

import numpy as np
import torch
from torch import Tensor

from wurl.estimators.coupling import project, random_directions
from wurl.skills.config.options import Pretraining
from wurl.skills.config.resolve import TRIALS
from wurl.skills.discovery.provenance import Provenance
from wurl.skills.discovery.stage import SAMPLES
from wurl.skills.discovery.steering import Steering
from wurl.skills.models.frozen import Frozen
from wurl.skills.models.state import Stateful
from wurl.skills.models.steerable import Steerable
from wurl.skills.rewards.sketches import HARDLY, pair_distances, resample
from wurl.skills.rewards.spaces import Space
from wurl.skills.training.collector import Collector, collect
from wurl.skills.training.loop import Log

METHOD = "places_chosen_by_apwd"
CANDIDATES = 64  # and at least two for each skill
MOST_TRIAL_SHARE = 0.3  # of the budget
MOST_EPISODES = 16  # of each candidate
DIRECTIONS = 24
POINTS = 192  # of each candidate, for its distances


class Placement(Stateful):
    """Rows of `samples` and `distances` are a parent's skills, then the candidates."""

    saved = ("steering", "steerable", "samples", "distances", "chosen")

    def __init__(
        self,
        config: Pretraining,
        collector: Collector,
        generator: torch.Generator,
        parent: Frozen,
        kept: Steerable | None,
    ) -> None:
        """With the network `kept` from the `parent`, nothing is trained."""
        self.config = config
        self.collector = collector
        self.generator = generator
        self.parent = parent
        trial_steps = TRIALS * collector.env.time_limit
        share = 1 if kept else min(MOST_TRIAL_SHARE, trial_steps / (config.steps or trial_steps / 0.2))
        self.affordable = share * (config.steps or math.inf) / collector.env.time_limit  # episodes
        self.steering = Steering(config, collector, 1 - share, generator)
        self.steerable = kept.to(collector.device) if kept else Steerable(Frozen.none(), torch.empty(0))
        self.samples = self.distances = torch.empty(0)
        self.chosen = list(range(len(parent)))

    @property
    def commands(self) -> Tensor:
        """Of the skills that it has added."""
        return self.steerable.places[[row - len(self.parent) for row in self.chosen[len(self.parent) :]]]

    def add(self, count: int, space: Space, provenance: Provenance, log: Log) -> tuple[Frozen, Tensor, Tensor]:
        """So many more skills, their samples, and which of them are twins of another."""
        if not len(self.steerable.policy):
            self.steerable = self.steering.run(log)
        if not len(self.distances):
            self._try_candidates(space)
        provenance.name(METHOD, "place_reaching")
        new = choose(self.distances, self.chosen, count)
        self.chosen += new
        among = self.distances[self.chosen][:, self.chosen].fill_diagonal_(torch.inf)
        if len(self.chosen) > 1:
            log({"nearest": among.amin(1).mean()})
        twins = (among <= HARDLY * self.distances.max()).tril().any(1)
        return self.steerable.skills(self.commands[-count:]), self.samples[new], twins[-count:]

    def _try_candidates(self, space: Space) -> None:
        collector = self.collector
        env = collector.env
        wanted = max(2 * self.config.planned_skills, min(CANDIDATES, self.affordable / 2))
        rows = math.ceil(wanted / env.size) * env.size
        candidates = self.parent.followed_by(self.steerable.skills(self.steerable.places))[:rows]
        batches = torch.arange(rows).view(-1, env.size) % len(candidates)
        episodes: list[list[tuple[Tensor, Tensor]]] = []
        for _ in range(MOST_EPISODES):
            seed = env.rng.bit_generator.state
            episodes.append([])
            for batch in batches:  # every candidate plays from the same start
                env.rng.bit_generator.state = seed
                episodes[-1] += self._play(candidates[batch.to(collector.device)])
            if len(episodes) > 1 and collector.budget.progress == 1:
                break
        played = list(zip(*episodes, strict=True))[: len(candidates)]
        self.samples = torch.stack([resample(torch.cat([path for path, _ in own]), SAMPLES) for own in played])
        upright = torch.stack([torch.stack([stayed for _, stayed in own]).float().mean() for own in played])
        upright[: len(self.parent)] = 1
        space.fit(self.samples, self.samples, self.samples[:0])
        points = space(self.samples)
        directions = random_directions(DIRECTIONS, points, self.generator)
        distances = bracketed(resample(points, POINTS), directions)
        # Falling reaches extreme states, so a candidate counts only as far as it stays up.
        self.distances = distances * (0.1 + 0.9 * torch.minimum(upright, upright[:, None]))

    def _play(self, policies: Frozen) -> list[tuple[Tensor, Tensor]]:
        """One episode of each: its features [steps, d], and whether it stayed up."""
        collector = self.collector
        env = collector.env
        env.reset_like(np.zeros(env.size, int))
        collector.budget.steps += env.time_limit * env.size
        rollout = collect(env, lambda state: policies(state[:, None])[:, 0], env.time_limit, device=collector.device)
        live = rollout.in_first_episode
        paths = collector.features(rollout.next_state)[live].split(live.sum(1).tolist())
        return list(zip(paths, ~(rollout.fallen & live).any(1), strict=True))


def bracketed(points: Tensor, directions: Tensor) -> Tensor:
    """Distances [n, n] of samples [n, m, d]: halfway between the tightest projected and sliced bounds on W1."""
    above = pair_distances(points, points, directions, POINTS).amin(2)
    lines = project(points - points.mean((0, 1)), directions).sort().values.transpose(0, 1)
    return (above + torch.cdist(lines, lines, p=1).amax(0) / points.shape[1]) / 2


def choose(distances: Tensor, taken: list[int], count: int) -> list[int]:
    """`count` rows of distances [n, n] to join those `taken`: each the farthest so far, then refined in turn."""
    apart = distances.cpu().clone().fill_diagonal_(0)
    chosen = list(taken)
    for _ in range(count):
        gaps = apart[:, chosen].amin(1) if chosen else apart.mean(1)
        gaps[chosen] = -1
        chosen.append(int(gaps.argmax()))
    improved = count > 1
    while improved:
        improved = False
        for slot in range(len(taken), len(chosen)):
            others = chosen[:slot] + chosen[slot + 1 :]
            spreads = _spreads(apart, others)
            spreads[others] = -1
            if spreads.max() > spreads[chosen[slot]] + 1e-4 * apart.max():
                chosen[slot] = int(spreads.argmax())
                improved = True
    return chosen[len(taken) :]


def _spreads(apart: Tensor, others: list[int]) -> Tensor:
    """For each row joined to the others: the mean distance to the nearest, plus half that of the closest pair."""
    among = apart[others][:, others].fill_diagonal_(torch.inf).amin(1)
    nearest = torch.cat([torch.minimum(apart[:, others], among), apart[:, others].amin(1, keepdim=True)], 1)
    return nearest.mean(1) + nearest.amin(1) / 2
