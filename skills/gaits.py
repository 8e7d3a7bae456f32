"""One network for all skills, each with its own place in the layout that keeps travelling skills farthest apart."""

import cmath
import math
from abc import ABC, abstractmethod
from itertools import pairwise

import torch
from torch import Tensor

from wurl.errors import WurlError
from wurl.skills.arena import Arena
from wurl.skills.options import Pretraining
from wurl.skills.views import CodedView, TurnedView, View

RING = 6  # with more headings than this, the centre is a wider gap than any between two of them
RESTLESSNESS = 0.3  # what the resting skill pays for a metre, about what the others earn for one


class Gait(ABC):
    view: View
    emphasis = 1  # how much more a new network heeds a skill's code than any other input

    @abstractmethod
    def enter(self, stage: range) -> None:
        """Get ready to train these skills."""

    def tie(self, shifts: Tensor) -> Tensor:
        """From the best shift [k, d] of each skill alone, the best that they can make together."""
        return shifts

    @abstractmethod
    def pay(self, earned: Tensor, moves: Tensor, progress: float) -> Tensor:
        """Rewards [k, g, n], from those of APWD and the moves [k, g, n, d] that earned them."""


class Compass(Gait):
    """In the plane: evenly spaced headings, spread out within each stage, and last a skill that stops and stands."""

    view: TurnedView

    def __init__(self, config: Pretraining, arena: Arena, moves: Tensor) -> None:
        self.view = TurnedView(arena.visible, arena.env.orientation, arena.env.device)
        count = config.planned_skills
        if len(moves) or config.skills == "auto":
            shifts = torch.view_as_complex(moves).tolist()
            turns = [cmath.phase(shift) / math.tau % 1 for shift in shifts if abs(shift) > 0.2 * max(map(abs, shifts))]
            turns = _in_widest_gaps(turns or [0], count - (len(shifts) or 1), circular=True)
            self.headings = (shifts or [1 + 0j]) + [cmath.rect(1, math.tau * turn) for turn in turns]
        else:
            moving, stages = count - (count > RING), math.ceil(count / config.per_stage)
            slots = sorted(range(moving), key=lambda slot: slot % stages)
            self.headings = [cmath.rect(1, math.tau * slot / moving) for slot in slots] + [0j] * (count - moving)

    def enter(self, stage: range) -> None:
        headings = self.headings[stage.start : stage.stop]
        self.view.face(headings)
        self.frames = torch.tensor(headings, device=self.view.terms.columns.device)

    def tie(self, shifts: Tensor) -> Tensor:
        """The gait moves every skill alike in its own frame, so the shifts are averaged there."""
        return torch.view_as_real(self.frames * (torch.view_as_complex(shifts) * self.frames.conj()).mean())

    def pay(self, earned: Tensor, moves: Tensor, progress: float) -> Tensor:
        return torch.where(self.frames[:, None, None] == 0, -RESTLESSNESS * moves.norm(dim=-1), earned)


class Throttle(Gait):
    """On a line: skills 0 and 1 go as fast as they can either way, and the rest keep evenly spaced speeds between."""

    view: CodedView
    emphasis = 5  # or going forwards and going backwards would be learned as one

    def __init__(self, config: Pretraining, arena: Arena, moves: Tensor) -> None:
        self.view, count = CodedView(arena.visible, arena.env.device), config.planned_skills
        self.top_speeds = moves.new_zeros(2)  # forwards and backwards, as a move a step
        paces = [1.0, 0.0]
        if len(moves):
            self.top_speeds = torch.stack([moves.max(), moves.min()]) * 2 / arena.env.time_limit
            paces = ((moves - moves.min()) / (moves.max() - moves.min() + 1e-12)).flatten().tolist()
        if len(moves) or config.skills == "auto":
            paces += _in_widest_gaps([0, 1, *paces], count - len(paces), circular=False)
        else:
            paces += torch.linspace(1, 0, count)[1:-1].tolist()
        self.all_paces = moves.new_tensor(paces)

    def enter(self, stage: range) -> None:
        self.stage, self.paces = stage, self.all_paces[stage.start : stage.stop, None, None]
        self.view.tell(self.paces)

    def pay(self, earned: Tensor, moves: Tensor, progress: float) -> Tensor:
        speeds, leaders = moves[..., 0], self.top_speeds[self.stage.start : self.stage.stop]
        leaders.lerp_(speeds[: len(leaders)].mean((1, 2)), 0.1)
        # At first every skill aims too high, so that all of them help to learn the gait.
        reach = self.top_speeds.abs().max()
        too_high = 3 * reach * (2 * self.paces - 1) * max(0, 1 - progress / 0.6)
        targets = torch.lerp(self.top_speeds[1], self.top_speeds[0], self.paces) + too_high
        leads = self.paces % 1 == 0
        return torch.where(leads, (2 * self.paces - 1) * speeds, targets.abs() - (speeds - targets).abs())


def _in_widest_gaps(taken: list[float], count: int, circular: bool) -> list[float]:
    """`count` more places from 0 to 1, each halving the widest gap that is left."""
    places = list(taken)
    for _ in range(count):
        ordered = sorted(places) + [min(places) + 1] * circular
        low, high = max(pairwise(ordered), key=lambda gap: gap[1] - gap[0])
        places.append((low + high) / 2 % 1)
    return places[len(taken) :]


def make_gait(config: Pretraining, arena: Arena, earlier: Tensor) -> Gait:
    """New skills fit between those of the samples `earlier` [j, m, d]."""
    if config.features != "position":
        raise WurlError(f"sharing 'gait' needs features 'position'; got {config.features!r}")
    moves = earlier.mean(1) - arena.features(arena.env.state).mean(0)
    return (Throttle if len(arena.feature_columns) == 1 else Compass)(config, arena, moves)
