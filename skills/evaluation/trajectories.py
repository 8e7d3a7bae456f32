"""Running exported skills, and what to draw of the result."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from wurl.skills.envs.base import BatchEnv
from wurl.skills.envs.rollout import Rollout

Act = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (observations, skill numbers) -> actions

PATH_POINTS = 50
PLANAR_AXES = ["x", "y", "object x", "object y"]


def as_policy(env: BatchEnv, act: Callable[..., np.ndarray], *arguments: Any) -> Callable[[Tensor], Tensor]:
    """An exported model's `act` as a map from the environment's states to actions."""
    return lambda state: env.as_action(act(state[:, : env.observation_size].numpy(), *arguments))


def fall_rate(rollout: Rollout) -> float:
    """The share of first episodes with a fall."""
    return (rollout.fallen & rollout.in_first_episode).any(1).double().mean().item()


class Trace(NamedTuple):
    """Episodes [..., time, d] in the position and any object's, or else the two widest columns; NaN once over."""

    paths: np.ndarray
    axes: list[str]

    @classmethod
    def of(cls, env: BatchEnv, rollout: Rollout, otherwise: list[int]) -> "Trace":
        columns = [*env.position_columns, *env.object_columns]
        if not columns:
            widest = rollout.next_state[..., otherwise].flatten(0, 1).std(0).argsort(descending=True, stable=True)
            columns = [otherwise[at] for at in sorted(widest[:2].tolist())]
        later = rollout.next_state[..., columns].where(rollout.in_first_episode[..., None], torch.nan)
        names = PLANAR_AXES if env.position_columns else [env.column_names[column] for column in columns]
        return cls(torch.cat([rollout.state[:, :1, columns], later], 1).numpy(), names[: len(columns)])


def last_points(paths: np.ndarray) -> np.ndarray:
    """Where each of the episodes [n, time, d] ended."""
    return paths[np.arange(len(paths)), np.isfinite(paths[..., 0]).sum(1) - 1]


def typical_episode(paths: np.ndarray) -> int:
    """The one that ends nearest to where the others do."""
    ends = last_points(paths)
    return int(np.linalg.norm(ends - np.median(ends, 0), axis=1).argmin())


def thinned(path: np.ndarray, points: int = PATH_POINTS) -> list[list[float]]:
    """At most so many rows of one episode [time, d], evenly spaced in time, and short enough for metadata."""
    steps = int(np.isfinite(path[:, 0]).sum())
    rows = np.linspace(0, steps - 1, min(points, steps)).round().astype(int)
    return [[float(f"{value:.6g}") for value in row] for row in path[rows]]
