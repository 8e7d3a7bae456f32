"""Trajectories of unequal length, as one padded batch."""

from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from wurl.skills.envs.rollout import Rollout


class Episodes(NamedTuple):
    """n trajectories of up to T steps. Whatever follows the end of one is zero."""

    states: Tensor  # [n, T + 1, columns]: before each step, and after the last
    actions: Tensor  # [n, T, actions], in the environment's units
    rewards: Tensor  # [n, T]
    lengths: Tensor  # [n]

    @classmethod
    def first_of(cls, rollout: Rollout) -> Self:
        """What each simulation did until its first episode or the rollout ended."""
        live = rollout.in_first_episode
        states = torch.cat([rollout.state[:, :1], rollout.next_state * live[..., None]], 1)
        return cls(states, rollout.action * live[..., None], rollout.reward * live, live.sum(1))

    @property
    def live(self) -> Tensor:
        """Which steps [n, T] were taken."""
        return torch.arange(self.rewards.shape[1]) < self.lengths[:, None]

    @property
    def visited(self) -> Tensor:
        """The states [steps, columns] from which they were taken."""
        return self.states[:, :-1][self.live]

    def padded(self, steps: int) -> Self:
        """With T set to `steps`, which cuts any longer trajectory."""
        more = steps - self.rewards.shape[1]
        states, actions = (pad(field, (0, 0, 0, more)) for field in (self.states, self.actions))
        return type(self)(states, actions, pad(self.rewards, (0, more)), self.lengths.clamp_max(steps))
