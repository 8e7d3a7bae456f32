"""What the networks see while they train, and how that folds into a frozen policy."""

from collections.abc import Sequence

import torch
from torch import Tensor

from wurl.errors import WurlError
from wurl.skills.envs.base import BatchEnv, Orientation
from wurl.skills.frozen import Frozen, Terms
from wurl.skills.networks import Normaliser, StackedMLP


class View:
    """Chosen columns of the state, normalised."""

    def __init__(self, columns: Sequence[int], device: torch.device) -> None:
        chosen = torch.tensor(columns, dtype=torch.long, device=device)
        self.terms, self.normaliser = Terms(chosen, chosen[:0], chosen[:0]), Normaliser(len(columns), device)
        self.per_skill: tuple[Tensor, Tensor] | None = None  # an affine map: [k, terms, width] and [k, 1, width]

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
        return terms if self.per_skill is None else torch.baddbmm(self.per_skill[1], terms, self.per_skill[0])

    @torch.no_grad()
    def freeze(self, network: StackedMLP, count: int) -> Frozen:
        """This view followed by the network, as `count` plain MLPs with unbounded outputs."""
        weights = [weight.expand(count, -1, -1).clone() for weight in network.weights]
        biases = [bias.expand(count, -1, -1).clone() for bias in network.biases]
        shift = self.normaliser.mean.expand(count, 1, -1)
        weights[0] = self.normaliser.scale[:, None] * weights[0]
        if self.per_skill is not None:
            turns, codes = self.per_skill
            biases[0], weights[0] = biases[0] + (codes - shift) @ weights[0], turns @ weights[0]
            shift = torch.zeros_like(turns[:, None, :, 0])
        high = torch.full_like(biases[-1][0, 0], torch.inf)
        return Frozen(self.terms, shift.clone(), tuple(weights), tuple(biases), -high, high)


class CodedView(View):
    """More inputs tell the network which skill it is playing."""

    def __init__(self, columns: Sequence[int], device: torch.device, code_width: int = 1) -> None:
        super().__init__(columns, device)
        self.normaliser = Normaliser(len(columns) + code_width, device)

    def tell(self, codes: Tensor, turns: Tensor | None = None) -> None:
        """Each skill's code [k, 1, c], and a linear map [k, terms, width - c] of what else it sees."""
        rest, device, pad = self.width - codes.shape[2], self.terms.columns.device, torch.nn.functional.pad
        turns = torch.eye(rest).expand(len(codes), -1, -1) if turns is None else turns
        self.per_skill = pad(turns, (0, codes.shape[2])).to(device), pad(codes, (rest, 0)).to(device)


class TurnedView(CodedView):
    """Each skill sees the world turned by its own heading, so that one gait serves for every direction.

    The orientation is shown as a rotation matrix, which, unlike a quaternion, is the same after a full turn.
    The code tells the skill with no heading to stand still.
    """

    def __init__(self, columns: Sequence[int], orientation: Orientation | None, device: torch.device) -> None:
        if orientation is None or not {*orientation.quaternion, *orientation.velocity} <= set(columns):
            raise WurlError("sharing 'gait' needs a built-in free body that sees its orientation and velocity")
        plain = [column for column in columns if column not in orientation.quaternion]
        super().__init__(plain, device)
        quaternion = torch.tensor(orientation.quaternion, device=device)
        self.terms = Terms(self.terms.columns, quaternion.repeat_interleave(4), quaternion.repeat(4))
        self.normaliser, self.velocity = Normaliser(len(plain) + 10, device), plain.index(orientation.velocity[0])

    def face(self, headings: Sequence[complex]) -> None:
        """Unit vectors, or 0 for no heading."""
        rests = torch.tensor([float(not heading) for heading in headings]).view(-1, 1, 1)
        self.tell(rests, torch.stack([self._turn(complex(heading or 1)) for heading in headings]))

    def _turn(self, heading: complex) -> Tensor:
        cos, sin, plane = heading.real, heading.imag, slice(self.velocity, self.velocity + 2)
        turn = torch.tensor([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        plain = torch.eye(len(self.terms.columns))
        plain[plane, plane] = turn[:2, :2].T
        return torch.block_diag(plain, (turn @ _rotation_from_products()).reshape(16, 9))


def _rotation_from_products() -> Tensor:
    """C [4, 4, 3, 3] with R = sum_ab q_a q_b C[a, b], from R = (w² - v·v) I + 2 v vᵀ + 2 w cross(v), q = (w, v)."""
    eye, coefficients = torch.eye(3), torch.zeros(4, 4, 3, 3)
    coefficients[0, 0] = eye
    coefficients[1:, 1:] = 2 * torch.einsum("ai,bj->abij", eye, eye) - torch.einsum("ab,ij->abij", eye, eye)
    coefficients[0, 1:] = 2 * torch.linalg.cross(eye[:, None], eye[None]).mT
    return coefficients


def visible_columns(env: BatchEnv, ignore: Sequence[int]) -> list[int]:
    columns = sorted(set(range(env.observation_size)) - set(checked_columns("ignore", ignore, env)))
    if not columns:
        raise WurlError(f"ignore hides all {env.observation_size} columns of the observation; leave at least one")
    return columns


def feature_columns(env: BatchEnv, features: str | Sequence[int]) -> list[int]:
    """The columns of the state in which distance is measured."""
    if features == "position" and not env.position_columns:
        raise WurlError("features is 'position', but this environment reports none; give columns such as 0,1")
    if features == "learned":  # contact forces flicker, and reading them would slow the physics
        return [column for column in range(env.state.shape[1]) if column not in env.contact_columns]
    if isinstance(features, str):
        return list(env.position_columns if features == "position" else range(env.observation_size))
    return checked_columns("features", features, env)


def checked_columns(option: str, columns: Sequence[int], env: BatchEnv) -> list[int]:
    if columns and max(columns) >= env.observation_size:
        last = env.observation_size - 1
        raise WurlError(f"{option} names column {max(columns)}, but the observation has columns 0 to {last}")
    return list(dict.fromkeys(columns))
