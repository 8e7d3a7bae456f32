"""What a controller needs of a library, and whether a task suits one."""

from typing import Protocol

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import ArrayLike

from wurl.errors import WurlError


class Skills(Protocol):
    observation_size: int
    action_space: spaces.Box

    def __len__(self) -> int: ...

    def act(self, observation: ArrayLike, skill: ArrayLike) -> np.ndarray: ...


def check_task(skills: Skills, observations: Space, actions: Space) -> None:
    """The task's observation must begin with the skills' own, and its actions must be theirs."""
    width, own = spaces.flatdim(observations), skills.action_space
    if width < skills.observation_size:
        raise WurlError(f"the task's observation has {width} columns, but the skills need {skills.observation_size}")
    comparable = isinstance(actions, spaces.Box) and actions.shape == own.shape
    if not (comparable and np.allclose([actions.low, actions.high], [own.low, own.high])):  # type: ignore[attr-defined]
        raise WurlError(f"the task's action space is {actions}, but the skills act in {own}")
