"""The reward of a steerable network for being near its commanded place."""

from torch import Tensor

HALFWAY = 0.5  # spreads from the place, at which a step costs half of the most that it can


def reaching(offset: Tensor) -> Tensor:
    """-d / (d + HALFWAY), from 0 down to -1, for offsets [..., d] in units of the features' spread."""
    distance = offset.norm(dim=-1, keepdim=True)
    return -distance / (distance + HALFWAY)
