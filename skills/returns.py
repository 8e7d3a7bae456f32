"""A task's own undiscounted return, on fresh episodes of an exported policy or controller."""

from collections.abc import Callable

import numpy as np
import torch

from wurl.skills.collector import Rollout, collect_episodes
from wurl.skills.envs.catalog import make_env
from wurl.skills.options import HELD_OUT

EPISODES = 50

# (observations, controller states) -> (actions, next controller states), as in an exported controller
Control = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
Scored = tuple[dict[str, float], Rollout]


def score_policy(
    act: Callable[[np.ndarray], np.ndarray], task_id: str, task_kwargs: dict, seed: int, episodes: int = EPISODES
) -> Scored:
    task = make_env(task_id, task_kwargs, episodes, seed + HELD_OUT)
    rollout = collect_episodes(task, lambda state: torch.from_numpy(act(state[:, : task.observation_size].numpy())))
    task.close()
    live = rollout.in_first_episode
    returns = (rollout.reward.double() * live).sum(1)
    scores = {"return": returns.mean(), "return_std": returns.std(), "episode_steps": live.sum(1).double().mean()}
    return {name: score.item() for name, score in scores.items()}, rollout


def score_controller(control: Control, task_id: str, task_kwargs: dict, seed: int) -> Scored:
    memory = np.zeros((EPISODES, 2), np.int64)

    def act(observations: np.ndarray) -> np.ndarray:
        nonlocal memory
        actions, memory = control(observations, memory)
        return actions

    return score_policy(act, task_id, task_kwargs, seed)
