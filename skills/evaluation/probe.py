"""A short, seeded trial of an environment, which shows later whether it has changed."""

import sys
import zlib
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wurl.skills.config.environments import NAVIGATION
from wurl.skills.config.options import Route, named_modules
from wurl.skills.envs.catalog import is_batched, make_env
from wurl.skills.envs.gym.flat import make_flat
from wurl.skills.training.collector import collect

STEPS, COLUMNS = 8, 64


def probe(name: str, kwargs: dict[str, Any]) -> list[float]:
    """The observation after a few fixed actions. It is empty for an environment that does not repeat itself."""
    first, again = _trial(name, kwargs), _trial(name, kwargs)
    return first if first == again else []


def identity(name: str, kwargs: dict[str, Any]) -> list[Any]:
    """What changes when a user edits their environment: its source files and, roughly, its trial."""
    if name == NAVIGATION:
        return identity(*attrgetter("env", "env_kwargs")(Route.parse(kwargs)))
    if is_batched(name, kwargs):
        return [Path(kwargs["xml_file"]).parent.name] if kwargs else []  # a stored robot's folder is its digest
    with make_flat(name, kwargs) as env:
        modules = {type(env.unwrapped).__module__, *named_modules(name, kwargs)}
    files = sorted(filter(None, (getattr(sys.modules.get(module), "__file__", None) for module in modules)))
    return [
        [zlib.crc32(Path(file).read_bytes()) for file in files if Path(file).is_file()],
        [f"{x:.2g}" for x in probe(name, kwargs)],
    ]


def has_changed(name: str, kwargs: dict[str, Any], probed: list[float]) -> bool:
    if not probed:
        return False
    now, width = _trial(name, kwargs), len(probed) // 2
    # Another processor's rounding grows over a few steps of physics, but not this far.
    allowed = 2e-3 * np.abs(probed[width:]).max() + 1e-6 * np.abs(probed[:width]).max()
    return len(now) != len(probed) or not np.allclose(now, probed, rtol=0, atol=allowed)


def _trial(name: str, kwargs: dict[str, Any]) -> list[float]:
    """The first observation, then how far each column has moved."""
    env = make_env(name, kwargs, 1, 0)
    space, steps = env.action_space, iter(range(STEPS))

    def push(state: torch.Tensor) -> torch.Tensor:
        share = 0.5 + 0.4 * np.sin(0.3 * next(steps) + 1 + 2 * np.arange(len(space.low)))
        return torch.from_numpy(space.low + share * (space.high - space.low)).float()[None]

    rollout = collect(env, push, STEPS)
    env.close()
    columns = [column for column in range(env.observation_size) if column not in env.contact_columns][:COLUMNS]
    first, last = rollout.state[0, 0, columns], rollout.next_state[rollout.in_first_episode][-1, columns]
    return torch.cat([first, last - first]).tolist()
