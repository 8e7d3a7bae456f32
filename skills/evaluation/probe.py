"""A short, seeded trial of an environment, which shows later whether it has changed."""

from typing import Any

import numpy as np
import torch

from wurl.skills.envs.catalog import make_env
from wurl.skills.training.collector import collect

STEPS = 8
COLUMNS = 64


def probe(name: str, kwargs: dict[str, Any]) -> list[float]:
    """The observation after a few fixed actions. It is empty for an environment that does not repeat itself."""
    first, again = _trial(name, kwargs), _trial(name, kwargs)
    return first if first == again else []


def has_changed(name: str, kwargs: dict[str, Any], probed: list[float]) -> bool:
    if not probed:
        return False
    now = _trial(name, kwargs)
    width = len(probed) // 2
    # Another processor's rounding grows over a few steps of physics, but not this far.
    allowed = 2e-3 * np.abs(probed[width:]).max() + 1e-6 * np.abs(probed[:width]).max()
    return len(now) != len(probed) or not np.allclose(now, probed, rtol=0, atol=allowed)


def _trial(name: str, kwargs: dict[str, Any]) -> list[float]:
    """The first observation, then how far each column has moved."""
    env = make_env(name, kwargs, 1, 0)
    space = env.action_space
    steps = iter(range(STEPS))

    def push(state: torch.Tensor) -> torch.Tensor:
        share = 0.5 + 0.4 * np.sin(0.3 * next(steps) + 1 + 2 * np.arange(len(space.low)))
        return torch.from_numpy(space.low + share * (space.high - space.low)).float()[None]

    rollout = collect(env, push, STEPS)
    env.close()
    columns = [column for column in range(env.observation_size) if column not in env.contact_columns][:COLUMNS]
    first = rollout.state[0, 0, columns]
    last = rollout.next_state[rollout.in_first_episode][-1, columns]
    return torch.cat([first, last - first]).tolist()
