"""Environments that add columns to another's state."""

from abc import abstractmethod
from collections.abc import Collection
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from wurl.errors import WurlError
from wurl.skills.config.functions import function_named
from wurl.skills.envs.base import BatchEnv, Outcome

FACTS = "observation_space", "action_space", "choices", "action_names", "control_period", "releases_gil", "orientation"
FACTS_OF_COLUMNS = "position_columns", "object_columns", "contact_columns"


class Wrapper(BatchEnv):
    def __init__(self, body: BatchEnv) -> None:
        super().__init__(body.size, 0, body.device)
        self.body = body
        self.rng = body.rng
        for name in (*FACTS, *FACTS_OF_COLUMNS):
            setattr(self, name, getattr(body, name))
        body.time_limit = self.time_limit  # the wrapper gets a limit of its own

    @abstractmethod
    def _observe(self) -> None:
        """Replace `state`, from the body's."""

    def _reset(self, rows: Tensor) -> None:
        self.body.reset(rows)
        self._observe()

    def reset_like(self, leaders: np.ndarray) -> None:
        self.reset()
        self.body.reset_like(leaders)
        self._observe()

    def _step(self, action: Tensor) -> Outcome:
        outcome = self.body.step(action)
        self._observe()
        return outcome

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"body": self.body.state_dict()}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        super().load_state_dict(saved)
        self.body.load_state_dict(saved["body"])
        self._observe()

    def risk(self, state: Tensor) -> Tensor:
        return self.body.risk(state)

    def working_range(self, swing: float) -> spaces.Box:
        return self.body.working_range(swing)

    def reseed(self) -> None:
        self.body.reseed()

    def hand_over(self, rows: Tensor) -> None:
        self.body.hand_over(rows)
        self._observe()

    def bump(self, rows: Tensor) -> None:
        self.body.bump(rows)
        self._observe()

    def observe_only(self, columns: Collection[int], rewarded: bool) -> None:
        self.body.observe_only(columns, rewarded)
        self._observe()

    def use_draft_physics(self, draft: bool) -> None:
        self.body.use_draft_physics(draft)

    def close(self) -> None:
        self.body.close()


class Computed(Wrapper):
    """Adds what a user's function makes of each flat observation."""

    def __init__(self, body: BatchEnv, name: str) -> None:
        super().__init__(body)
        self.name = name
        self.function = function_named(name, "features function", "observation")
        self._observe()
        added = range(self.state.shape[1] - body.state.shape[1])
        self.column_names = [*body.column_names, *(f"{name}[{column}]" for column in added)]

    def _observe(self) -> None:
        results = [self.function(row) for row in self.body.observation.cpu().numpy().copy()]
        try:
            values = np.array(results, np.float32).reshape(self.size, -1)
        except (TypeError, ValueError):
            values = np.empty((0, 0), np.float32)
        if not values.size or not np.isfinite(values).all():
            raise WurlError(f"{self.name} must return as many finite numbers each time; it returned {results[0]!r}")
        self.state = torch.cat([self.body.state, self._tensor(values)], 1)

    def observe_only(self, columns: Collection[int], rewarded: bool) -> None:
        """The function may read any column."""


class Odometer(Wrapper):
    """Adds how far a free body has gone forward and to its left, and turned, which counts as the arc of its rim."""

    def __init__(self, body: BatchEnv) -> None:
        super().__init__(body)
        if body.orientation is None:
            raise WurlError("the body frame needs a built-in body or an MJCF model whose root has a free joint")
        self.facing = body.orientation
        self.column_names = [*body.column_names, "motion.forward", "motion.sideways", "motion.turn"]
        self.travelled = torch.zeros(self.size, 3, device=self.device)
        self._observe()

    def _observe(self) -> None:
        self.state = torch.cat([self.body.state, self.travelled], 1)

    def _reset(self, rows: Tensor) -> None:
        self.travelled = self.travelled.masked_fill(rows[:, None], 0)
        super()._reset(rows)

    def _step(self, action: Tensor) -> Outcome:
        before = self.body.state
        outcome = self.body.step(action)
        moves = own_moves(self.body, before, self.body.state)
        self.travelled = self.travelled + moves * moves.new_tensor([1, 1, self.facing.radius])
        self._observe()
        return outcome

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.travelled = saved["state"][:, -3:]
        super().load_state_dict(saved)


def own_moves(env: BatchEnv, before: Tensor, after: Tensor) -> Tensor:
    """Steps of a free body as [..., 3]: forward, to its left, and radians anticlockwise."""
    assert env.orientation
    w, _, _, z = env.orientation.quaternion
    start, end = (torch.complex(state[..., w], state[..., z]).square().sgn() for state in (before, after))
    move = torch.complex(*(after - before)[..., list(env.position_columns)].unbind(-1)) * (start + end).sgn().conj()
    return torch.stack([move.real, move.imag, (end * start.conj()).angle()], -1)
