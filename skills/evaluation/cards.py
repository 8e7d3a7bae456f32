"""A card says what one skill does. docs/library.md defines its entries."""

import math
from typing import Any

import numpy as np
import torch

from wurl.skills.envs.base import BatchEnv
from wurl.skills.envs.rollout import Rollout
from wurl.skills.envs.wrappers import own_moves
from wurl.skills.evaluation.trajectories import last_points, thinned, typical_episode

Card = dict[str, Any]

AT_A_BOUND = 0.99


def behaviour_card(env: BatchEnv, rollout: Rollout, paths: np.ndarray) -> Card:
    """From one skill's episodes and their trace [episodes, time, d]."""
    live, space = rollout.in_first_episode, env.action_space
    efforts = (2 * rollout.action - torch.tensor(space.high + space.low)) / torch.tensor(space.high - space.low)
    changes = efforts.nan_to_num().diff(dim=1).abs()[live[:, 1:]]
    card: Card = dict.fromkeys(("heading", "speed", "distance"))
    if env.position_columns:
        moves = (last_points(paths) - paths[:, 0])[:, : len(env.position_columns)]
        distances, seconds = np.linalg.norm(moves, axis=1), live.sum(1).numpy() * (env.control_period or 1)
        x, y = [*moves.mean(0).tolist(), 0][:2]
        card = {"heading": math.degrees(math.atan2(y, x)), "speed": np.mean(distances / seconds)}
        card |= {"distance": distances.mean()}
    if env.orientation and env.control_period:
        forward, sideways, turn = own_moves(env, rollout.state, rollout.next_state)[live].mean(0) / env.control_period
        card |= {"forward": forward, "sideways": sideways, "turn": math.degrees(turn)}
    card |= {
        "fall_rate": (rollout.fallen & live).any(1).float().mean(),
        "saturation": (efforts[live].abs() >= AT_A_BOUND).float().mean(),
        "smoothness": 1 - changes.mean() / 2 if len(changes) else 1,
    }
    return {name: rounded(value) for name, value in card.items()} | {"path": thinned(paths[typical_episode(paths)])}


def rounded(value: Any) -> float | None:
    return None if value is None or math.isnan(value) else float(f"{float(value):.4g}")
