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
NEGLIGIBLE = 0.02
MUCH_QUICKER = 0.3
ALIKE = 0.98  # correlation
PLANAR_AXES = ["x", "y", "object x", "object y"]


def as_policy(env: BatchEnv, act: Callable[..., np.ndarray], *arguments: Any) -> Callable[[Tensor], Tensor]:
    """An exported model's `act` as a map from the environment's states to actions."""
    return lambda state: env.as_action(act(state[:, : env.observation_size].numpy(), *arguments))


def fall_rate(rollout: Rollout) -> float:
    """The share of first episodes with a fall."""
    return (rollout.fallen & rollout.in_first_episode).any(1).double().mean().item()


class Trace(NamedTuple):
    """Episodes [..., time, d] in the position and any object's, or else two columns like one; NaN once over."""

    paths: np.ndarray
    axes: list[str]

    @classmethod
    def of(cls, env: BatchEnv, rollout: Rollout, otherwise: list[int]) -> "Trace":
        columns = [*env.position_columns, *env.object_columns]
        if not columns:
            columns = _like_a_position(env, rollout, otherwise)
        later = rollout.next_state[..., columns].where(rollout.in_first_episode[..., None], torch.nan)
        names = PLANAR_AXES if env.position_columns else [env.column_names[column] for column in columns]
        return cls(torch.cat([rollout.state[:, :1, columns], later], 1).numpy(), names[: len(columns)])


def _like_a_position(env: BatchEnv, rollout: Rollout, among: list[int]) -> list[int]:
    """Two columns that are neither alike nor both velocities. A velocity changes sooner than what it moves."""
    live = rollout.in_first_episode
    states = rollout.next_state.double()
    steps = (states - rollout.state)[live].square().mean(0).sqrt()
    ways = (states - rollout.state[:, :1])[live].square().mean(0).sqrt()
    # Noise changes as far in a step as in an episode, and a column that barely moves shows only rounding.
    slowness = (ways / steps).nan_to_num(0) * (ways > NEGLIGIBLE * ways[among].max())
    is_velocity = states.new_tensor([name.startswith("qvel.") for name in env.column_names]).bool()
    width = len(slowness)
    both = torch.cat([states[live], (states - rollout.state)[live]], 1).T.corrcoef().abs().nan_to_num(0)
    is_velocity |= (both[:width, width:].fill_diagonal_(0) > ALIKE).any(1)  # it is how another column changes
    slowness = slowness.where(~is_velocity, 1e-3 * slowness)
    if slowness[among].max() < MUCH_QUICKER * slowness.max():
        among = list(range(width))
    first, *others = sorted(among, key=lambda column: -slowness[column])
    alike = both[first] > ALIKE
    return sorted([first, *[column for column in others if not alike[column]][:1]])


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
