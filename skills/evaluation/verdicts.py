"""Constant actions, the control that learns nothing, and verdicts against them. docs/scores.md has the thresholds."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from gymnasium import spaces
from torch import Tensor

LEVELS = 2, 3, 5, 9, 17, 1025  # values of each action, in ever finer grids
DRAWS = 1024  # from each grid
MANY = 0.2  # of the episodes
STILL = 0.02  # of how far constant actions move the features
BETTER = 1.02  # times the nearest distance of constant actions
ERRORS = 2  # standard errors by which a return must beat that of a constant action

FALLS = "falls in many episodes"
NO_BETTER = "no better than constant actions"
BROKE = "constant actions broke the environment"


def constant_actions(bounds: spaces.Box | spaces.Discrete, count: int) -> np.ndarray:
    """Each choice in turn; or two opposite corners, the middle, then always the one farthest from those so far."""
    if isinstance(bounds, spaces.Discrete):
        return bounds.start + np.arange(count) % bounds.n
    rng = np.random.default_rng(0)
    width = len(bounds.low)
    candidates = np.concatenate([rng.integers(levels, size=(DRAWS, width)) / (levels - 1) for levels in LEVELS])
    chosen = [np.ones(width), np.zeros(width), np.full(width, 0.5)]
    gaps = np.linalg.norm(candidates[:, None] - chosen, axis=2).min(1)
    while len(chosen) < count:
        chosen.append(candidates[gaps.argmax()])
        gaps = np.minimum(gaps, np.linalg.norm(candidates - chosen[-1], axis=1))
    actions = bounds.low + np.array(chosen[:count]) * (bounds.high - bounds.low)
    return actions.astype(np.float32).clip(bounds.low, bounds.high)


@contextmanager
def unless_it_breaks() -> Iterator[None]:
    """An action held at a bound may break an environment as training never did, which must not cost the result."""
    try:
        yield
    except Exception as error:
        warnings.warn(f"constant actions broke the environment, so they have no scores: {error}", stacklevel=1)


class Verdict(NamedTuple):
    verdict: str
    verdict_reason: str


def library_verdict(
    scores: dict[str, float], constant: dict[str, float], reach: float, constant_reach: float, twins: Tensor
) -> Verdict:
    """A reach is the mean distance from the start, of the skill that goes farthest."""
    if scores["fall_rate"] > MANY:
        return Verdict(FALLS, f"{scores['fall_rate']:.0%} of its episodes end in a fall")
    if reach <= STILL * constant_reach:
        reason = f"its skills move them by at most {reach:.3g}, and constant actions by {constant_reach:.3g}"
        return Verdict("never moves its features", reason)
    if twins.any():
        return Verdict("twins", f"{twins.any(1).sum()} of its {len(twins)} skills behave as another one does")
    control = f"constant actions are {constant['nearest_wd']:.3g} apart" if constant else BROKE
    comparison = f"its skills are {scores['nearest_wd']:.3g} from their nearest, where {control}"
    if constant and constant["fall_rate"] > MANY:
        comparison += f" and fall in {constant['fall_rate']:.0%} of episodes"
    elif constant and scores["nearest_wd"] <= BETTER * constant["nearest_wd"]:
        return Verdict(NO_BETTER, comparison)
    if scores["chaining_fall_rate"] > MANY:
        reason = f"{scores['chaining_fall_rate']:.0%} of episodes end in a fall when its skills switch at random"
        return Verdict("falls when switched", reason)
    return Verdict("good", comparison)


def task_verdict(returns: Tensor, constant_returns: Tensor | None, fall_rate: float) -> Verdict:
    """From the returns of the same episodes."""
    control = BROKE
    if constant_returns is not None:
        control = f"the best constant action gets {round(constant_returns.mean().item(), 6):z.4g}"
    comparison = f"its return is {returns.mean():.4g}, where {control}"
    if fall_rate > MANY:
        return Verdict(FALLS, f"{fall_rate:.0%} of its episodes end in a fall; {comparison}")
    if constant_returns is not None:
        gains = returns - constant_returns
        if gains.mean() <= ERRORS * gains.std() / len(gains) ** 0.5:
            return Verdict(NO_BETTER, comparison + ", a gain within chance" * bool(gains.mean() > 0))
    return Verdict("good", comparison)
