"""A task's own undiscounted return, on fresh episodes of an exported policy or controller."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np
from torch import Tensor

from wurl.skills.config.options import HELD_OUT
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.navigation import GOAL_REWARD, Navigation
from wurl.skills.envs.rollout import Rollout
from wurl.skills.evaluation.starts import SharedStarts
from wurl.skills.evaluation.trajectories import as_policy, fall_rate
from wurl.skills.evaluation.verdicts import constant_actions, task_verdict, unless_it_breaks
from wurl.skills.training.collector import collect_episodes

EPISODES = 50
CANDIDATES = 9  # constant actions, of which the best is the control
TRIAL_EPISODES = 3  # of each

# (observations, controller states) -> (actions, next controller states), as in an exported controller
Control = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
Act = Callable[[np.ndarray], np.ndarray]
Scored = tuple[dict[str, float], Rollout]


def score_policy(act: Act, task_id: str, task_kwargs: dict, seed: int, episodes: int | None = None) -> Scored:
    with closing(make_env(task_id, task_kwargs, episodes or EPISODES, seed + HELD_OUT)) as task:
        rollout = collect_episodes(task, as_policy(task, act)).checked()
    live = rollout.in_first_episode
    returns = episode_returns(rollout)
    scores = {"return": returns.mean(), "return_std": returns.std(), "episode_steps": live.sum(1).double().mean()}
    if isinstance(task, Navigation):
        arrivals = (rollout.reward > task.step_reward + GOAL_REWARD / 2) & live
        scores["goals_reached"] = arrivals.sum(1).double().mean() / task.goals.shape[1]
    if (succeeded := successes(rollout)).isfinite().any():
        scores["success_rate"] = succeeded.nan_to_num(0).mean()
    return {name: score.item() for name, score in scores.items()}, rollout


def judge_policy(rollout: Rollout, task_id: str, task_kwargs: dict, seed: int) -> dict[str, Any]:
    """Metadata for what `score_policy` played: the best constant action's scores on those episodes, and a verdict."""
    constant: dict[str, float] = {}
    constant_returns = None
    with unless_it_breaks():
        best = _best_constant(task_id, task_kwargs, seed)
        actions = np.repeat(best[None], len(rollout.reward), 0)
        constant, played = score_policy(lambda _: actions, task_id, task_kwargs, seed, len(actions))
        constant_returns = episode_returns(played)
    if constant and successes(rollout).isfinite().any():  # a task may only say so when it is solved
        constant.setdefault("success_rate", 0.0)
    verdict = task_verdict(episode_returns(rollout), constant_returns, fall_rate(rollout))
    constant = {name: round(score, 6) for name, score in constant.items()}  # or rewards that cancel would leave 1e-08
    return {"constant_actions": constant, **verdict._asdict()}


def _best_constant(task_id: str, task_kwargs: dict, seed: int) -> np.ndarray:
    with closing(make_env(task_id, task_kwargs, CANDIDATES * TRIAL_EPISODES, seed + HELD_OUT)) as task:
        actions = constant_actions(task.declared_actions, CANDIDATES)
        trials = SharedStarts(task, CANDIDATES).play(lambda _, candidate: actions[candidate])
    return actions[int(episode_returns(trials).view(CANDIDATES, -1).mean(1).argmax())]


def episode_returns(rollout: Rollout) -> Tensor:
    return (rollout.reward.double() * rollout.in_first_episode).sum(1)


def successes(rollout: Rollout) -> Tensor:
    """Of the first episodes: 1, 0, or NaN where the task does not say."""
    return rollout.success.gather(1, rollout.in_first_episode.sum(1, keepdim=True) - 1)[:, 0].double()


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
