"""Skills as the actions of a batched environment."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from wurl.hrl.library import Skills, check_task
from wurl.skills.envs.base import BatchEnv, Outcome


class SkillEnv(BatchEnv):
    """A step runs a skill for `horizon` steps of the task, and earns their discounted rewards.

    Where the episode ends sooner, the reward, the state and the duration are those of that moment.
    `guidance` adds that much reward for each unit of the task's own measure of progress, where it has one.
    """

    def __init__(
        self,
        task: BatchEnv,
        skills: Skills,
        horizon: int,
        discount: float = 1,
        guidance: float = 0,
        columns: Sequence[int] = (),
    ) -> None:
        super().__init__(task.size, 0)
        self.columns = check_task(skills, task.observation_space, task.action_space, columns)
        self.task, self.skills, self.horizon, self.discount, self.guidance = task, skills, horizon, discount, guidance
        self.observation_space, self.state, self.releases_gil = task.observation_space, task.state, task.releases_gil
        self.earned: deque[Tensor] = deque(maxlen=2**12)  # the task's own undiscounted reward of the latest steps

    def _reset(self, rows: Tensor) -> None:
        self.task.reset(rows)
        self.state = self.task.state

    def _step(self, action: Tensor) -> Outcome:
        task, numbers = self.task, action.numpy()
        total, duration, running = self.no_reward, torch.zeros_like(self.age), ~self.never
        terminated = truncated = fallen = self.never
        earned = self.no_reward
        for step in range(self.horizon):
            before = task.progress
            outcome = task.step(torch.from_numpy(self.skills.act(task.state.numpy()[:, self.columns], numbers)))
            reward = torch.add(outcome.reward, task.progress - before, alpha=self.guidance)
            total, duration = torch.add(total, reward * running, alpha=self.discount**step), duration + running
            earned = torch.addcmul(earned, outcome.reward, running)
            self.state = torch.where(running[:, None], task.state, self.state)
            terminated = terminated | (running & outcome.terminated)
            truncated = truncated | (running & outcome.truncated)
            fallen = fallen | (running & outcome.fallen)
            running = ~(terminated | truncated)
            task.reset(outcome.terminated | outcome.truncated)  # a simulation that is over idles in a spare episode
        self.earned.append(earned)
        return Outcome(total, terminated, truncated, fallen, duration)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"task": self.task.state_dict()}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.task.load_state_dict(saved["task"])
        super().load_state_dict(saved | {"state": self.task.state})

    def use_draft_physics(self, draft: bool) -> None:
        self.task.use_draft_physics(draft)

    def close(self) -> None:
        self.task.close()
