"""Where a reward measures: in the raw features, standardised ones, or a learned embedding."""

import math

import torch
from torch import Tensor

from wurl.skills.models.normalisers import Normaliser
from wurl.skills.models.state import Stateful
from wurl.skills.rewards.base import Model, RewardConfig
from wurl.skills.rewards.sketches import resample

SLACK = 1e-3
FIRST_MULTIPLIER = 30
MULTIPLIER_RATE = 0.01


class Space(Stateful):
    """The features as they are."""

    def __init__(self, width: int, ready: bool = True) -> None:
        self.width = width
        self.ready = ready  # one that is not ready needs fitting first

    def __call__(self, features: Tensor) -> Tensor:
        return features

    def fit(self, before: Tensor, after: Tensor, earlier: Tensor) -> None:
        """Learn from steps [k, g, n, d] and from the samples [j, m, d] of earlier skills."""

    def sample(self, paths: Tensor, count: int) -> Tensor:
        """What to keep [k, count, d] of a finished skill's paths [k, episodes, time, d]."""
        return resample(paths.flatten(1, 2), count)


class Standardised(Space):
    """Each column in units of its spread over all that the skills have done."""

    saved = ("ready", "normaliser")

    def __init__(self, width: int, device: torch.device) -> None:
        super().__init__(width, ready=False)
        self.normaliser = Normaliser(width, device)

    def __call__(self, features: Tensor) -> Tensor:
        return self.normaliser(features)

    def fit(self, before: Tensor, after: Tensor, earlier: Tensor) -> None:
        if len(earlier) and not self.ready:
            self.normaliser.update(earlier)
        self.normaliser.update(after)
        self.ready = True


class Temporal(Space):
    """METRA's phi. It maximises each skill's move along its code, while no step may move it by more than 1.

    Only what keeps changing for a whole episode, such as a position, adds up to a long way, so phi comes to show that.
    """

    saved = ("ready", "follows", "codes", "drifts", "phi", "states", "moves", "log_multiplier")

    def __init__(self, width: int, config: RewardConfig, generator: torch.Generator) -> None:
        self.codes = self.first_codes = skill_codes(config, generator.device)
        super().__init__(self.codes.shape[1], ready=False)
        self.follows = False  # whether the codes follow the skills
        self.drifts = 0.1 * self.codes  # each skill's recent move
        self.phi = Model(width, self.width, config, generator)
        self.states = Normaliser(width, generator.device)
        self.moves = Normaliser(width, generator.device)
        self.log_multiplier = torch.tensor(math.log(FIRST_MULTIPLIER), device=generator.device)

    @torch.no_grad()
    def __call__(self, features: Tensor) -> Tensor:
        return self._embed(features) if len(features) else features.new_empty(*features.shape[:-1], self.width)

    def fit(self, before: Tensor, after: Tensor, earlier: Tensor) -> None:
        if not self.ready:
            self.states.update(after)
        self.ready = True
        self.moves.update(after - before)
        pairs = (resample(earlier[:, first::2], before.shape[1] * before.shape[2]) for first in (0, 1))
        sides = [torch.cat([old, new.flatten(1, 2)])[:, None] for old, new in zip(pairs, (before, after), strict=True)]
        self.codes = self._follow((self(sides[1]) - self(sides[0])).mean((1, 2))) if self.follows else self.first_codes
        self.phi.fit(self._loss, sides)

    def _follow(self, drifts: Tensor) -> Tensor:
        """Skills that are paid by distance go where they please, so their codes follow them.

        The codes are made orthogonal as columns, or phi would show the one direction in which skills first differed.
        """
        count = len(drifts)
        self.drifts[:count] = self.drifts[:count].lerp(drifts, 0.05)
        left, _, right = torch.linalg.svd(self.drifts[:count], full_matrices=False)
        return left @ right * (count / len(right)) ** 0.5

    def sample(self, paths: Tensor, count: int) -> Tensor:
        """Consecutive states in pairs, from which phi goes on learning about this skill."""
        sides = [resample(side.flatten(1, 2), count // 2) for side in (paths[:, :, :-1], paths[:, :, 1:])]
        return torch.stack(sides, 2).flatten(1, 2)

    def _embed(self, features: Tensor) -> Tensor:
        # In units of a typical step, a unit move in phi needs no large weight.
        return self.phi((features - self.states.mean) * self.moves.scale)

    def _loss(self, before: Tensor, after: Tensor) -> Tensor:
        move = self._embed(after) - self._embed(before)
        room = (1 - move.square().sum(-1)).clamp_max(SLACK).mean()
        loss = -(move * self.codes[: len(move), None]).sum(-1).mean() - self.log_multiplier.exp() * room
        self.log_multiplier = self.log_multiplier - MULTIPLIER_RATE * room.detach().sign()
        return loss


def spread_over_stages(slots: int, skills: int, per_stage: int) -> list[int]:
    """Slots around a circle, in such an order that those of each stage are far apart."""
    return sorted(range(slots), key=lambda slot: slot % math.ceil(skills / per_stage))


def skill_codes(config: RewardConfig, device: torch.device) -> Tensor:
    """A unit vector z for each skill: zero-centred one-hot, or with `dimensions` spread around a circle or a sphere."""
    count = config.planned_skills
    if not config.dimensions:
        codes = torch.eye(count) - 1 / count
    elif config.dimensions == 2:
        turns = torch.tensor(spread_over_stages(count, count, config.per_stage)) / count
        codes = torch.view_as_real(torch.polar(torch.ones(count), 2 * math.pi * turns))
    else:
        codes = torch.randn(count, config.dimensions, generator=torch.Generator().manual_seed(0))
    return torch.nn.functional.normalize(codes, dim=1).to(device)
