"""Demonstrations as read, and the rules that every format shares."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from wurl.errors import WurlError
from wurl.skills.guided.episodes import Episodes

MOST_BYTES = 256 * 2**20

# The names that files give to each field.
NAMES = {
    "observations": ("observations", "observation", "obs", "states", "state"),
    "next_observations": ("next_observations", "next_observation", "next_obs", "next_states", "next_state"),
    "actions": ("actions", "action", "acts", "act"),
    "rewards": ("rewards", "reward", "rews"),
    "episode": ("episode", "episodes", "episode_id", "episode_ids", "episode_index", "trajectory", "trajectory_id"),
    "step": ("step", "timestep", "t"),
    "starts": ("episode_starts", "episode_start", "is_first"),
    "lengths": ("lengths", "episode_lengths"),
    "ends": (
        *("done", "dones", "terminal", "terminals", "terminated", "terminations"),
        *("timeout", "timeouts", "truncated", "truncations"),
    ),
}
FIELDS = {name: field for field, names in NAMES.items() for name in names}


class Demo(NamedTuple):
    """One episode. `where` names it in messages, and `first_row` is the number that its first row has there."""

    where: str
    first_row: int
    observations: np.ndarray  # [T or T + 1, columns]
    actions: np.ndarray | None  # [T, actions]
    rewards: np.ndarray | None  # [T]


def check_marked(where: object, names: Iterable[str], fields: Collection[str]) -> None:
    """A marker under an unknown name would merge its episodes into one."""
    for name in [] if {"episode", "step", "starts", "ends", "lengths"} & set(fields) else names:
        if re.search("epis|traj|done|termin|trunc|first|last|^ep(?![a-z])", name.lower()):
            raise WurlError(f"{where}: {name!r} seems to mark episodes; give each row's number as 'episode' instead")


def spans(rows: int, markers: Iterable[tuple[str, np.ndarray]]) -> list[slice]:
    """The rows of each episode. Episode numbers settle it; otherwise any marker of a start or an end does."""
    starts, found = np.zeros(rows - 1, bool), list(markers)
    numbered = [marker for marker in found if marker[0] == "episode"]
    flagged = [marker for marker in found if marker[0] == "starts"]
    for field, column in numbered or flagged or found:
        if field == "episode":
            starts |= column[1:] != column[:-1]
        elif field == "step":
            starts |= column[1:] <= column[:-1]
        else:
            starts |= column[1:] != 0 if field == "starts" else column[:-1] != 0
    return [slice(*ends) for ends in pairwise([0, *(np.flatnonzero(starts) + 1).tolist(), rows])]


def as_episodes(demos: Iterator[Demo], most: int, width: int, actions: int, needs: str | None) -> Episodes:
    """The first `most` demonstrations, checked against the environment and the field that the embedding `needs`."""
    episodes = [_checked(demo, width, actions, needs) for demo in islice(demos, most)]
    if not episodes:
        raise WurlError("the demonstrations hold no episode")
    if len(episodes) > 1 and all(len(rewards) == 1 for *_, rewards in episodes):
        raise WurlError("every demonstration has just one step; number the episodes, and list their steps in order")
    fields = (pad_sequence([torch.tensor(part) for part in field], True) for field in zip(*episodes, strict=True))
    return Episodes(next(fields), next(fields), next(fields), torch.tensor([len(own[2]) for own in episodes]))


def _checked(demo: Demo, width: int, actions: int, needs: str | None) -> list[np.ndarray]:
    if needs and getattr(demo, needs) is None:
        raise WurlError(f"{demo.where} has no {needs}, which this embedding needs; state-visits does without")
    seen = len(demo.observations)
    steps = next((len(field) for field in (demo.actions, demo.rewards) if field is not None), seen)
    if not steps:
        raise WurlError(f"{demo.where}, row {demo.first_row}: this episode has no step")
    parts = []
    for name, columns in {"observations": width, "actions": actions, "rewards": 1}.items():
        values = np.zeros((steps, columns)) if getattr(demo, name) is None else getattr(demo, name)
        if len(values) not in ((steps, steps + 1) if name == "observations" else (steps,)):
            raise WurlError(f"{demo.where}, row {demo.first_row}: {len(values)} {name} do not fit {steps} steps")
        with np.errstate(over="ignore"):
            values = values.reshape(len(values), -1).astype(np.float32)
        if values.shape[1] != columns:
            found = f"{name} have {values.shape[1]} columns, but the environment's have {columns}"
            raise WurlError(f"{demo.where}, row {demo.first_row}: {found}")
        for row, column in np.argwhere(~np.isfinite(values))[:1]:
            raise WurlError(f"{demo.where}, row {demo.first_row + row}: column {column} of {name} is NaN or infinite")
        parts.append(values)
    return [parts[0][np.arange(steps + 1).clip(max=seen - 1)], parts[1], parts[2][:, 0]]
