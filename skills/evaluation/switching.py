"""What happens when skills take over from each other at random."""

import warnings
from typing import NamedTuple

import numpy as np

from wurl.errors import WurlError
from wurl.skills.envs.base import BatchEnv
from wurl.skills.envs.rollout import Rollout
from wurl.skills.evaluation.trajectories import Act, as_policy
from wurl.skills.training.collector import collect

CHAINS = 100
CHAIN_STEPS = 1000
HORIZON = 20


class Chained(NamedTuple):
    fall_rate: float  # of first episodes
    starts: np.ndarray  # [skill, the skill before], from 0 to 1; NaN for a pair that never came up


def usual_strides(rollout: Rollout, skills: int, columns: list[int]) -> np.ndarray:
    """Each skill's usual move in HORIZON steps, or zero if it goes less than a fifth as far as the farthest."""
    live = rollout.in_first_episode[..., None]
    moves = ((rollout.next_state[..., columns] - rollout.state[..., columns]) * live).sum(1) / live.sum(1) * HORIZON
    strides = moves.unflatten(0, (skills, -1)).mean(1).numpy()
    lengths = np.linalg.norm(strides, axis=1, keepdims=True)
    return strides * (lengths > 0.2 * lengths.max())


def chain(env: BatchEnv, act: Act, columns: list[int], strides: np.ndarray) -> Chained:
    """A start scores 0 if the body falls, and otherwise the share of the skill's usual stride that it makes."""
    count = len(strides)
    env.time_limit = CHAIN_STEPS
    planned, totals, tries = np.zeros((3, count, count))
    fell, over, upright = np.zeros((3, env.size), bool)
    skills = env.rng.integers(count, size=env.size)
    lengths = np.square(strides).sum(1)
    for _ in range(CHAIN_STEPS // HORIZON):
        before = skills.copy()
        for row in np.flatnonzero(upright):  # at random among the least tried, so that every pair comes up
            skills[row] = (planned[:, before[row]] + env.rng.random(count)).argmin()
            planned[skills[row], before[row]] += 1
        try:
            rollout = collect(env, as_policy(env, act, skills), HORIZON)
        except WurlError as error:  # these episodes are longer and rougher than any in training
            warnings.warn(f"switching skills broke the environment, which counts as falling: {error}", stacklevel=1)
            fell |= ~over
            break
        falls = (rollout.fallen & rollout.in_first_episode).any(1).numpy()
        ended = rollout.done.any(1).numpy()
        moves = (rollout.next_state[:, -1] - rollout.state[:, 0])[:, columns].numpy()
        along = (moves * strides[skills]).sum(1)
        made = np.divide(along, lengths[skills], np.ones(env.size), where=lengths[skills] > 0)
        counted = upright & (falls | ~rollout.done[:, :-1].any(1).numpy())
        np.add.at(totals, (skills, before), counted * ~falls * made.clip(0, 1))
        np.add.at(tries, (skills, before), counted)
        fell |= falls & ~over
        over |= ended
        upright = ~ended & ~rollout.fallen[:, -1].numpy()
        if over.all() and (tries.all() or count**2 > CHAINS):
            break
    return Chained(float(fell.mean()), np.divide(totals, tries, np.full_like(tries, np.nan), where=tries > 0))
