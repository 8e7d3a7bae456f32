"""The inputs of a network that finds its way to a goal among walls."""

from collections.abc import Sequence

import torch
from torch import Tensor

from wurl.estimators.coupling import random_directions
from wurl.skills.models.frozen import Frozen
from wurl.skills.models.inputs import Inputs
from wurl.skills.models.networks import StackedMLP

LINES = 24  # across the space, for the place and for the goal each
STEEPNESS = 4  # of a ramp at such a line, for each unit of spread
OFFSET_STEEPNESS = 1, 3, 9


class GoalInputs(Inputs):
    """The columns, then ramps from -1 to 1: which side of some lines the place and the goal are on, and their offset.

    A ramp is the difference of two ReLUs, so these inputs freeze into one more layer of a plain MLP.
    """

    def __init__(self, columns: Sequence[int], sides: Tensor, generator: torch.Generator) -> None:
        """`sides` [2, d] are the columns of the place and of the goal."""
        super().__init__(sorted({*columns, *sides.flatten().tolist()}), generator.device)
        place, goal = ((self.terms.columns[:, None] == side).float() for side in sides)  # [terms, d]
        self.place = place
        self.either = place + goal
        directions = STEEPNESS * random_directions(LINES, place[0], generator).T
        offsets = [(goal - place) * steepness for steepness in OFFSET_STEEPNESS]
        self.slopes = torch.cat([place @ directions, goal @ directions, *offsets], 1)
        crossings = STEEPNESS * torch.linspace(-1.5, 1.5, LINES).repeat(2)
        self.crossings = torch.nn.functional.pad(crossings, (0, self.slopes.shape[1] - len(crossings)))

    @property
    def width(self) -> int:
        return sum(self.slopes.shape)

    def __call__(self, state: Tensor) -> Tensor:
        terms = self.terms(state)
        matrix, bias = self._ramps()
        return torch.cat([self.normaliser(terms), (terms @ matrix + bias).clamp_(-1, 1)], -1)

    @torch.no_grad()
    def freeze(self, network: StackedMLP, count: int) -> Frozen:
        matrix, bias = self._ramps()
        plain = torch.diag(self.normaliser.scale)
        shift = self.normaliser.mean
        bias = bias + shift @ matrix
        first = torch.cat([plain, matrix, -plain, matrix], 1)
        first_bias = torch.cat([0 * shift, bias + 1, 0 * shift, bias - 1])
        weight = network.weights[0]
        weights = first[None], torch.cat([weight, -weight], 1), *network.weights[1:]
        biases = first_bias[None, None], network.biases[0] - weight[:, len(shift) :].sum(1, True), *network.biases[1:]
        high = torch.full_like(biases[-1][0, 0], torch.inf)
        return Frozen(self.terms, shift[None, None], weights, biases, -high, high)[torch.zeros(count, dtype=torch.long)]

    def _ramps(self) -> tuple[Tensor, Tensor]:
        """The place and the goal are both measured from the place's mean, in units of its spread."""
        spread = (self.normaliser.variance.float() @ self.place).mean().sqrt().clamp_min(1e-9)
        matrix = self.slopes / spread
        return matrix, self.crossings - self.either @ (self.normaliser.mean @ self.place) @ matrix
