"""One network for all skills, each with its own place in the layout that keeps travelling skills farthest apart."""

import cmath
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor

from wurl.errors import WurlError
from wurl.skills.config.options import Pretraining
from wurl.skills.models.inputs import Inputs, TurnedInputs, heading_frame
from wurl.skills.models.state import Stateful
from wurl.skills.rewards.spaces import spread_over_stages
from wurl.skills.training.collector import Collector

RING = 6  # with more headings than this, the centre is a wider gap than any between two of them
# Forward, back, left, right, a turn on the spot either way, and an arc either way.
MOVES = [(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1), (1, 0, 0.6), (1, 0, -0.6)]
STRAYING = 0.5  # what a metre off a skill's own line costs, beside 1 earned along it


class Gait(Stateful, ABC):
    term: str  # what really rewards its skills
    inputs: Inputs
    emphasis = 1  # how much more a new network heeds a skill's code than any other input
    code_width = 1
    has_centre = False  # whether the layout itself ends with a skill that stands

    @abstractmethod
    def enter(self, stage: range) -> None:
        """Get ready to train these skills."""

    def tie(self, shifts: Tensor) -> Tensor:
        """From the best shift [k, d] of each skill alone, the best that they can make together."""
        return shifts

    def reward(self, earned: Tensor, moves: Tensor, progress: float) -> Tensor:
        """Rewards [k, g, n], from those of APWD and the moves [k, g, n, d] that earned them."""
        return earned


class Compass(Gait):
    """In the plane: evenly spaced headings, spread out within each stage, and last a skill that stops and stands."""

    term = "apwd_on_fixed_headings"  # the distance sets only one angle, which all the headings share
    inputs: TurnedInputs

    def __init__(self, config: Pretraining, collector: Collector, moves: Tensor) -> None:
        self.inputs = TurnedInputs(collector.visible, collector.env.orientation, collector.device)
        count = config.planned_skills
        if len(moves) or config.skills == "auto":
            shifts = torch.view_as_complex(moves).tolist()
            turns = [cmath.phase(shift) / math.tau % 1 for shift in shifts if abs(shift) > 0.2 * max(map(abs, shifts))]
            turns = _in_widest_gaps(turns or [0], count - (len(shifts) or 1), circular=True)
            self.headings = (shifts or [1 + 0j]) + [cmath.rect(1, math.tau * turn) for turn in turns]
        else:
            self.has_centre = count > RING if config.rest is None else config.rest
            moving = count - self.has_centre
            slots = spread_over_stages(moving, count, config.per_stage)
            self.headings = [cmath.rect(1, math.tau * slot / moving) for slot in slots] + [0j] * (count - moving)

    def enter(self, stage: range) -> None:
        headings = self.headings[stage.start : stage.stop]
        self.inputs.face(headings)
        self.frames = torch.tensor(headings, device=self.inputs.terms.columns.device)

    def tie(self, shifts: Tensor) -> Tensor:
        """The gait moves every skill alike in its own frame, so the shifts are averaged there."""
        return torch.view_as_real(self.frames * (torch.view_as_complex(shifts) * self.frames.conj()).mean())


class Joystick(Gait):
    """In the body's frame: directions among forward, sideways and turning, the plain ones first."""

    term = "direction_tracking"
    emphasis = 2
    code_width = 3

    def __init__(self, config: Pretraining, collector: Collector, moves: Tensor) -> None:
        columns, frame = heading_frame(collector.env, collector.visible)
        self.inputs = Inputs(columns, collector.device, frame, 3)
        unit = torch.nn.functional.normalize
        plain = unit(torch.tensor(MOVES), dim=1)
        spare = unit(torch.randn(4096, 3, generator=torch.Generator().manual_seed(0)), dim=1)
        lengths = moves.norm(dim=1, keepdim=True).cpu()
        taken = unit(moves.cpu(), dim=1) * (lengths > 0.2 * max(lengths, default=0))
        while len(taken) < config.planned_skills - bool(config.rest):
            free = plain[(plain @ taken.T < 0.95).all(1)]
            taken = torch.cat([taken, free[:1] if len(free) else spare[(spare @ taken.T).amax(1).argmin(), None]])
        self.all_aims = torch.cat([taken, torch.zeros(int(bool(config.rest)), 3)]).to(moves)

    def enter(self, stage: range) -> None:
        self.aims = self.all_aims[stage.start : stage.stop, None, None]
        self.inputs.set_codes(self.aims[:, 0])

    def reward(self, earned: Tensor, moves: Tensor, progress: float) -> Tensor:
        along = (moves * self.aims).sum(-1, keepdim=True)
        return along[..., 0] - STRAYING * (moves - along * self.aims).norm(dim=-1)


class Throttle(Gait):
    """On a line: skills 0 and 1 go as fast as they can either way, and the rest keep evenly spaced speeds between."""

    saved = ("top_speeds",)
    term = "speed_tracking"
    emphasis = 5  # or going forwards and going backwards would be learned as one

    def __init__(self, config: Pretraining, collector: Collector, moves: Tensor) -> None:
        self.inputs = Inputs(collector.visible, collector.device, code_width=1)
        count = config.planned_skills - bool(config.rest)
        self.top_speeds = moves.new_zeros(2)  # forwards and backwards, as a move a step
        paces = [1.0, 0.0]
        if len(moves):
            self.top_speeds = torch.stack([moves.max(), moves.min()]) * 2 / collector.env.time_limit
            paces = ((moves - moves.min()) / (moves.max() - moves.min() + 1e-12)).flatten().tolist()
        if len(moves) or config.skills == "auto":
            paces += _in_widest_gaps([0, 1, *paces], count - len(paces), circular=False)
        else:
            paces += torch.linspace(1, 0, count)[1:-1].tolist()
        self.all_paces = moves.new_tensor(paces + [-1] * bool(config.rest))

    def enter(self, stage: range) -> None:
        self.stage = stage
        self.paces = self.all_paces[stage.start : stage.stop, None, None]
        self.inputs.set_codes(self.paces)

    def reward(self, earned: Tensor, moves: Tensor, progress: float) -> Tensor:
        speeds = moves[..., 0]
        leaders = self.top_speeds[self.stage.start : self.stage.stop]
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


def make_gait(config: Pretraining, collector: Collector, earlier: Tensor) -> Gait:
    """New skills fit between those of the samples `earlier` [j, m, d]."""
    if config.features != (needed := "motion" if config.frame == "body" else "position"):
        raise WurlError(f"sharing 'gait' needs features {needed!r}; got {config.features!r}")
    moves = earlier.mean(1) - collector.features(collector.env.state).mean(0)
    layouts: dict[int, Callable[..., Gait]] = {1: Throttle, 2: Compass, 3: Joystick}
    return layouts[len(collector.feature_columns)](config, collector, moves)
