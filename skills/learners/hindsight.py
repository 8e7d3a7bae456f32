"""A replay buffer that gives each transition a goal in hindsight (Andrychowicz et al., 2017)."""

from typing import NamedTuple

import torch
from torch import Tensor

from wurl.skills.envs.rollout import Rollout
from wurl.skills.models.state import Stateful

PLACES = 256
POOL = 4096  # states from which they are picked

USUAL = 0.4  # share of the other goals that are where it often is, not far-flung
HINDSIGHT = 0.5  # share of the goals that come from later in the same episode


class Transitions(NamedTuple):
    state: Tensor
    action: Tensor
    next_state: Tensor
    terminated: Tensor
    fallen: Tensor
    goal: Tensor


def steps_to_end(rollout: Rollout) -> Tensor:
    """How many transitions are left of each one's episode within the rollout, itself included."""
    steps = torch.arange(rollout.done.shape[1], device=rollout.done.device)
    return torch.where(rollout.done, steps, steps[-1]).flip(1).cummin(1).values.flip(1) - steps + 1


class HindsightReplay(Stateful):
    saved = ("fields", "places", "usual")

    def __init__(self, features: Tensor, capacity: int, goals: Tensor | None = None) -> None:
        """If the state holds a task's own `goals`, those take the place of the features that were reached."""
        self.goals = features if goals is None else goals
        self.features = features
        self.capacity = capacity
        self.fields: list[Tensor] = []
        self.usual = torch.empty(0)  # features that were reached
        self.places = torch.empty(0)  # some of them, each as far as can be from those before it

    def add(self, rollout: Rollout, unit: Tensor, generator: torch.Generator) -> None:
        reached = rollout.next_state.index_select(-1, self.features)
        # Most episodes never touch an object, so those in which the features moved are replayed more.
        moved = ((reached - reached[:, :1]) / unit).norm(dim=-1).amax(1, keepdim=True)
        priority = (moved.clamp_max(0.5) + 0.02).expand_as(rollout.done)
        new = *rollout[:3], rollout.terminated, rollout.fallen, steps_to_end(rollout), priority
        new_fields = [field.flatten(0, 1) for field in new]
        joined = map(torch.cat, zip(self.fields, new_fields, strict=True)) if self.fields else new_fields
        self.fields = [field[-self.capacity :] for field in joined]
        rows = self._rows(POOL, generator)
        self.usual = self.fields[2][rows].index_select(-1, self.goals)
        self.places = farthest_points(self.usual, unit, PLACES)

    def sample(self, count: int, generator: torch.Generator) -> Transitions:
        rows = self._rows(count, generator)
        *transitions, remaining, _ = (field.index_select(0, rows) for field in self.fields)
        ahead, kind, place = torch.rand(3, count, generator=generator, device=rows.device)
        later = self.fields[2].index_select(0, rows + (ahead * remaining).long()).index_select(1, self.features)
        far, usual = (own.index_select(0, (place * len(own)).long()) for own in (self.places, self.usual))
        anywhere = torch.where(kind[:, None] > 1 - USUAL * (1 - HINDSIGHT), usual, far)
        return Transitions._make([*transitions, torch.where(kind[:, None] < HINDSIGHT, later, anywhere)])

    def _rows(self, count: int, generator: torch.Generator) -> Tensor:
        return torch.multinomial(self.fields[-1], count, replacement=True, generator=generator)


def farthest_points(points: Tensor, unit: Tensor, count: int) -> Tensor:
    """`count` of the points [n, d], each the farthest from those before it."""
    scaled = (points - points.mean(0)) / unit
    gaps = scaled.square().sum(1)
    picks = []
    for pick in range(count):
        picks.append(gaps.argmax()[None])
        distances = (scaled - scaled.index_select(0, picks[-1])).square().sum(1)
        gaps = torch.minimum(gaps, distances) if pick else distances
    return points.index_select(0, torch.cat(picks))
