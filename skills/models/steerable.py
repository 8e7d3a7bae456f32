"""A policy that is told where to bring the features."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from wurl.skills.models.frozen import Frozen, Terms
from wurl.skills.models.networks import StackedMLP
from wurl.skills.models.normalisers import Normaliser
from wurl.skills.models.state import Stateful


class CommandInputs:
    """What a network sees: some columns of the state, the command and, if those hold the features, the way to it."""

    def __init__(self, columns: list[int], features: list[int], statistics: Normaliser, standardise: bool) -> None:
        """`statistics` are those of whole states."""
        device = statistics.mean.device
        self.columns = torch.tensor(columns, device=device)
        self.features = torch.tensor(features, device=device)
        self.statistics = statistics
        self.standardise = standardise
        among = (self.columns[:, None] == self.features).float()
        is_seen = [feature in columns for feature in features]
        self.picks = among[:, is_seen]  # [columns, features that are seen]
        self.seen = torch.eye(len(features), device=device)[:, is_seen]
        self.width = len(columns) + len(features) + self.seen.shape[1]

    @property
    def unit(self) -> Tensor:
        """Of each feature: their common spread, so that distance keeps its shape, or else each one's own."""
        variance = self.statistics.variance[self.features]
        return (variance if self.standardise else variance.mean().expand_as(variance)).sqrt().float().clamp_min(1e-9)

    def affine(self) -> tuple[Tensor, Tensor]:
        """The shift and the matrix that give the inputs from those columns followed by the command."""
        mean = self.statistics.mean
        per_unit = torch.diag(1 / self.unit)
        plain = torch.block_diag(torch.diag(self.statistics.scale[self.columns]), per_unit)
        offsets = torch.cat([-self.picks, self.seen]) @ (self.seen.T @ per_unit @ self.seen)
        return torch.cat([mean[self.columns], mean[self.features]]), torch.cat([plain, offsets], 1)

    def __call__(self, state: Tensor, command: Tensor, affine: tuple[Tensor, Tensor]) -> Tensor:
        return (torch.cat([state.index_select(-1, self.columns), command], -1) - affine[0]) @ affine[1]

    @torch.no_grad()
    def freeze(self, network: StackedMLP, observation_size: int, low: Tensor, high: Tensor) -> Frozen:
        """One policy, of the observation followed by the command."""
        shift, matrix = self.affine()
        columns = [*self.columns.tolist(), *range(observation_size, observation_size + len(self.features))]
        weights = (matrix @ network.weights[0], *(weight.clone() for weight in network.weights[1:]))
        biases = tuple(bias.clone() for bias in network.biases)
        return Frozen(
            Terms.of(columns, device=low.device), shift[None, None], weights, biases, low, high, squashed=True
        )


@dataclass
class Steerable(Stateful):
    saved = ("policy", "places")

    policy: Frozen  # of the observation followed by the command
    places: Tensor  # [n, d]: commands spread evenly over what it has reached

    def to(self, device: torch.device) -> Self:
        return type(self)(self.policy.to(device), self.places.to(device))

    def skills(self, commands: Tensor) -> Frozen:
        """A skill for each of the commands [k, d], which goes into its first biases."""
        policy = self.policy
        count, width = commands.shape
        first = policy.weights[0]
        commanded = policy.biases[0] + (commands[:, None] - policy.shift[..., -width:]) @ first[:, -width:]
        weights = tuple(layer.expand(count, -1, -1) for layer in (first[:, :-width], *policy.weights[1:]))
        biases = (commanded, *(layer.expand(count, -1, -1) for layer in policy.biases[1:]))
        terms = replace(policy.terms, columns=policy.terms.columns[:-width])
        shift = policy.shift[..., :-width].expand(count, -1, -1)
        return replace(policy, terms=terms, shift=shift, weights=weights, biases=biases)
