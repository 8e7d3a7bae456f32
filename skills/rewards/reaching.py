"""The reward of a steerable network for being near its commanded place."""

import torch
from torch import Tensor

from wurl.skills.envs.rollout import Rollout
from wurl.skills.models.normalisers import RewardScale
from wurl.skills.models.state import Stateful

HALFWAY = 0.5  # spreads from the place, at which a step costs half of the most that it can
JOLT = 4  # times the move before it, which no object makes by sliding or falling
TOUCHING = 0.6  # of its usual distance from an object, within which a hand is when that is jolted


def nearness(offset: Tensor) -> Tensor:
    """-d / (d + HALFWAY), from 0 down to -1, for offsets [..., d] in units of a spread."""
    distance = offset.norm(dim=-1, keepdim=True)
    return -distance / (distance + HALFWAY)


class Nearing(Stateful):
    """For a controller that is near a task's goal, in units of how far a step of its own moves the features."""

    saved = ("scale",)

    def __init__(self, achieved: list[int], desired: list[int]) -> None:
        self.sides = torch.tensor([achieved, desired])
        self.scale = RewardScale()

    def observe(self, rollout: Rollout) -> None:
        self.scale((rollout.next_state - rollout.state)[..., self.sides[0]].norm(dim=-1))

    def __call__(self, state: Tensor) -> Tensor:
        achieved, desired = state[..., self.sides].unbind(-2)
        assert self.scale.typical is not None
        return nearness((achieved - desired) * (HALFWAY / self.scale.typical))


class Reaching(Stateful):
    """From 0 down to -1. The share `contact` is for bringing near the features whatever is seen to move them.

    That hand is found among the runs of neighbouring columns that are as long as the features: it is the one that is
    unusually near them whenever they start to move.
    """

    saved = ("sums",)

    def __init__(self, features: Tensor, seen: list[int], contact: float) -> None:
        self.features = features
        runs = [range(first, first + len(features)) for first in seen] if contact else []
        runs = [run for run in runs if set(run) <= set(seen) - set(features.tolist())]
        self.hands = features.new_tensor([list(run) for run in runs]).view(-1, len(features))
        self.contact = contact if runs else 0
        # For each run: the steps, its distances, the features' jolts, and its distances weighted by those.
        self.sums = torch.zeros(4, len(runs), device=features.device)

    def observe(self, rollout: Rollout) -> None:
        if not self.contact:
            return
        features = rollout.next_state[..., self.features]
        moves = (features - rollout.state[..., self.features]).norm(dim=-1, keepdim=True)
        jolts = (moves[:, 1:] - JOLT * moves[:, :-1]).relu() * ~rollout.done[:, :-1, None]
        distances = (rollout.next_state[..., self.hands] - features[..., None, :]).norm(dim=-1)[:, 1:]
        parts = torch.broadcast_tensors(torch.ones_like(jolts), distances, jolts, jolts * distances)
        self.sums = self.sums + torch.stack(parts).sum((1, 2))

    def __call__(self, state: Tensor, goal: Tensor, unit: Tensor) -> Tensor:
        """For states [n, columns] and goals [n, d], the features' spread being `unit` [d]."""
        features = state.index_select(1, self.features)
        reward = nearness((features - goal) / unit)
        if not self.contact:
            return reward
        hand, usual = self.hand()
        offset = state.index_select(1, hand.clamp_min(0)) - features
        return reward.lerp(nearness(offset / usual.clamp_min(1e-9)), self.contact * (hand[0] >= 0))

    def hand(self) -> tuple[Tensor, Tensor]:
        """Its columns, or -1 while there is none, and its usual distance from the features."""
        if not self.contact:
            return torch.full_like(self.features, -1), self.sums.new_ones(1)
        usual = self.sums[1] / self.sums[0]
        is_apart = usual > 1e-3 * usual.median()  # as a copy of the features is not
        ratios = (self.sums[3] / self.sums[2] / usual).where(is_apart, 1).nan_to_num(1)
        best = ratios.argmin()[None]
        return self.hands.index_select(0, best)[0].where(ratios[best] < TOUCHING, -1), usual[best]
