"""Finished policies: plain MLPs from the raw observation to an action in the environment's units."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from wurl.skills.networks import mlp


def scale_action(action: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """From [-1, 1] to [low, high]."""
    return torch.addcmul((high + low) / 2, action, (high - low) / 2)


@dataclass(frozen=True)
class Terms:
    """What a network reads of an observation: some columns, then the products `left[i] * right[i]` of others."""

    columns: Tensor
    left: Tensor
    right: Tensor

    def __call__(self, observation: Tensor) -> Tensor:
        seen = observation.index_select(-1, self.columns)
        if not len(self.left):
            return seen
        return torch.cat([seen, observation.index_select(-1, self.left) * observation.index_select(-1, self.right)], -1)


@dataclass(frozen=True)
class Frozen:
    """k policies: clip(MLP(terms - shift), low, high), with all scaling folded into the first and last layers.

    The shift stays apart so that float32 keeps small changes in large observations.
    """

    terms: Terms
    shift: Tensor  # [k, 1, terms]
    weights: tuple[Tensor, ...]  # [k, in, out]
    biases: tuple[Tensor, ...]  # [k, 1, out]
    low: Tensor
    high: Tensor

    def __len__(self) -> int:
        return len(self.shift)

    def __call__(self, observation: Tensor) -> Tensor:
        """Actions [k, batch, act] of each policy on its own observations [k, batch, obs]."""
        return mlp(self.terms(observation) - self.shift, self.weights, self.biases).clamp(self.low, self.high)

    def __getitem__(self, members: slice) -> Self:
        weights, biases = (tuple(layer[members] for layer in layers) for layers in (self.weights, self.biases))
        return replace(self, shift=self.shift[members], weights=weights, biases=biases)

    def spanning(self, low: Tensor, high: Tensor) -> Self:
        """The policies with their outputs mapped from [-1, 1] to [low, high], and held there."""
        weights = (*self.weights[:-1], self.weights[-1] * (high - low) / 2)
        biases = (*self.biases[:-1], scale_action(self.biases[-1], low, high))
        return replace(self, weights=weights, biases=biases, low=low, high=high)

    def followed_by(self, later: Self) -> Self:
        weights = tuple(map(torch.cat, zip(self.weights, later.weights, strict=True)))
        biases = tuple(map(torch.cat, zip(self.biases, later.biases, strict=True)))
        return replace(self, shift=torch.cat([self.shift, later.shift]), weights=weights, biases=biases)
