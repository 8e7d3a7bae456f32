"""Finished policies: plain MLPs from the raw observation to an action in the environment's units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from wurl.skills.models.networks import mlp
from wurl.skills.models.state import Stateful


def scale_action(action: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """From [-1, 1] to [low, high]."""
    return torch.addcmul((high + low) / 2, action, (high - low) / 2)


@dataclass
class Terms(Stateful):
    """What a network reads of an observation: some columns, then products of two others, then products of three."""

    saved = ("columns", "pairs", "triples")

    columns: Tensor
    pairs: Tensor  # [2, products]
    triples: Tensor  # [3, products]

    @classmethod
    def of(cls, columns: Any, pairs: Any = (), triples: Any = (), device: torch.device | None = None) -> Self:
        plain, two, three = (torch.tensor(part, dtype=torch.long, device=device) for part in (columns, pairs, triples))
        return cls(plain, two.view(len(two), 2).T, three.view(len(three), 3).T)

    @property
    def parts(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.columns, self.pairs, self.triples

    @property
    def products(self) -> list[Tensor]:
        return [factors for factors in (self.pairs, self.triples) if factors.numel()]

    @property
    def read(self) -> list[int]:
        return sorted({column for part in self.parts for column in part.flatten().tolist()})

    def __call__(self, observation: Tensor) -> Tensor:
        parts = [observation.index_select(-1, self.columns)]
        parts += [math.prod(observation.index_select(-1, own) for own in factors) for factors in self.products]  # type: ignore[misc]
        return torch.cat(parts, -1) if len(parts) > 1 else parts[0]

    @property
    def listed(self) -> list[tuple[int, ...]]:
        """Each term as the columns that it multiplies."""
        return [tuple(term) for part in (self.columns[None], self.pairs, self.triples) for term in part.T.tolist()]

    def joined(self, other: Self) -> Self:
        """These terms, and after those of each kind any that only the other has."""
        own = self.listed
        listed = own + [term for term in dict.fromkeys(other.listed) if term not in own]
        plain, pairs, triples = ([term for term in listed if len(term) == factors] for factors in (1, 2, 3))
        return self.of([column for (column,) in plain], pairs, triples, self.columns.device)

    def within(self, columns: Sequence[int]) -> Self:
        """The same terms of a wider observation, in which these columns hold the usual one."""
        return type(self)(*(part.new_tensor(columns)[part] for part in self.parts))


@dataclass
class Frozen(Stateful):
    """k policies: clip(MLP(terms - shift), low, high), with all scaling folded into the first and last layers.

    The shift stays apart so that float32 keeps small changes in large observations.
    """

    saved = ("terms", "shift", "weights", "biases", "low", "high", "squashed", "smooth")

    terms: Terms
    shift: Tensor  # [k, 1, terms]
    weights: tuple[Tensor, ...]  # [k, in, out]
    biases: tuple[Tensor, ...]  # [k, 1, out]
    low: Tensor
    high: Tensor
    squashed: bool = False  # whether tanh, not clipping, brings the output within the bounds
    smooth: bool = False  # whether the hidden units are tanh; those of skills never are

    @classmethod
    def none(cls) -> Self:
        empty = torch.empty(0)
        return cls(Terms.of(()), empty, (), (), empty, empty)

    def __len__(self) -> int:
        return len(self.shift)

    def __call__(self, observation: Tensor) -> Tensor:
        """Actions [k, batch, act] of each policy on its own observations [k, batch, obs]."""
        output = mlp(self.terms(observation) - self.shift, self.weights, self.biases, self.smooth)
        output = scale_action(output.tanh(), self.low, self.high) if self.squashed else output
        return output.clamp(self.low, self.high)

    def each(self, observation: Tensor) -> Tensor:
        """Actions [k, act] of each policy on one observation [k, obs]."""
        return self(observation[:, None])[:, 0]

    def __getitem__(self, members: slice | Tensor) -> Self:
        weights, biases = (tuple(layer[members] for layer in layers) for layers in (self.weights, self.biases))
        return replace(self, shift=self.shift[members], weights=weights, biases=biases)

    def spanning(self, low: Tensor, high: Tensor) -> Self:
        """The policies with their outputs mapped from [-1, 1] to [low, high], and held there."""
        weights = (*self.weights[:-1], self.weights[-1] * (high - low) / 2)
        biases = (*self.biases[:-1], scale_action(self.biases[-1], low, high))
        return replace(self, weights=weights, biases=biases, low=low, high=high)

    def spanning_unit(self) -> Self:
        """The inverse of `spanning`."""
        scale = torch.where(self.high > self.low, 2 / (self.high - self.low), 0)
        weights = (*self.weights[:-1], self.weights[-1] * scale)
        biases = (*self.biases[:-1], (self.biases[-1] - (self.high + self.low) / 2) * scale)
        return replace(self, weights=weights, biases=biases)

    def squashing(self, low: Tensor, high: Tensor) -> Self:
        """The policies with tanh of their leading outputs mapped to [low, high]."""
        weights, biases = ((*part[:-1], part[-1][..., : len(low)].contiguous()) for part in (self.weights, self.biases))
        return replace(self, weights=weights, biases=biases, low=low, high=high, squashed=True)

    def to(self, device: torch.device) -> Self:
        terms = Terms(*(columns.to(device) for columns in self.terms.parts))
        weights, biases = (tuple(layer.to(device) for layer in layers) for layers in (self.weights, self.biases))
        shift, low, high = (tensor.to(device) for tensor in (self.shift, self.low, self.high))
        return replace(self, terms=terms, shift=shift, weights=weights, biases=biases, low=low, high=high)

    def reading(self, terms: Terms) -> Self:
        """The same policies as functions of more terms."""
        listed = terms.listed
        if listed == self.terms.listed:
            return self
        places = torch.tensor([listed.index(term) for term in self.terms.listed], device=self.low.device)
        first = self.weights[0]
        spread = (places == torch.arange(len(listed), device=places.device)[:, None]).to(first)
        once = spread * (spread.cumsum(1) == 1)  # a term that is read twice keeps its first shift
        shift = self.shift @ once.T
        bias = self.biases[0] + (shift @ spread - self.shift) @ first
        weights = (spread @ first, *self.weights[1:])
        return replace(self, terms=terms, shift=shift, weights=weights, biases=(bias, *self.biases[1:]))

    def followed_by(self, later: Self) -> Self:
        if not len(self):
            return later
        terms = self.terms.joined(later.terms)
        self, later = self.reading(terms), later.reading(terms)
        weights = tuple(map(torch.cat, zip(self.weights, later.weights, strict=True)))
        biases = tuple(map(torch.cat, zip(self.biases, later.biases, strict=True)))
        return replace(self, shift=torch.cat([self.shift, later.shift]), weights=weights, biases=biases)
