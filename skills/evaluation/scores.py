"""How far apart, how recognisable and how safe to switch a library's skills are, on fresh noiseless episodes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from wurl.estimators import exact_wasserstein
from wurl.estimators.coupling import random_directions
from wurl.skills.config.options import HELD_OUT
from wurl.skills.envs.base import BatchEnv, named_columns
from wurl.skills.envs.catalog import PARTICLES, make_env
from wurl.skills.envs.columns import feature_columns
from wurl.skills.envs.rollout import Rollout
from wurl.skills.evaluation.cards import Card, behaviour_card, rounded
from wurl.skills.evaluation.dsr import success_rate
from wurl.skills.evaluation.switching import CHAINS, HORIZON, chain
from wurl.skills.evaluation.trajectories import Act, Trace, as_policy
from wurl.skills.models.networks import Normaliser
from wurl.skills.rewards.sketches import DIRECTIONS, SKETCH, resample, twins
from wurl.skills.training.collector import collect_episodes

EPISODES = 10  # of each skill, at least
CHEAP_EPISODES = 600  # in all, where they cost next to nothing: one stray episode in three held out sways the DSR
COVERAGE_EPISODES = 48
WD_STATES, FULL_PAIRS, NEAR = 500, 300, 3


class Evaluation(NamedTuple):
    scores: dict[str, float]
    cards: list[Card]
    distances: Tensor  # exact W1 [skills, skills]
    trace: Trace  # [skills, episodes, time, d]
    observations: np.ndarray  # some that the skills met

    @property
    def metadata(self) -> dict[str, Any]:
        distances = [list(map(rounded, row)) for row in self.distances.tolist()]
        return {"scores": self.scores, "skills": self.cards, "distances": distances, "axes": self.trace.axes}


def evaluate(
    act: Act,
    skills: int,
    env_id: str,
    env_kwargs: dict[str, Any],
    features: str | Sequence[int],
    episode_steps: int,
    seed: int,
    episodes: int | None = None,
) -> Evaluation:
    seed += HELD_OUT
    counted = max(1, round(COVERAGE_EPISODES / skills))
    episodes = max(counted, episodes or max(EPISODES, CHEAP_EPISODES // skills if env_id in PARTICLES else 0))
    env = make_env(env_id, env_kwargs, skills * episodes, seed, at_most=episode_steps, features=features)
    columns, policy = feature_columns(env, features), as_policy(env, act, np.arange(skills).repeat(episodes))

    rollout = collect_episodes(env, policy)
    states, live = _by_episode(rollout, skills)
    trace = Trace.of(env, rollout, columns)
    trace = trace._replace(paths=trace.paths.reshape(skills, episodes, *trace.paths.shape[1:]))
    own_rollouts = zip(*(field.split(episodes) for field in rollout), strict=True)
    cards = [behaviour_card(env, Rollout(*own), paths) for own, paths in zip(own_rollouts, trace.paths, strict=True)]
    # Skills in the body's frame keep no course in the world's, so their strides are their own motion.
    travel = named_columns(env, "motion") if features == "motion" else list(env.position_columns)
    chains = make_env(env_id, env_kwargs, CHAINS, seed + 1, features=features)
    chained = chain(chains, act, travel, _strides(rollout, skills, travel))
    distances = _distances(_pooled(states[..., columns], live, WD_STATES))
    nearest, neighbour = distances.clone().fill_diagonal_(torch.inf).min(1)
    halves = [_pooled(states[:, first::2][..., columns], live[:, first::2], SKETCH) for first in (0, 1)]
    repeatability = (1 - exact_wasserstein(*halves) / (nearest + 1e-12)).clamp_min(0)
    for skill, (card, alike) in enumerate(zip(cards, _twins(halves), strict=True)):
        near: Card = {"nearest_skill": int(neighbour[skill]), "nearest_wd": float(nearest[skill])}
        near |= {"repeatability": rounded(repeatability[skill]), "twins": alike.nonzero().flatten().tolist()}
        after = [None if np.isnan(start) else round(start, 2) for start in chained.starts[skill].tolist()]
        cards[skill] = {"skill": skill} | near | card | {"after": after}

    recognised = _with_varied_starts(env, policy, rollout)
    seen, alive = _by_episode(recognised, skills)
    scores = {
        "nearest_wd": nearest.mean().item(),
        "closest_pair_wd": nearest.min().item(),
        "all_pairs_wd": distances.sum().item() / (skills * (skills - 1)),
        "dsr": success_rate(seen[..., columns], alive, seed),
        "fall_rate": float(np.mean([card["fall_rate"] for card in cards])),
        "chaining_fall_rate": chained.fall_rate,
    }
    if env.position_columns:
        visited = states[:, :counted][live[:, :counted]][:, env.position_columns]
        scores["coverage"] = len(visited.floor().unique(dim=0))
    env.close()
    return Evaluation(scores, cards, distances, trace, resample(states[live], 1024)[:, : env.observation_size].numpy())


def _by_episode(rollout: Rollout, skills: int) -> tuple[Tensor, Tensor]:
    """States [skills, episodes, time, columns], and which of them belong to the episode."""
    return rollout.next_state.unflatten(0, (skills, -1)), rollout.in_first_episode.unflatten(0, (skills, -1))


def _pooled(features: Tensor, live: Tensor, count: int) -> Tensor:
    """Each skill's states [skills, count, d], ordered by time before thinning so that every step counts alike."""
    return torch.stack(
        [resample(own.transpose(0, 1)[alive.T], count) for own, alive in zip(features, live, strict=True)]
    )


