"""What a controller needs of a library, and whether a task suits one."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import ArrayLike

from wurl.errors import WurlError

HOW_TO_NAME = "name them in order with skill_columns, such as --skill-columns {first}-{last}"


class Skills(Protocol):
    action_space: spaces.Box | spaces.Discrete
    observation_size: int

    def __len__(self) -> int: ...

    def act(self, observation: ArrayLike, skill: ArrayLike) -> np.ndarray: ...


class Interface(NamedTuple):
    """Of a library or a task."""

    names: list[str]  # of the observation's columns
    actions: Space

    @classmethod
    def of(cls, skills: Skills) -> "Interface":
        metadata: dict[str, Any] = getattr(skills, "metadata", {})
        unnamed = [f"observation[{column}]" for column in range(skills.observation_size)]
        return cls(metadata.get("observation_space", {}).get("names", unnamed), skills.action_space)


def is_unnamed(name: str) -> bool:
    return bool(re.fullmatch(r"observation\[\d+\]", name))


def match_columns(
    skills: Interface, task: Interface, given: Sequence[int], trial: Callable[[list[int]], int | None]
) -> list[int]:
    """The task's columns that the skills get: those `given`, those of the same names, or a run of neighbours.

    Where several runs would fit, `trial` gets their first columns and picks one, or none if it cannot tell.
    """
    needed = len(skills.names)
    width = len(task.names)
    if len(given) not in (0, needed):
        raise WurlError(f"skill_columns names {len(given)} columns, but the skills' observation has {needed}")
    if len(given) and not 0 <= min(given) <= max(given) < width:
        raise WurlError(f"skill_columns must be from 0 to {width - 1}, as the task's observation is")
    if not len(given) and width < needed:
        raise WurlError(f"the task's observation has {width} columns, but the skills need {needed}")
    _check_actions(skills.actions, task.actions)
    if len(given):
        return list(given)
    own, other = _entries(skills.names), _entries(task.names)
    # A name such as observation[3] is only a position, so its whole entry must be the same.
    if own.items() <= other.items():
        return [task.names.index(name) for name in skills.names]
    if len(entry := other.get("observation", ())) == needed:
        return [task.names.index(name) for name in entry]
    firsts = list(range(width - needed + 1))
    first = firsts[0] if len(firsts) == 1 else trial(firsts)
    if first is None:
        how = HOW_TO_NAME.format(first=firsts[0], last=firsts[0] + needed - 1)
        raise WurlError(f"cannot tell which {needed} of the task's {width} columns are the skills' observation; {how}")
    return list(range(first, first + needed))


def _entries(names: list[str]) -> dict[str, tuple[str, ...]]:
    """The columns of each key of a Dict, or of each joint."""
    return {key: tuple(run) for key, run in groupby(names, lambda name: name.partition("[")[0])}


def _check_actions(own: Space, actions: Space) -> None:
    same = actions == own
    if isinstance(actions, spaces.Box) and isinstance(own, spaces.Box) and actions.shape == own.shape:
        same = np.allclose([actions.low, actions.high], [own.low, own.high])  # whatever their float types
    if not same:
        raise WurlError(f"the task's action space is {actions}, but the skills act in {own}")
