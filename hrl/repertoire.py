"""What a controller chooses among: the skills, more commands of the network behind them, and primitive actions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from wurl.skills.envs.base import BatchEnv, named_columns
from wurl.skills.models.frozen import Frozen, scale_action
from wurl.skills.models.steerable import Steerable

SIZES = 0.05, 0.15, 0.45  # of primitive actions, in half action ranges: the skills already use the whole range


class Source(NamedTuple):
    """A library, as networks."""

    skills: Frozen
    steerable: Steerable | None = None
    commands: Sequence[list[float] | None] = ()  # of the skills
    frame: str = "world"


class Repertoire(NamedTuple):
    policies: Frozen  # of the task's observation: the skills, then the extras
    extras: list[dict[str, Any]]  # what each of those is
    likeness: Tensor  # [n, n]: 1 between a policy and itself, and more than 0 where two are told much the same


def takes_goal(command_names: list[str], task_names: list[str]) -> bool:
    """Whether a task's goal is itself a command."""
    return bool(command_names) and command_names == [name for name in task_names if name.startswith("achieved_goal")]


def commanded_to_goal(steerable: Steerable, columns: list[int], task: BatchEnv) -> Frozen:
    terms = steerable.policy.terms.within([*columns, *named_columns(task, "desired_goal")])
    return replace(steerable.policy, terms=terms)


def repertoire_of(source: Source, columns: list[int], task: BatchEnv, commands: int, primitives: bool) -> Repertoire:
    """The skills read these `columns` of the task, and so many more `commands` join them."""
    policies = source.skills
    extras: list[dict[str, Any]] = []
    likeness = torch.eye(len(policies))
    if source.steerable and commands:
        added = source.steerable.candidates[:commands]
        policies = policies.followed_by(source.steerable.skills(added))
        extras += [{"command": command} for command in added.tolist()]
        evenly_spread = source.steerable.candidates[: max(commands, len(source.skills))]
        unknown = [torch.nan] * added.shape[1]
        likeness = _likeness(
            torch.cat([torch.tensor([own or unknown for own in source.commands]), added]), evenly_spread
        )
    if primitives:
        actions = _primitive_actions(len(policies.low), task.choices is not None)
        policies = policies.followed_by(_constant(policies, actions))
        if task.choices is None:
            extras += [{"action": action} for action in scale_action(actions, policies.low, policies.high).tolist()]
        else:
            extras += [{"action": int(task.choices.start) + choice} for choice in range(len(actions))]
        likeness = torch.block_diag(likeness, _likeness(actions, actions))
    return Repertoire(replace(policies, terms=policies.terms.within(columns)), extras, likeness)


def _primitive_actions(width: int, discrete: bool) -> Tensor:
    """Around [-1, 1]: every choice; or none, then each of the SIZES along each axis, and in a plane each diagonal."""
    axes = torch.eye(width)
    if discrete:
        return axes - 0.5
    ways = torch.cat([axes, torch.tensor([[1.0, 1], [1, -1]])]) if width == 2 else axes
    return torch.cat([0 * axes[:1], *(sign * size * ways for size in SIZES for sign in (1, -1))])


def _constant(like: Frozen, actions: Tensor) -> Frozen:
    """Networks of the same shape that always give these actions."""
    like = like[torch.zeros(len(actions), dtype=torch.long)]
    output = actions.atanh() if like.squashed else scale_action(actions, like.low, like.high)
    weights = (*like.weights[:-1], torch.zeros_like(like.weights[-1]))
    return replace(like, weights=weights, biases=(*like.biases[:-1], output[:, None]))


def _likeness(points: Tensor, evenly_spread: Tensor) -> Tensor:
    """A Gaussian kernel about as wide as neighbours are apart. A row of NaN is like no other."""
    gaps = torch.cdist(evenly_spread, evenly_spread).fill_diagonal_(torch.inf).amin(1)
    distances = (points[:, None] - points).norm(dim=2) / gaps.median().clamp_min(1e-12)
    return (-distances.square() / 2).exp().nan_to_num(0).fill_diagonal_(1)