def _distances(samples: Tensor) -> Tensor:
    """Exact W1 between each two samples. In a large library, only near skills need every state for that."""
    count = len(samples)
    distances, wanted = torch.zeros(count, count), torch.ones(count, count, dtype=torch.bool)

    def measure(points: Tensor) -> None:
        for pairs in (wanted | wanted.T).triu(1).nonzero().split(256):
            a, b = pairs.T
            distances[a, b] = distances[b, a] = exact_wasserstein(points[a], points[b])

    if count * (count - 1) / 2 > FULL_PAIRS:
        measure(resample(samples, SKETCH))
        wanted = torch.zeros_like(wanted).scatter(1, distances.topk(NEAR + 1, largest=False).indices, True)
    measure(samples)
    return distances


def _twins(halves: list[Tensor]) -> Tensor:
    """Pairs that are alike in raw units and in standardised ones, so that no wide column hides a narrow one."""
    directions = random_directions(DIRECTIONS, halves[0], torch.Generator().manual_seed(0))
    standardise, nobody = Normaliser(halves[0].shape[-1], halves[0].device), halves[0][:0]
    standardise.update(torch.cat(halves))
    alike = twins(halves, nobody, directions) & twins([standardise(half) for half in halves], nobody, directions)
    return alike | alike.T


def _strides(rollout: Rollout, skills: int, columns: list[int]) -> np.ndarray:
    """Each skill's usual move in HORIZON steps, or zero if it goes less than a fifth as far as the farthest."""
    live = rollout.in_first_episode[..., None]
    moves = ((rollout.next_state[..., columns] - rollout.state[..., columns]) * live).sum(1) / live.sum(1) * HORIZON
    strides = moves.unflatten(0, (skills, -1)).mean(1).numpy()
    lengths = np.linalg.norm(strides, axis=1, keepdims=True)
    return strides * (lengths > 0.2 * lengths.max())


def _with_varied_starts(env: BatchEnv, policy: Any, rollout: Rollout) -> Rollout:
    """With one start state the classifier's held-out episodes would be its training ones, so a random step leads."""
    if not (rollout.state[:, 0] == rollout.state[0, 0]).all():
        return rollout
    env.reset()
    space = env.action_space
    outcome = env.step(torch.from_numpy(env.rng.uniform(space.low, space.high, (env.size, *space.shape))).float())
    env.reset(outcome.terminated | outcome.truncated)
    return collect_episodes(env, policy)
