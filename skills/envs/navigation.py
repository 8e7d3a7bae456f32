"""Visit goals in order, with any body that has a position."""

from collections.abc import Collection
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wurl.errors import WurlError
from wurl.skills.config.options import Route
from wurl.skills.envs.base import BatchEnv, Outcome, unbounded
from wurl.skills.envs.wrappers import Wrapper

GOAL_REWARD = 50.0


class Navigation(Wrapper):
    """The observation is the body's, followed by the offset from the body to its current goal.

    The route's goals are points, or a number of them that each episode draws afresh.
    """

    def __init__(self, body: BatchEnv, route: Route) -> None:
        super().__init__(body)
        goals = route.goals
        self.width = len(body.position_columns)
        if not self.width:
            raise WurlError("goals need an environment with a position; name it with --position when you pretrain")
        self.drawn = isinstance(goals, int)
        points = np.zeros((goals, self.width)) if isinstance(goals, int) else np.array(goals, np.float32)
        if points.shape[1] != self.width:
            raise WurlError(f"each goal needs {self.width} numbers, as the position has; got {points.shape[1]}")
        self.step_reward = route.step_reward
        self.radius = route.radius
        self.reach = route.reach
        self.goals = self._tensor(points).expand(self.size, -1, -1)
        self.observation_space = unbounded(body.observation_size + self.width)
        self.column_names = [*body.column_names]
        self.offset_columns = slice(body.observation_size, self.observation_size)
        self.position_columns = [at + self.width * (at >= body.observation_size) for at in body.position_columns]
        self.column_names[body.observation_size : body.observation_size] = ["goal.x", "goal.y"][: self.width]
        if body.orientation:
            self.orientation = body.orientation._replace(offsets=(range(body.observation_size, self.observation_size),))
        self.reached = torch.zeros_like(self.age)
        self.rows = torch.arange(self.size, device=self.device)
        self._measure_route()
        self._observe()

    @property
    def progress(self) -> Tensor:
        """Minus the length of the straight route through the goals that are left."""
        return -self.state[:, self.offset_columns].norm(dim=1) - self.route_after[self.rows, self.reached]

    def _measure_route(self) -> None:
        legs = torch.nn.functional.pad(self.goals.diff(dim=1).norm(dim=2), (0, 2))
        self.route_after = legs.flip(1).cumsum(1).flip(1)

    def _offset(self) -> Tensor:
        return self.goals[self.rows, self.reached.clamp_max(self.goals.shape[1] - 1)] - self.body.position

    def _reset(self, rows: Tensor) -> None:
        self.body.reset(rows)
        self.reached = self.reached.masked_fill(rows, 0)
        if self.drawn:
            directions = torch.nn.functional.normalize(self._tensor(self.rng.normal(size=self.goals.shape)), dim=2)
            legs = directions * self._tensor(self.rng.uniform(0.5, 1, (*self.goals.shape[:2], 1)) * self.reach)
            self.goals = torch.where(rows[:, None, None], self.body.position[:, None] + legs.cumsum(1), self.goals)
            self._measure_route()
        self._observe()

    def reset_like(self, leaders: np.ndarray) -> None:
        self.reset()
        self.body.reset_like(leaders)
        self.goals = self.goals[leaders]
        self._measure_route()
        self._observe()

    def _observe(self) -> None:
        body = self.body
        self.state = torch.cat([body.observation, self._offset(), body.state[:, body.observation_size :]], 1)

    def _step(self, action: Tensor) -> Outcome:
        outcome = self.body.step(action)
        count = self.goals.shape[1]
        arrived = (self._offset().norm(dim=1) <= self.radius) & (self.reached < count)
        self.reached = self.reached + arrived
        self._observe()
        finished = self.reached == count
        reward = GOAL_REWARD * arrived + self.step_reward
        return outcome._replace(reward=reward, terminated=outcome.terminated | finished, success=finished.float())

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"reached": self.reached, "goals": self.goals}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.reached = saved["reached"]
        self.goals = saved["goals"]
        self._measure_route()
        super().load_state_dict(saved)

    def observe_only(self, columns: Collection[int], rewarded: bool) -> None:
        super().observe_only(columns, rewarded=False)
