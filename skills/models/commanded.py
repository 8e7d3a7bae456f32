"""The inputs of a network that is told where to bring the features."""

import torch
from torch import Tensor

from wurl.skills.models.frozen import Frozen, Terms
from wurl.skills.models.networks import StackedMLP
from wurl.skills.models.normalisers import Normaliser
from wurl.skills.models.state import Stateful


class CommandInputs(Stateful):
    """What a network sees: some columns of the state, the command and, if those hold the features, the way to it."""

    saved = ("hand",)

    def __init__(
        self, columns: list[int], features: list[int], statistics: Normaliser, standardise: bool, pushes: bool
    ) -> None:
        """`statistics` are those of whole states. If it `pushes`, it also sees the way from the features to `hand`."""
        device = statistics.mean.device
        self.columns = torch.tensor(columns, device=device)
        self.features = torch.tensor(features, device=device)
        self.statistics = statistics
        self.standardise = standardise
        among = (self.columns[:, None] == self.features).float()
        is_seen = [feature in columns for feature in features]
        self.picks = among[:, is_seen]  # [columns, features that are seen]
        self.seen = torch.eye(len(features), device=device)[:, is_seen]
        self.pushes = pushes
        self.hand = torch.full_like(self.features, -1)  # its columns, once they are known
        self.width = len(columns) + len(features) + self.seen.shape[1] * (1 + pushes)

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
        per_unit = self.seen.T @ per_unit @ self.seen
        offsets = torch.cat([-self.picks, self.seen]) @ per_unit
        shift = mean[self.columns]
        if self.pushes:  # what counts is far finer than the hand's own spread
            hand = (self.columns[:, None] == self.hand).float() @ self.seen
            reach = (hand - self.picks) * hand.sum(0)
            offsets = torch.cat([offsets, torch.cat([reach, 0 * self.seen]) @ per_unit], 1)
            shift = shift - hand @ (shift @ reach)
        return torch.cat([shift, mean[self.features]]), torch.cat([plain, offsets], 1)

    def __call__(self, state: Tensor, command: Tensor, affine: tuple[Tensor, Tensor]) -> Tensor:
        return (torch.cat([state.index_select(-1, self.columns), command], -1) - affine[0]) @ affine[1]

    def thaw(self, policy: Frozen) -> list[Tensor]:
        """The inverse of `freeze`: a network's weights, then its biases."""
        shift, matrix = self.affine()
        first = torch.linalg.pinv(matrix.double()).float() @ policy.weights[0]
        bias = policy.biases[0] + (shift - policy.shift) @ policy.weights[0]
        return [first, *policy.weights[1:], bias, *policy.biases[1:]]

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
