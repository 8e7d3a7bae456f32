"""What the networks see while they train, and how that folds into a frozen policy."""

from collections.abc import Sequence
from itertools import product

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

    def set_codes(self, codes: Tensor, turns: Tensor | None = None) -> None:
        """Each skill's code [k, 1, c], as more inputs, and a linear map [k, terms, width - c] of what else it sees."""
        turns = self.mixing[None] if turns is None else turns
        self.per_skill = (
            pad(turns, (0, codes.shape[2])).to(self.mixing),
            pad(codes, (turns.shape[2], 0)).to(self.mixing),
        )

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


class TurnedInputs(Inputs):
    """Each skill sees the world turned by its own heading, so that one gait serves for every direction.

    The orientation is shown as a rotation matrix, which, unlike a quaternion, is the same after a full turn.
    The code tells the skill with no heading to stand still.
    """

    def __init__(self, columns: Sequence[int], orientation: Orientation | None, device: torch.device) -> None:
        orientation = _seen(orientation, columns, "sharing 'gait'")
        plain = [column for column in columns if column not in orientation.quaternion]
        super().__init__(plain, device)
        self.terms = Terms.of(plain, list(product(orientation.quaternion, repeat=2)), device=device)
        self.normaliser = Normaliser(len(plain) + 10, device)
        self.velocity = plain.index(orientation.velocity[0])

    def face(self, headings: Sequence[complex]) -> None:
        """Unit vectors, or 0 for no heading."""
        rests = torch.tensor([float(not heading) for heading in headings]).view(-1, 1, 1)
        self.set_codes(rests, torch.stack([self._turn(complex(heading or 1)) for heading in headings]))

    def _turn(self, heading: complex) -> Tensor:
        cos, sin = heading.real, heading.imag
        plane = slice(self.velocity, self.velocity + 2)
        turn = torch.tensor([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        plain = torch.eye(len(self.terms.columns))
        plain[plane, plane] = turn[:2, :2].T
        return torch.block_diag(plain, (turn @ _rotation_from_products()).reshape(16, 9))


def _seen(orientation: Orientation | None, columns: Sequence[int], purpose: str) -> Orientation:
    if orientation is None or not {*orientation.quaternion, *orientation.velocity} <= set(columns):
        raise WurlError(f"{purpose} needs a built-in or MJCF free body that sees its orientation and velocity")
    return orientation


def _without_heading(columns: Sequence[int], frame: Orientation, device: torch.device) -> tuple[Terms, Tensor]:
    """Terms, and the matrix that mixes them into inputs which a turn about the vertical leaves alone.

    Such a turn multiplies u = w + iz and x + iy of the quaternion by one phase, and a vector v in the plane by its
    square. So |u|², conj(u) (x + iy) and conj(u)² v stay the same.
    """
    w, x, y, z = _seen(frame, columns, "frame 'body'").quaternion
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
    return kept, _seen(env.orientation, kept, "frame 'body'")


def _rotation_from_products() -> Tensor:
    """C [4, 4, 3, 3] with R = sum_ab q_a q_b C[a, b], from R = (w² - v·v) I + 2 v vᵀ + 2 w cross(v), q = (w, v)."""
    eye = torch.eye(3)
    coefficients = torch.zeros(4, 4, 3, 3)
    coefficients[0, 0] = eye
    coefficients[1:, 1:] = 2 * torch.einsum("ai,bj->abij", eye, eye) - torch.einsum("ab,ij->abij", eye, eye)
    coefficients[0, 1:] = 2 * torch.linalg.cross(eye[:, None], eye[None]).mT
    return coefficients
