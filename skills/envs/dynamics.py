"""What random actions show of an environment's columns."""

import math
import time
from contextlib import closing
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wurl.skills.config.resolve import Dynamics
from wurl.skills.envs.base import BatchEnv, named_columns
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.columns import feature_columns

TWINS = 4  # pairs of simulations that start alike and act differently
STEPS = 100
SECONDS = 2  # after which a slow environment's trial is cut short
RESETS = 4
RELATED = 0.8  # correlation over the starts
SMOOTH = 0.5  # correlation of a column's successive changes, under actions that have none


def measure_dynamics(name: str, kwargs: dict[str, Any], features: Any) -> Dynamics:
    """`features` are those that the user chose, if any."""
    with closing(make_env(name, kwargs, 2 * TWINS, 0, features=features)) as env:
        starts = torch.cat([_start(env, np.arange(env.size)) for _ in range(RESETS)]).double()
        begun = time.perf_counter()
        jittery, _ = _trial(env, memory=0)
        steady, fell = _trial(env, memory=0.95)
        rate = env.size * (jittery.shape[1] + steady.shape[1]) / (time.perf_counter() - begun)
    states = torch.cat([jittery, steady], 1)
    differs = (states[::2] - states[1::2]).abs() > 1e-6 * (1 + states[::2].abs())
    driven = differs.any((0, 1))
    everything = torch.cat([starts, states.flatten(0, 1)[~states[..., 0].flatten().isnan()]])
    varies = everything.std(0) > 1e-6 * (1 + everything.mean(0).abs())
    related = starts.T.corrcoef().view(len(driven), -1).abs() > RELATED

    usual = "achieved_goal" if named_columns(env, "achieved_goal") else None
    chosen = torch.zeros_like(driven)
    if named := features or usual:
        chosen[feature_columns(env, named)] = True
    # An object that no trial happened to touch is still seen, if it is what the features measure.
    goals = varies & ~driven & ~chosen & ~related[:, chosen].any(1)
    hidden = goals | (related[:, goals].any(1) & ~chosen)
    seen = ~hidden[: env.observation_size]
    if not (seen & driven[: env.observation_size]).any():
        seen[:] = True
    smooth = _smoothness(jittery)[: env.observation_size] > SMOOTH
    flailing = seen & ~smooth & driven[: env.observation_size] & bool((seen & smooth & driven[: len(seen)]).any())
    if not chosen.any():
        chosen[: env.observation_size] = seen & ~flailing
    return Dynamics(
        names=env.column_names,
        features=usual or ("observation" if chosen[: len(seen)].all() else chosen.nonzero()[:, 0].tolist()),
        hidden=(~seen).nonzero()[:, 0].tolist(),
        flailing=flailing.nonzero()[:, 0].tolist(),
        rarely_moves=bool(differs[..., chosen].any(2).sum() < 0.5 * (~states[::2, :, 0].isnan()).sum()),
        is_body=fell or (bool(env.position_columns) and not usual),
        time_limit=env.time_limit,
        steps_per_second=4 ** math.floor(math.log(rate, 4)),
    )


def _start(env: BatchEnv, leaders: np.ndarray) -> Tensor:
    env.reset_like(leaders)
    return env.state


def _trial(env: BatchEnv, memory: float) -> tuple[Tensor, bool]:
    """States [simulations, time, columns], NaN once either twin's episode is over, and whether most of them fell."""
    _start(env, np.arange(env.size) // 2 * 2)
    space = env.action_space
    noise = env.rng.normal(size=(env.size, *space.shape))
    over = fell = env.never
    states: list[Tensor] = []
    deadline = time.perf_counter() + SECONDS
    while (
        len(states) < min(STEPS, env.time_limit)
        and not over.all()
        and (len(states) < 5 or time.perf_counter() < deadline)
    ):
        noise = memory * noise + (1 - memory**2) ** 0.5 * env.rng.normal(size=noise.shape)
        share = (0.5 + noise / 3).clip(0, 1)
        outcome = env.step(torch.from_numpy(space.low + share * (space.high - space.low)).float())
        states.append(env.state.masked_fill(over[:, None], torch.nan))
        fell = fell | (outcome.fallen & ~over)
        ended = outcome.terminated | outcome.truncated
        over = (over | ended).view(-1, 2).any(1).repeat_interleave(2)
        env.reset(ended)
    return torch.stack(states, 1).double(), bool(fell.view(-1, 2).any(1).float().mean() > 0.5)


def _smoothness(states: Tensor) -> Tensor:
    """For each column, the correlation of a step's change with the next."""
    changes = states.diff(dim=1)
    return (changes[:, 1:] * changes[:, :-1]).nanmean((0, 1)) / changes.square().nanmean((0, 1))
