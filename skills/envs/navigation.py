"""Visit goals in order."""

import math
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from wurl.skills.envs.base import BatchEnv, Outcome, unbounded

GOAL_RADIUS, GOAL_REWARD = 1.0, 50.0


class Navigation(BatchEnv):
    """The observation is the body's, followed by the offset from the body to its current goal."""

    def __init__(self, body: BatchEnv, goals: Sequence[tuple[float, float]], step_reward: float) -> None:
        super().__init__(body.size, 0, body.device)
        self.body, self.goals, self.step_reward, self.rng = body, self._tensor(goals), step_reward, body.rng
        self.observation_space, self.action_space = unbounded(body.observation_size + 2), body.action_space
        self.position_columns, self.contact_columns = body.position_columns, body.contact_columns
        self.releases_gil, self.control_period = body.releases_gil, body.control_period
        legs = [math.dist(*leg) for leg in pairwise(goals)]
        self.route_after = self._tensor([sum(legs[goal:]) for goal in range(len(goals) + 1)])
        self.reached = torch.zeros_like(self.age)

    @property
    def progress(self) -> Tensor:
        """Minus the length of the straight route through the goals that are left."""
        return -self.state[:, -2:].norm(dim=1) - self.route_after[self.reached]

    def _offset(self) -> Tensor:
        return self.goals[self.reached.clamp_max(len(self.goals) - 1)] - self.body.position

    def _reset(self, rows: Tensor) -> None:
        self.body.reset(rows)
        self.reached = self.reached.masked_fill(rows, 0)
        self._observe()

    def reset_in_pairs(self) -> None:
        self.reset()
        self.body.reset_in_pairs()
        self._observe()

    def _observe(self) -> None:
        self.state = torch.cat([self.body.observation, self._offset()], 1)

    def _step(self, action: Tensor) -> Outcome:
        outcome = self.body.step(action)
        arrived = (self._offset().norm(dim=1) <= GOAL_RADIUS) & (self.reached < len(self.goals))
        self.reached = self.reached + arrived
        self._observe()
        finished = self.reached == len(self.goals)
        return outcome._replace(
            reward=GOAL_REWARD * arrived + self.step_reward, terminated=outcome.terminated | finished
        )

    def saved(self) -> dict[str, Any]:
        return super().saved() | {"body": self.body, "reached": self.reached}

    def resume(self, **saved: Any) -> None:
        super().resume(**saved)
        self.reached = saved["reached"]

    def observe_only(self, columns: Collection[int], rewarded: bool) -> None:
        self.body.observe_only(columns, rewarded=False)

    def use_draft_physics(self, draft: bool) -> None:
        self.body.use_draft_physics(draft)
