"""Constant actions: the control that learns nothing."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from gymnasium import spaces

LEVELS = 2, 3, 5, 9, 17, 1025  # values of each action, in ever finer grids
DRAWS = 1024  # from each grid


def constant_actions(bounds: spaces.Box, count: int) -> np.ndarray:
    """Actions [count, act]: two opposite corners, the middle, then always the one farthest from those so far."""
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
