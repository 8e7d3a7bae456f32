"""The one batched stepping interface."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

CPU = torch.device("cpu")

Box = tuple[tuple[float, float], tuple[float, float]]  # x range, y range


class Outcome(NamedTuple):
    """What one step did to each simulation."""

    reward: Tensor
    terminated: Tensor
    truncated: Tensor
    fallen: Tensor  # terminated by failure, or lying on its back in an environment that plays on
    duration: Tensor  # steps of the underlying environment: 1, unless an action is a whole skill
    success: Tensor  # 1 or 0, if the episode were to end now; NaN if the task does not say


class Orientation(NamedTuple):
    """The observation columns that change when a free body is turned about the vertical, and its size."""

    quaternion: range
    velocity: range
    radius: float
    offsets: tuple[range, ...] = ()  # other vectors in the plane, such as the way to a goal


class BatchEnv(ABC):
    """`size` simulations stepped together. Nothing resets by itself, so `state` after a step is the true next state.

    A row of `state` is the float32 observation, followed by the position where the observation leaves that out.
    """

    observation_space: spaces.Box
    action_space: spaces.Box
    choices: spaces.Discrete | None = None  # if set, an action is a score for each of them, and the highest is taken
    state: Tensor
    column_names: list[str]  # of the state
    action_names: Sequence[str] = ()
    position_columns: Sequence[int] = ()
    object_columns: range = range(0)  # the position of something that the body can move
    contact_columns: range = range(0)
    orientation: Orientation | None = None
    walls: tuple[Box, ...] = ()  # for maps
    control_period: float | None = None  # seconds that a step stands for
    releases_gil = False  # if so, learning can go on while it steps

    def __init__(self, size: int, seed: int, device: torch.device = CPU) -> None:
        self.size = size
        self.device = device
        self.time_limit = 2**62
        self.rng = np.random.default_rng(seed)
        self.age = torch.zeros(size, dtype=torch.long, device=device)
        self.never = torch.zeros(size, dtype=torch.bool, device=device)
        self.no_reward = torch.zeros(size, device=device)
        self.unknown = torch.full((size,), torch.nan, device=device)
        self.one_step = torch.ones(size, dtype=torch.long, device=device)

    @property
    def observation_size(self) -> int:
        return self.observation_space.shape[0]

    @property
    def observation(self) -> Tensor:
        return self.state[:, : self.observation_size]

    @property
    def position(self) -> Tensor:
        return self.state[:, self.position_columns]

    @property
    def progress(self) -> Tensor:
        """A measure that rises as a task is carried out, which may guide a controller's training. Optional."""
        return self.no_reward

    @property
    def declared_actions(self) -> spaces.Box | spaces.Discrete:
        return self.action_space if self.choices is None else self.choices

    def as_action(self, actions: np.ndarray) -> Tensor:
        """What `step` takes for an exported model's actions."""
        if self.choices is not None and actions.ndim == 1:
            return 2 * torch.eye(int(self.choices.n))[actions - self.choices.start] - 1
        return torch.from_numpy(actions)

    def working_range(self, swing: float) -> spaces.Box:
        """The actions that keep position servos within `swing` radians of the start pose. Optional."""
        return self.action_space

    def reset(self, rows: Tensor | None = None) -> None:
        """Start a new episode where the mask `rows` is set, or everywhere."""
        rows = ~self.never if rows is None else rows
        if rows.is_cpu and not rows.any():  # on a GPU, asking would stall the device
            return
        self.age = self.age.masked_fill(rows, 0)
        self._reset(rows)

    def reset_like(self, leaders: np.ndarray) -> None:
        """Start new episodes everywhere, row i exactly as row `leaders[i]` does. Override it if starts are random."""
        self.reset()

    def step(self, action: Tensor) -> Outcome:
        outcome = self._step(action)
        self.age = self.age + outcome.duration
        return outcome._replace(truncated=outcome.truncated | (self.age >= self.time_limit))

    @abstractmethod
    def _reset(self, rows: Tensor) -> None:
        """Replace `state` by a new tensor in which `rows` start afresh."""

    @abstractmethod
    def _step(self, action: Tensor) -> Outcome:
        """Replace `state` by a new tensor, one step on."""

    def state_dict(self) -> dict[str, Any]:
        """What `load_state_dict` needs to carry on from here, as tensors and plain values."""
        return {"state": self.state, "age": self.age, "rng": self.rng.bit_generator.state}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.state = saved["state"]
        self.age = saved["age"]
        self.rng.bit_generator.state = saved["rng"]

    def risk(self, state: Tensor) -> Tensor:
        """How near states [..., columns] are to a fall, from 0 to about 1. Optional."""
        return torch.zeros_like(state[..., 0])

    def reseed(self) -> None:  # noqa: B027
        """Seed any randomness of its own from `rng`. Optional."""

    def hand_over(self, rows: Tensor) -> None:  # noqa: B027
        """Leave `rows` where they are, but moving as another skill might have left them. Optional."""

    def bump(self, rows: Tensor) -> None:  # noqa: B027
        """Jolt `rows` as running into something would. Optional."""

    def observe_only(self, columns: Collection[int], rewarded: bool) -> None:  # noqa: B027
        """Promise to read only these columns, and the reward if `rewarded`, so the rest may be skipped. Optional."""

    def use_draft_physics(self, draft: bool) -> None:  # noqa: B027
        """Switch to or from a cheaper approximation of the dynamics. Optional."""

    def close(self) -> None:  # noqa: B027
        """Release the simulators. Optional."""

    def _tensor(self, array: Any, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.as_tensor(array, dtype=dtype, device=self.device)


def named_columns(env: BatchEnv, name: str) -> list[int]:
    """'qpos' names qpos.knee and qpos.root[0] alike."""
    return [at for at, own in enumerate(env.column_names) if own == name or own.startswith((f"{name}.", f"{name}["))]


def unbounded(width: int) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, (width,), np.float32)
