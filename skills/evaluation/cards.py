"""A card says what one skill does. docs/library.md defines its entries."""

import math
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from wurl.estimators import exact_wasserstein
from wurl.skills.envs.base import BatchEnv
from wurl.skills.envs.rollout import Rollout
from wurl.skills.envs.wrappers import own_moves
from wurl.skills.evaluation.distances import Visits
from wurl.skills.evaluation.trajectories import fall_rate, last_points, thinned, typical_episode

Card = dict[str, Any]

AT_A_BOUND = 0.95  # of the way from the middle; tanh never goes all of it


def neighbour_cards(visits: Visits, distances: Tensor, twins: Tensor) -> list[Card]:
    """What sets each skill among the others."""
    nearest, neighbour = distances.clone().fill_diagonal_(torch.inf).min(1)
    repeatability = (1 - exact_wasserstein(*visits.halves()) / (nearest + 1e-12)).clamp_min(0)
    return [
        {
            "skill": skill,
            "nearest_skill": int(neighbour[skill]),
            "nearest_wd": float(nearest[skill]),
            "repeatability": rounded(repeatability[skill]),
            "twins": twins[skill].nonzero().flatten().tolist(),
        }
        for skill in range(len(distances))
    ]


def behaviour_card(env: BatchEnv, rollout: Rollout, paths: np.ndarray, bounds: spaces.Box) -> Card:
    """From one skill's episodes, their trace [episodes, time, d], and the actions that it can take."""
    live = rollout.in_first_episode
    card: Card = dict.fromkeys(("heading", "speed", "distance"))
    if env.position_columns:
        moves = (last_points(paths) - paths[:, 0])[:, : len(env.position_columns)]
        distances = np.linalg.norm(moves, axis=1)
        seconds = live.sum(1).numpy() * (env.control_period or 1)
        x, y = [*moves.mean(0).tolist(), 0][:2]
        card["heading"] = math.degrees(math.atan2(y, x))
        card["speed"] = np.mean(distances / seconds)
        card["distance"] = distances.mean()
    if env.orientation and env.control_period:
        forward, sideways, turn = own_moves(env, rollout.state, rollout.next_state)[live].mean(0) / env.control_period
        card |= {"forward": forward, "sideways": sideways, "turn": math.degrees(turn)}
    efforts = (2 * rollout.action - torch.tensor(bounds.high + bounds.low)) / torch.tensor(bounds.high - bounds.low)
    changes = efforts.nan_to_num().diff(dim=1).abs()[live[:, 1:]]
    card["fall_rate"] = fall_rate(rollout)
    card["saturation"] = (efforts[live].abs() >= AT_A_BOUND).float().mean()
    card["smoothness"] = 1 - changes.mean() / 2 if len(changes) else 1
    if env.choices is not None:
        card["saturation"] = None
    return {name: rounded(value) for name, value in card.items()} | {"path": thinned(paths[typical_episode(paths)])}


def rounded(value: Any) -> float | None:
    return None if value is None or math.isnan(value) else float(f"{float(value):.4g}")
