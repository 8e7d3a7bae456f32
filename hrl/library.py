"""What a controller needs of a library, and whether a task suits one."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import ArrayLike

from wurl.errors import WurlError


class Spaces(Protocol):
    action_space: spaces.Box | spaces.Discrete

    @property
    def observation_size(self) -> int: ...


class Skills(Spaces, Protocol):
    def __len__(self) -> int: ...

    def act(self, observation: ArrayLike, skill: ArrayLike) -> np.ndarray: ...


def check_task(skills: Spaces, observations: Space, actions: Space, columns: Sequence[int] = ()) -> list[int]:
    """Which of the task's columns the skills get: these, or the first ones. Its actions must be theirs."""
    width = spaces.flatdim(observations)
    needed = skills.observation_size
    own = skills.action_space
    if len(columns) not in (0, needed):
        raise WurlError(f"skill_columns names {len(columns)} columns, but the skills' observation has {needed}")
    if len(columns) and not 0 <= min(columns) <= max(columns) < width:
        raise WurlError(f"skill_columns must be from 0 to {width - 1}, as the task's observation is")
    if not len(columns) and width < needed:
        raise WurlError(f"the task's observation has {width} columns, but the skills need {needed}")
    same = actions == own
    if isinstance(actions, spaces.Box) and isinstance(own, spaces.Box) and actions.shape == own.shape:
        same = np.allclose([actions.low, actions.high], [own.low, own.high])  # whatever their float types
    if not same:
        raise WurlError(f"the task's action space is {actions}, but the skills act in {own}")
    return list(columns) or list(range(needed))
