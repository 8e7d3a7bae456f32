"""The learning curve of a task."""

import torch
from torch import Tensor

from wurl.skills.envs.base import BatchEnv
from wurl.skills.envs.rollout import Rollout
from wurl.skills.models.state import Stateful
from wurl.skills.training.collector import stagger


class Returns(Stateful):
    """The mean return of each simulation's last episode; until one has ended, the return at the present rate."""

    saved = ("so_far", "last")

    def __init__(self, env: BatchEnv) -> None:
        self.limit = env.time_limit
        self.so_far = torch.zeros(env.size)
        self.last = torch.full((env.size,), torch.nan)

    def stagger(self, env: BatchEnv) -> None:
        """Put the simulations out of step. The episodes that this cuts short do not count."""
        stagger(env)
        self.so_far = torch.where(env.age > 0, torch.nan, 0)

    def __call__(self, rewards: Tensor, rollout: Rollout) -> float:
        for reward, done in zip(rewards.T, rollout.done.T, strict=True):
            self.so_far = self.so_far + reward
            self.last = torch.where(done, self.so_far, self.last)
            self.so_far = self.so_far.masked_fill(done, 0)
        if self.last.isnan().all():
            return float(rewards.sum() / rollout.duration.sum()) * self.limit
        return float(self.last.nanmean())
