"""Skills as the actions of a batched environment."""

from collections import deque
from typing import Any

import torch
from torch import Tensor

from wurl.hrl.library import Skills
from wurl.skills.envs.base import BatchEnv, Outcome


class SkillEnv(BatchEnv):
    """A step runs a skill for `horizon` steps of the task, and earns their discounted rewards.

    Where the episode ends sooner, the reward, the state and the duration are those of that moment.
    `guidance` adds that much reward for each unit of the task's own measure of progress, where it has one.
    """

    def __init__(self, task: BatchEnv, skills: Skills, horizon: int, discount: float = 1, guidance: float = 0) -> None:
        """The skills read the task's whole observation."""
        super().__init__(task.size, 0)
        self.task = task
        self.skills = skills
        self.horizon = horizon
        self.discount = discount
        self.guidance = guidance
        self.observation_space = task.observation_space
        self.releases_gil = task.releases_gil
        self.state = task.state
        # For each of the latest steps, undiscounted: the task's own reward and the guidance, as [2, simulations].
        self.terms: deque[Tensor] = deque(maxlen=2**12)

    def _reset(self, rows: Tensor) -> None:
        self.task.reset(rows)
        self.state = self.task.state

    def _step(self, action: Tensor) -> Outcome:
        task = self.task
        numbers = action.numpy()
        total = earned = gained = self.no_reward
        terminated = truncated = fallen = self.never
        duration = torch.zeros_like(self.age)
        success = self.unknown
        running = ~self.never
        for step in range(self.horizon):
            before = task.progress
            outcome = task.step(task.as_action(self.skills.act(task.observation.numpy(), numbers)))
            gain = task.progress - before
            reward = torch.add(outcome.reward, gain, alpha=self.guidance)
            total = torch.add(total, reward * running, alpha=self.discount**step)
            duration = duration + running
            earned = torch.addcmul(earned, outcome.reward, running)
            gained = torch.addcmul(gained, gain, running)
            self.state = torch.where(running[:, None], task.state, self.state)
            success = torch.where(running, outcome.success, success)
            terminated = terminated | (running & outcome.terminated)
            truncated = truncated | (running & outcome.truncated)
            fallen = fallen | (running & outcome.fallen)
            running = ~(terminated | truncated)
            task.reset(outcome.terminated | outcome.truncated)  # a simulation that is over idles in a spare episode
        self.terms.append(torch.stack([earned, self.guidance * gained]))
        return Outcome(total, terminated, truncated, fallen, duration, success)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"task": self.task.state_dict()}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.task.load_state_dict(saved["task"])
        super().load_state_dict(saved | {"state": self.task.state})

    def use_draft_physics(self, draft: bool) -> None:
        self.task.use_draft_physics(draft)

    def close(self) -> None:
        self.task.close()
