"""What random actions show of an environment's columns."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from wurl.skills.config.findings import Dynamics, Task
from wurl.skills.envs.base import BatchEnv, named_columns
from wurl.skills.envs.columns import feature_columns

TWINS = 4  # pairs of simulations that start alike and act differently
STEPS = 100
SECONDS = 2  # after which a slow environment's trial is cut short
RESETS = 4
RELATED = 0.8  # correlation over the starts
SAME = 0.999  # correlation of a column that shows the position
SIMPLE = 8  # columns
SMOOTH = 0.5  # correlation of a column's successive changes, under actions that have none


class Trial(NamedTuple):
    states: Tensor  # [simulations, time, columns], NaN once either twin's episode is over
    fell: Tensor  # whether each one did

    @property
    def lifetime(self) -> int | None:
        """Steps until a fall, if most pairs have one."""
        falls = self.fell.view(-1, 2).any(1).float().mean() > 0.5
        return int((~self.states[..., 0].isnan()).sum(1).median()) if falls else None


def measure_task(env: BatchEnv) -> Task:
    begun = time.perf_counter()
    trial = _trial(env, _noise(env, memory=0.95))
    rate = _rounded_rate(trial.states[..., 0].numel(), begun)
    achieved, desired = (len(named_columns(env, name)) for name in ("achieved_goal", "desired_goal"))
    is_goal = achieved == desired > 0
    return Task(env.time_limit, rate, len(env.action_space.low), is_goal, trial.lifetime)


def _rounded_rate(steps: int, since: float) -> int:
    return 4 ** max(0, math.floor(math.log(steps / (time.perf_counter() - since), 4)))


def measure_dynamics(env: BatchEnv, features: Any, position: Any) -> Dynamics:
    """`features` and `position` are those that the user chose, if any."""
    is_learned = features == "learned"  # finding what goes on for ever is then the embedding's job
    features = None if is_learned else features
    starts = torch.cat([_start(env, np.arange(env.size)) for _ in range(RESETS)]).double()
    begun = time.perf_counter()
    jittery = _trial(env, _noise(env, memory=0)).states
    steady = _trial(env, _noise(env, memory=0.95))
    states = torch.cat([jittery, steady.states], 1)
    rate = _rounded_rate(states[..., 0].numel(), begun)
    differs = (states[::2] - states[1::2]).abs() > 1e-6 * (1 + states[::2].abs())
    driven = differs.any((0, 1))
    everything = torch.cat([starts, states.flatten(0, 1)[~states[..., 0].flatten().isnan()]])
    varies = everything.std(0) > 1e-6 * (1 + everything.mean(0).abs())
    related = starts.T.corrcoef().view(len(driven), -1).abs() > RELATED

    is_goal = bool(named_columns(env, "achieved_goal"))
    usual = position or ("achieved_goal" if is_goal else "position" if env.position_columns else None)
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
    falls = steady.lifetime is not None
    found = Dynamics(
        names=env.column_names,
        features=usual or ("observation" if chosen[: len(seen)].all() else chosen.nonzero()[:, 0].tolist()),
        hidden=(~seen).nonzero()[:, 0].tolist(),
        seen=int(seen.sum()),
        flailing=flailing.nonzero()[:, 0].tolist(),
        rarely_moves=bool(differs[..., chosen].any(2).sum() < 0.5 * (~states[::2, :, 0].isnan()).sum()),
        lifetime=steady.lifetime,
        time_limit=env.time_limit,
        steps_per_second=rate,
    )
    if is_goal:
        return found
    if env.position_columns:
        places = list(env.position_columns)
        # A walker's constant actions go nowhere, so only what is simple, and sees where it is, is put to that test.
        shown = everything.T.corrcoef()[places, : env.observation_size].abs().nan_to_num() > SAME
        is_simple = shown.any(1).all() and found.seen <= SIMPLE and not falls
        if (is_simple and not _unbounded(env, places)) or found.rarely_moves:
            return found
        unseen = {*shown.any(0).nonzero()[:, 0].tolist()} if is_simple else {*places}
        found = found._replace(features="position")
    else:
        unseen = {*(() if falls or is_learned else _unbounded(env, (driven & chosen).nonzero()[:, 0].tolist()))}
        if not 0 < len(unseen) <= 3 or (features and len(unseen) < chosen.sum()):
            return found
        found = found._replace(features=features or sorted(unseen))
    blind = sorted({*found.hidden, *(column for column in unseen if column < env.observation_size)})
    if len(blind) < env.observation_size:
        found = found._replace(hidden=blind, seen=env.observation_size - len(blind))
    return found._replace(travels=True)


def _unbounded(env: BatchEnv, among: list[int]) -> list[int]:
    """The columns that constant actions keep moving one way, to the end of an episode, at a speed that they set."""
    actions = env.rng.choice([0.0, 1.0], (env.size, *env.action_space.shape))
    actions[1::2] = 1 - actions[::2]
    states = _trial(env, lambda: actions, steps=4 * STEPS).states
    if states.shape[1] < 16 or states.isnan().any():
        return []
    moves = states[:, :: states.shape[1] // 8].diff(dim=1)
    ways = moves.sum(1).abs()
    last = moves[:, -1] * moves.sum(1).sign()
    goes_on = (last > 0.9 * moves.abs().amax(1)) & (last < 1.2 * moves[:, -2].abs())
    counts = ways > 0.3 * ways.amax(0)
    both_ways = (moves.sum(1) * counts).aminmax(dim=0)
    found = (goes_on | ~counts).all(0) & (both_ways.min < 0) & (both_ways.max > 0)
    return [column for column in among if found[column]]


def _start(env: BatchEnv, leaders: np.ndarray) -> Tensor:
    env.reset_like(leaders)
    return env.state


def _noise(env: BatchEnv, memory: float) -> Callable[[], np.ndarray]:
    noise = env.rng.normal(size=(env.size, *env.action_space.shape))

    def shares() -> np.ndarray:
        noise[:] = memory * noise + (1 - memory**2) ** 0.5 * env.rng.normal(size=noise.shape)
        return (0.5 + noise / 3).clip(0, 1)

    return shares


def _trial(env: BatchEnv, shares: Callable[[], np.ndarray], steps: int = STEPS) -> Trial:
    """Each step's actions are `shares` of their range."""
    _start(env, np.arange(env.size) // 2 * 2)
    space = env.action_space
    over = fell = env.never
    states: list[Tensor] = []
    deadline = time.perf_counter() + SECONDS
    while (
        len(states) < min(steps, env.time_limit)
        and not over.all()
        and (len(states) < 5 or time.perf_counter() < deadline)
    ):
        outcome = env.step(torch.from_numpy(space.low + shares() * (space.high - space.low)).float())
        states.append(env.state.masked_fill(over[:, None], torch.nan))
        fell = fell | (outcome.fallen & ~over)
        ended = outcome.terminated | outcome.truncated
        over = (over | ended).view(-1, 2).any(1).repeat_interleave(2)
        env.reset(ended)
    return Trial(torch.stack(states, 1).double(), fell)


def _smoothness(states: Tensor) -> Tensor:
    """For each column, the correlation of a step's change with the next."""
    changes = states.diff(dim=1)
    return (changes[:, 1:] * changes[:, :-1]).nanmean((0, 1)) / changes.square().nanmean((0, 1))
