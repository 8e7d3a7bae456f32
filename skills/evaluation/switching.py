"""What happens when skills take over from each other at random."""

import warnings
from typing import NamedTuple

import numpy as np

from wurl.errors import WurlError
from wurl.skills.envs.base import BatchEnv
from wurl.skills.evaluation.trajectories import Act, as_policy
from wurl.skills.training.collector import collect

CHAINS, CHAIN_STEPS, HORIZON = 100, 1000, 20


class Chained(NamedTuple):
    fall_rate: float  # of first episodes
    starts: np.ndarray  # [skill, the skill before], from 0 to 1; NaN for a pair that never came up


def chain(env: BatchEnv, act: Act, columns: list[int], strides: np.ndarray) -> Chained:
    """`strides` [skills, d] are the moves in `columns` that skills make alone in HORIZON steps, or zero if small.

    A start scores 0 if the body falls, and otherwise the share of the stride that it makes.
    """
    count = len(strides)
    env.time_limit = CHAIN_STEPS
    planned, totals, tries = np.zeros((3, count, count))
    skills, lengths = env.rng.integers(count, size=env.size), np.square(strides).sum(1)
    fell, over, upright = np.zeros((3, env.size), bool)
    for _ in range(CHAIN_STEPS // HORIZON):
        before, skills = skills, skills.copy()
        for row in np.flatnonzero(upright):  # at random among the least tried, so that every pair comes up
            skills[row] = (planned[:, before[row]] + env.rng.random(count)).argmin()
            planned[skills[row], before[row]] += 1
        try:
            rollout = collect(env, as_policy(env, act, skills), HORIZON)
        except WurlError as error:  # these episodes are longer and rougher than any in training
            warnings.warn(f"switching skills broke the environment, which counts as falling: {error}", stacklevel=1)
            fell |= ~over
            break
        falls, ended = (rollout.fallen & rollout.in_first_episode).any(1).numpy(), rollout.done.any(1).numpy()
        moves = (rollout.next_state[:, -1] - rollout.state[:, 0])[:, columns].numpy()
        made = np.divide(
            (moves * strides[skills]).sum(1), lengths[skills], np.ones(env.size), where=lengths[skills] > 0
        )
        counted = upright & (falls | ~rollout.done[:, :-1].any(1).numpy())
        np.add.at(totals, (skills, before), counted * ~falls * made.clip(0, 1))
        np.add.at(tries, (skills, before), counted)
        fell, over, upright = fell | (falls & ~over), over | ended, ~ended & ~rollout.fallen[:, -1].numpy()
        if over.all() and (tries.all() or count**2 > CHAINS):
            break
    env.close()
    return Chained(float(fell.mean()), np.divide(totals, tries, np.full_like(tries, np.nan), where=tries > 0))
