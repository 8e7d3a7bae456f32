"""Copies of a Gymnasium environment, in this process or in another. This imports no torch, so workers start fast."""

from typing import Any

import gymnasium
import numpy as np

from wurl.errors import WurlError
from wurl.skills.envs.gym.flat import make_flat


class Shard:
    """A row is an observation, then the `measures` (info:KEY or body:NAME). Nothing resets by itself."""

    def __init__(self, name: str, kwargs: dict[str, Any], size: int, measures: dict[str, Any]) -> None:
        """Each measure comes with the value that stands in where a reset's info has none."""
        self.name, self.measures, self.envs = name, measures, [make_flat(name, kwargs) for _ in range(size)]

    def reset(self, seeds: dict[int, int | None]) -> list[np.ndarray]:
        return [
            self._row(self.envs[row], *self.envs[row].reset(seed=seed), self.measures) for row, seed in seeds.items()
        ]

    def step(self, actions: np.ndarray) -> list[np.ndarray]:
        """Rows that end with the reward, terminated and truncated."""
        rows = []
        for env, action in zip(self.envs, actions, strict=False):
            observation, *outcome, info = env.step(action)
            rows.append(self._row(env, observation, info, {}, *outcome))
        return rows

    def _row(self, env: gymnasium.Env, seen: Any, info: dict, otherwise: dict, *outcome: Any) -> np.ndarray:
        measured = [measure(env, info, name, otherwise.get(name)) for name in self.measures]
        return np.concatenate([seen, *measured, *outcome], axis=None, dtype=np.float32)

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
