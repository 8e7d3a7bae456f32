"""What the networks see while they train, and how that folds into a frozen policy."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import pad

from wurl.errors import WurlError
from wurl.skills.envs.base import BatchEnv, Orientation
from wurl.skills.models.frozen import Frozen, Terms
from wurl.skills.models.networks import StackedMLP
from wurl.skills.models.normalisers import Normaliser
from wurl.skills.models.state import Stateful


class Inputs(Stateful):
    """Chosen columns of the state, normalised. With a `frame`, they are the same whichever way the body faces."""

    saved = ("normaliser",)

    def __init__(
        self, columns: Sequence[int], device: torch.device, frame: Orientation | None = None, code_width: int = 0
    ) -> None:
        self.terms = Terms.of(columns, device=device)
        self.mixing = torch.eye(len(columns), device=device)
        self.per_skill: tuple[Tensor, Tensor] | None = None  # an affine map: [k, terms, width] and [k, 1, width]
        if frame:
            self.terms, self.mixing = _without_heading(columns, frame, device)
            self.set_codes(self.mixing.new_zeros(1, 1, 0))
        self.normaliser = Normaliser(self.mixing.shape[1] + code_width, device)

    def set_codes(self, codes: Tensor) -> None:
        """Each skill's code [k, 1, c], as more inputs."""
        turns = pad(self.mixing[None], (0, codes.shape[2]))
        self.per_skill = turns, pad(codes, (self.mixing.shape[1], 0)).to(self.mixing)

    @property
    def width(self) -> int:
        return len(self.normaliser.mean)

    def __call__(self, state: Tensor) -> Tensor:
        """States [k, batch, columns] as network inputs [k, batch, width]."""
        return self.normaliser(self._raw(state))

    def update(self, state: Tensor) -> None:
        self.normaliser.update(self._raw(state))

    def _raw(self, state: Tensor) -> Tensor:
        terms = self.terms(state)
        return terms if self.per_skill is None else terms @ self.per_skill[0] + self.per_skill[1]

    @torch.no_grad()
    def freeze(self, network: StackedMLP, count: int) -> Frozen:
        """These inputs followed by the network, as `count` plain MLPs with unbounded outputs."""
        weights = [weight.expand(count, -1, -1).clone() for weight in network.weights]
        biases = [bias.expand(count, -1, -1).clone() for bias in network.biases]
        shift = self.normaliser.mean.expand(count, 1, -1)
        weights[0] = self.normaliser.scale[:, None] * weights[0]
        if self.per_skill is not None:
            turns, codes = self.per_skill
            biases[0] = biases[0] + (codes - shift) @ weights[0]
            weights[0] = turns @ weights[0]
            shift = turns.new_zeros(count, 1, turns.shape[1])
        high = torch.full_like(biases[-1][0, 0], torch.inf)
        return Frozen(self.terms, shift.clone(), tuple(weights), tuple(biases), -high, high, smooth=network.smooth)


class CompassInputs(Inputs):
    """The same whichever way the body faces, but for each skill's code: a direction, as the body sees it."""

    def __init__(self, columns: Sequence[int], frame: Orientation, device: torch.device) -> None:
        super().__init__(columns, device, frame, 2)
        pairs, self.to_yaw = yaw_pairs(frame.quaternion[0], frame.quaternion[3], device)
        self.first = len(self.terms.columns) + self.terms.pairs.shape[1]
        self.terms = replace(self.terms, pairs=torch.cat([self.terms.pairs, pairs], 1))

    def set_codes(self, codes: Tensor) -> None:
        plain = pad(self.mixing, (0, codes.shape[2])).expand(len(codes), -1, -1)
        if codes.shape[2]:
            turned = pad(self.to_yaw @ seen_by_body(codes[:, 0]), (self.mixing.shape[1], 0))
            plain = torch.cat([plain[:, : self.first], turned, plain[:, self.first :]], 1)
        self.per_skill = plain, torch.zeros_like(plain[:, :1])


class FixedInputs(Inputs):
    """What frozen policies read, normalised once and for all by some typical states."""

    def __init__(self, terms: Terms, states: Tensor) -> None:
        self.terms = terms
        self.per_skill = None
        self.normaliser = Normaliser(len(terms.listed), states.device)
        self.normaliser.update(terms(states))

    def update(self, state: Tensor) -> None:
        """New statistics would change what the policies do."""

    def thaw(self, policies: Frozen) -> list[Tensor]:
        """The inverse of `freeze`, for policies that differ in their first weights and their biases alone."""
        unit = policies if policies.squashed else policies.spanning_unit()
        first, *later = unit.weights
        scale = self.normaliser.scale
        bias = unit.biases[0] + (self.normaliser.mean - unit.shift) @ first
        weights = first * torch.where(scale > 0, 1 / scale, 0)[:, None], *(weight[:1] for weight in later)
        return [own.clone(memory_format=torch.contiguous_format) for own in (*weights, bias, *unit.biases[1:])]


def yaw_pairs(w: int, z: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Products [2, 3] of a quaternion's columns, and the matrix [3, 2] that makes of them the yaw's cosine and sine."""
    return torch.tensor([[w, z, w], [w, z, z]], device=device), torch.tensor([[1, 0], [-1, 0], [0, 2.0]], device=device)


def seen_by_body(vectors: Tensor) -> Tensor:
    """[k, 2, 2]: from the cosine and sine of a body's yaw to the forward and leftward parts of vectors [k, 2]."""
    x, y = vectors.unbind(1)
    return torch.stack([vectors, torch.stack([y, -x], 1)], 2)


def _without_heading(columns: Sequence[int], frame: Orientation, device: torch.device) -> tuple[Terms, Tensor]:
    """Terms, and the matrix that mixes them into inputs which a turn about the vertical leaves alone.

    Such a turn multiplies u = w + iz and x + iy of the quaternion by one phase, and a vector v in the plane by its
    square. So |u|², conj(u) (x + iy) and conj(u)² v stay the same.
    """
    w, x, y, z = frame.quaternion
    vectors = [vector for vector in (frame.velocity, *frame.offsets) if set(vector) <= set(columns)]
    plain = [column for column in columns if not any(column in part for part in (frame.quaternion, *vectors))]
    pairs = [(w, w), (z, z), (w, x), (z, y), (w, y), (z, x)]
    triples = [(*pair, column) for vector in vectors for column in vector for pair in ((w, w), (z, z), (w, z))]
    tilt = torch.tensor([[1, 1, 0, 0, 0, 0], [0, 0, 1, 1, 0, 0], [0, 0, 0, 0, 1, -1.0]]).T
    turned = torch.tensor([[1, -1, 0, 0, 0, 2], [0, 0, -2, 1, -1, 0.0]]).T
    mixing = torch.block_diag(torch.eye(len(plain)), tilt, *[turned] * len(vectors))
    return Terms.of(plain, pairs, triples, device), mixing.to(device)


def heading_frame(env: BatchEnv, columns: Sequence[int]) -> tuple[list[int], Orientation]:
    """Those of the columns that a body-frame network may see: not the position, nor forces in the world's axes."""
    kept = [column for column in columns if column not in (*env.position_columns, *env.contact_columns)]
    if env.orientation is None or not {*env.orientation.quaternion} <= set(kept):
        raise WurlError("frame 'body' and steering a free body need a built-in or MJCF one that sees its orientation")
    return kept, env.orientation
