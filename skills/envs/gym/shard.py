"""Copies of a Gymnasium environment, in this process or in another. This imports no torch, so workers start fast."""

import math
import random
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import gymnasium
import numpy as np

from wurl.errors import WurlError
from wurl.skills.envs.gym.flat import make_flat
from wurl.skills.envs.gym.seeding import force_seed, restoring_global_state

BONUS = 4  # times the size of the rewards before it
RESTING_COST = 0.1  # of the usual cost of a step; less is a body settling, and no price on time


class Shard:
    """A row is an observation, then the `measures` (info:KEY or body:NAME). Nothing resets by itself."""

    def __init__(
        self, name: str, kwargs: dict[str, Any], measures: dict[str, np.ndarray], resting_reward: float, size: int
    ) -> None:
        """Each measure comes with the value that stands in where a reset's info has none."""
        self.measures = measures
        self.resting_reward = resting_reward
        self.envs = [make_flat(name, kwargs) for _ in range(size)]
        self.rewards: dict[int, list[float]] = {}  # of each row's episode
        self.successes: dict[int, float] = {}
        self.forced: dict[int, random.Random] = {}  # the source of each row's seeds, after `reset_by_force`

    def reset(self, seeds: dict[int, int | None]) -> list[np.ndarray]:
        rows = []
        with restoring_global_state() if self.forced else nullcontext():
            for row, seed in seeds.items():
                observation, info = self._env(row).reset(seed=seed)
                self.rewards[row] = [self.resting_reward]
                self.successes[row] = math.nan
                rows.append(self._row(self.envs[row], observation, info, self.measures))
        return rows

    def reset_by_force(self, seeds: dict[int, int | None]) -> list[np.ndarray]:
        """For an environment that ignores its seed. From now on, rows of one seed draw the same random numbers."""
        self.forced = {row: random.Random(seed) for row, seed in seeds.items()}
        return self.reset(seeds)

    def step(self, actions: np.ndarray) -> list[np.ndarray]:
        """Rows that end with the reward, terminated, truncated, fallen and success."""
        rows = []
        with restoring_global_state() if self.forced else nullcontext():
            for row, action in enumerate(actions):
                observation, reward, terminated, truncated, info = self._env(row).step(action)
                self.rewards[row].append(float(reward))
                fallen = terminated and not is_success(self.rewards[row], info)
                self.successes[row] = success_so_far(self.successes[row], info, terminated and not fallen)
                outcome = reward, terminated, truncated, fallen, self.successes[row]
                rows.append(self._row(self.envs[row], observation, info, {}, outcome))
        return rows

    def _env(self, row: int) -> gymnasium.Env:
        if self.forced:
            force_seed(self.envs[row], self.forced[row])
        return self.envs[row]

    def _row(self, env: gymnasium.Env, observation: Any, info: dict, otherwise: dict, *outcome: Any) -> np.ndarray:
        parts = [observation]
        for name, usual in self.measures.items():
            parts.append(measure(env, info, name, otherwise.get(name)))
            if len(parts[-1]) != len(usual):
                raise WurlError(f"features names {name}, which held {len(usual)} numbers and now {len(parts[-1])}")
        return np.concatenate([*parts, *outcome], dtype=np.float32)

    def close(self) -> None:
        for env in self.envs:
            env.close()


def measure(env: Any, info: dict[str, Any], name: str, otherwise: Any = None) -> np.ndarray:
    source, _, key = name.partition(":")
    if source == "body":
        try:
            return np.array(env.unwrapped.data.body(key).xpos)
        except (AttributeError, KeyError) as error:
            raise WurlError(f"features names {name}, which needs a MuJoCo model with that body: {error}") from error
    if key not in info and otherwise is None:
        raise WurlError(f"features names {name}, but a step's info holds {', '.join(map(str, info)) or 'nothing'}")
    try:
        return np.array(info.get(key, otherwise), np.float64).ravel()
    except (TypeError, ValueError) as error:
        raise WurlError(f"features names {name}, which holds {info[key]!r} rather than numbers") from error


def success_so_far(before: float, info: dict[str, Any], ends_well: bool) -> float:
    """By the usual conventions, `is_success` counts at the last step and `success` at any."""
    if (now := info.get("is_success")) is not None:
        return float(np.all(now))
    if (now := info.get("success")) is not None:
        return float(before == 1 or np.all(now))
    return 1 if ends_well else before


def is_success(rewards: Sequence[float], info: dict[str, Any]) -> bool:
    """Whether an episode that terminated has succeeded. docs/environments.md states the rule.

    `rewards` are that of a step at rest, which shows any pay for staying up, and then the episode's.
    """
    for key in ("is_success", "success"):
        if info.get(key) is not None:
            return bool(np.all(info[key]))
    *earlier, last = rewards
    usual = np.abs(earlier).mean()
    ends_with_bonus = last > BONUS * max(usual, abs(earlier[-1]))
    time_costs = max(earlier) < 0 and earlier[0] < -RESTING_COST * usual
    return bool(ends_with_bonus or (time_costs and last >= min(earlier)))
