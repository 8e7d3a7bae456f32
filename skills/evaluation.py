"""How far apart, how recognisable and how safe to switch a library's skills are, on fresh noiseless episodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wurl.estimators import exact_wasserstein
from wurl.skills.collector import Rollout, collect
from wurl.skills.envs.base import BatchEnv
from wurl.skills.envs.catalog import PARTICLES, make_env
from wurl.skills.networks import Adam, Normaliser, StackedMLP
from wurl.skills.options import HELD_OUT
from wurl.skills.rewards.apwd import resample
from wurl.skills.views import feature_columns

Act = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (observations, skill numbers) -> actions

EPISODES = 10  # of each skill, at least
CHEAP_EPISODES = 600  # in all, where they cost next to nothing: one stray episode in three held out sways the DSR
COVERAGE_EPISODES = 48
WD_STATES = 500
CHAINS, CHAIN_STEPS, CHAIN_HORIZON = 100, 1000, 20


@dataclass(frozen=True)
class Evaluation:
    scores: dict[str, float]
    distances: np.ndarray  # exact W1 [skills, skills]
    paths: np.ndarray  # positions, or else features [skills, episodes, time, d]; NaN once an episode is over
    axis_names: list[str]
    observations: np.ndarray  # some that the skills met

    @property
    def cards(self) -> list[dict[str, Any]]:
        gaps = self.distances + np.diag(np.full(len(self.distances), np.inf))
        return [
            {"skill": skill, "nearest_skill": int(row.argmin()), "nearest_wd": float(row.min())}
            for skill, row in enumerate(gaps)
        ]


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
    env = make_env(env_id, env_kwargs, skills * episodes, seed, at_most=episode_steps)
    columns, owners = feature_columns(env, features), np.arange(skills).repeat(episodes)

    rollout = play(env, act, owners)
    states, live = _by_episode(rollout, skills)
    by_time = zip(states.transpose(1, 2), live.mT, strict=True)  # so that thinning treats every step alike
    distances = pairwise_distances([own[alive][:, columns] for own, alive in by_time])
    nearest = distances.clone().fill_diagonal_(torch.inf).amin(1)
    chains = make_env(env_id, env_kwargs, CHAINS, seed + 1)
    chains.time_limit = CHAIN_STEPS
    scores = {
        "nearest_wd": nearest.mean().item(),
        "closest_pair_wd": nearest.min().item(),
        "all_pairs_wd": distances.sum().item() / (skills * (skills - 1)),
        "dsr": _dsr(env, act, owners, rollout, columns, seed),
        "fall_rate": _fell(rollout).float().mean().item(),
        "chaining_fall_rate": _chaining_fall_rate(chains, act, skills),
    }
    if env.position_columns:
        visited = states[:, :counted][live[:, :counted]][:, env.position_columns]
        scores["coverage"] = len(visited.floor().unique(dim=0))
    paths, axis_names = trace(env, rollout, columns)
    env.close()
    observations = resample(states[live], 1024)[:, : env.observation_size]
    return Evaluation(
        scores, distances.numpy(), paths.reshape(skills, episodes, *paths.shape[1:]), axis_names, observations.numpy()
    )


def play(env: BatchEnv, act: Act, skills: np.ndarray, steps: int | None = None) -> Rollout:
    """Run skill `skills[i]` in simulation i, from where it is."""

    def policy(state: Tensor) -> Tensor:
        return torch.from_numpy(act(state[:, : env.observation_size].numpy(), skills))

    return collect(env, policy, steps or env.time_limit)


def trace(env: BatchEnv, rollout: Rollout, otherwise: list[int]) -> tuple[np.ndarray, list[str]]:
    """What to draw of each episode, and the axes' names: the position, or else two of the columns `otherwise`."""
    columns = list(env.position_columns) or otherwise[:2]
    paths = rollout.next_state[..., columns].where(rollout.in_first_episode[..., None], torch.nan)
    return paths.numpy(), ["x", "y"] if env.position_columns else [f"observation[{column}]" for column in columns]


def pairwise_distances(states: list[Tensor]) -> Tensor:
    """Exact W1 between each two skills' pooled states [n, d], thinned evenly to WD_STATES."""
    samples = torch.stack([resample(own, WD_STATES) for own in states])
    first, second = torch.triu_indices(len(states), len(states), 1)
    distances = torch.zeros(len(states), len(states))
    for a, b in zip(first.split(256), second.split(256), strict=True):
        distances[a, b] = distances[b, a] = exact_wasserstein(samples[a], samples[b])
    return distances


def _fell(rollout: Rollout) -> Tensor:
    return (rollout.fallen & rollout.in_first_episode).any(1)


def _by_episode(rollout: Rollout, skills: int) -> tuple[Tensor, Tensor]:
    """States [skills, episodes, time, columns], and which of them belong to the episode."""
    return rollout.next_state.unflatten(0, (skills, -1)), rollout.in_first_episode.unflatten(0, (skills, -1))


def _dsr(env: BatchEnv, act: Act, owners: np.ndarray, rollout: Rollout, columns: list[int], seed: int) -> float:
    """A classifier's accuracy on episodes that it did not train on, averaged over the skills."""
    generator, skills = torch.Generator().manual_seed(seed), int(owners[-1]) + 1
    if (rollout.state[:, 0] == rollout.state[0, 0]).all():
        # With one start state the held-out episodes would be the training ones, so a random step goes first.
        env.reset()
        space = env.action_space
        outcome = env.step(torch.from_numpy(env.rng.uniform(space.low, space.high, (env.size, *space.shape))).float())
        env.reset(outcome.terminated | outcome.truncated)
        rollout = play(env, act, owners)
    states, live = _by_episode(rollout, skills)
    held_out = torch.arange(live.shape[1]) % 3 == 2
    train, test = (
        [own[part][alive[part]][:, columns] for own, alive in zip(states, live, strict=True)]
        for part in (~held_out, held_out)
    )
    classify = _fit_classifier(torch.stack([resample(own, 4096) for own in train]), generator)
    return float(np.mean([(classify(own) == skill).float().mean() for skill, own in enumerate(test)]))


def _fit_classifier(samples: Tensor, generator: torch.Generator, steps: int = 500) -> Callable[[Tensor], Tensor]:
    skills, size, width = samples.shape
    normalise = Normaliser(width, samples.device)
    normalise.update(samples)
    network = StackedMLP([width, 64, 64, skills], 1, 1, 0.1, generator)
    optimiser, inputs, each = Adam(network.parameters()), normalise(samples), max(8, 512 // skills)
    labels = torch.arange(skills).repeat_interleave(each)
    for step in range(steps):
        logits = network(inputs[:, torch.randint(size, (each,), generator=generator)]).flatten(0, 1)
        optimiser.minimise(torch.nn.functional.cross_entropy(logits, labels), 1e-2 * (1 - step / steps))
    return lambda points: network(normalise(points)[None])[0].argmax(1)


def _chaining_fall_rate(env: BatchEnv, act: Act, skills: int) -> float:
    """The share of episodes with a fall while a random skill takes over every CHAIN_HORIZON steps."""
    fell, over = env.never, env.never
    for _ in range(CHAIN_STEPS // CHAIN_HORIZON):
        rollout = play(env, act, env.rng.integers(skills, size=env.size), CHAIN_HORIZON)
        fell = fell | (~over & _fell(rollout))
        if (over := over | rollout.done.any(1)).all():
            break
    env.close()
    return fell.float().mean().item()
