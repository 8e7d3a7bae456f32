"""Seeding an environment that ignores the seed of `reset`, so that skills can be compared on the same episodes."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium
import numpy as np


def global_state() -> tuple[Any, Any]:
    return random.getstate(), np.random.get_state()


@contextmanager
def restoring_global_state() -> Iterator[None]:
    python, numpy = global_state()
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


def force_seed(env: gymnasium.Env, seeds: random.Random) -> None:
    """Seed the global generators, and the generators and spaces among the environment's attributes."""
    random.seed(seeds.getrandbits(32))
    np.random.seed(seeds.getrandbits(32))
    env.unwrapped.np_random = np.random.default_rng(0)  # or Gymnasium would make one at its first use
    attributes = vars(env.unwrapped)
    for name, value in sorted(attributes.items()):
        if isinstance(value, np.random.Generator):
            attributes[name] = np.random.default_rng(seeds.getrandbits(32))
        elif isinstance(value, np.random.RandomState | random.Random | gymnasium.Space):
            value.seed(seeds.getrandbits(32))
