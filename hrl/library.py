"""What a controller needs of a library, and whether a task suits one."""

from typing import Protocol

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import ArrayLike

from wurl.errors import WurlError


class Spaces(Protocol):
    action_space: spaces.Box

    @property
    def observation_size(self) -> int: ...


class Skills(Spaces, Protocol):
    def __len__(self) -> int: ...

    def act(self, observation: ArrayLike, skill: ArrayLike) -> np.ndarray: ...


def check_task(skills: Spaces, observations: Space, actions: Space) -> None:
    """The task's observation must begin with the skills' own, and its actions must be theirs."""
    width, own = spaces.flatdim(observations), skills.action_space
    if width < skills.observation_size:
        raise WurlError(f"the task's observation has {width} columns, but the skills need {skills.observation_size}")
    bounds = [actions.low, actions.high] if isinstance(actions, spaces.Box) and actions.shape == own.shape else np.nan
    if not np.allclose(bounds, [own.low, own.high]):
        raise WurlError(f"the task's action space is {actions}, but the skills act in {own}")
