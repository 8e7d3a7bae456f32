"""A task's own undiscounted return, on fresh episodes of an exported policy or controller."""

from collections.abc import Callable

import numpy as np

from wurl.skills.config.options import HELD_OUT
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.navigation import GOAL_REWARD, Navigation
from wurl.skills.envs.rollout import Rollout
from wurl.skills.evaluation.trajectories import as_policy
from wurl.skills.training.collector import collect_episodes

EPISODES = 50

# (observations, controller states) -> (actions, next controller states), as in an exported controller
Control = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
Act = Callable[[np.ndarray], np.ndarray]
Scored = tuple[dict[str, float], Rollout]


def score_policy(act: Act, task_id: str, task_kwargs: dict, seed: int, episodes: int | None = None) -> Scored:
    task = make_env(task_id, task_kwargs, episodes or EPISODES, seed + HELD_OUT)
    rollout = collect_episodes(task, as_policy(task, act))
    task.close()
    live = rollout.in_first_episode
    returns = (rollout.reward.double() * live).sum(1)
    scores = {"return": returns.mean(), "return_std": returns.std(), "episode_steps": live.sum(1).double().mean()}
    if isinstance(task, Navigation):
        arrivals = (rollout.reward > task.step_reward + GOAL_REWARD / 2) & live
        scores["goals_reached"] = arrivals.sum(1).double().mean() / task.goals.shape[1]
    return {name: score.item() for name, score in scores.items()}, rollout


def remembering(control: Control, episodes: int, chosen: list[np.ndarray] | None = None) -> Act:
    """A controller that keeps its own state, and adds each step's skills to `chosen`."""
    memory = np.zeros((episodes, 2), np.int64)

    def act(observations: np.ndarray) -> np.ndarray:
        nonlocal memory
        actions, memory = control(observations, memory)
        if chosen is not None:
            chosen.append(memory[:, 0])
        return actions

    return act
