"""Where skills train: the simulations, the space of the distance, and the budget that every step counts against."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from wurl.skills.budget import Budget
from wurl.skills.collector import Rollout, collect
from wurl.skills.envs.catalog import make_env
from wurl.skills.frozen import scale_action
from wurl.skills.options import Pretraining
from wurl.skills.views import feature_columns, visible_columns


class Arena:
    def __init__(self, config: Pretraining, skills: int, budget: Budget, device: torch.device) -> None:
        """Enough simulations to give each of `skills` skills the same number."""
        size = skills * math.ceil(config.simulations / skills)
        self.env = env = make_env(config.env, config.env_kwargs, size, config.seed, device, config.episode_steps)
        self.budget, self.falls_end_episodes = budget, config.fall_penalty > 0
        self.low = torch.as_tensor(env.action_space.low, device=device)
        self.high = torch.as_tensor(env.action_space.high, device=device)

        features = feature_columns(env, config.features)
        self.visible = visible_columns(env, config.ignore)
        self.used = sorted({*self.visible, *features})
        self.feature_columns = torch.tensor(features, device=device)
        env.observe_only(self.used)

    def features(self, state: Tensor) -> Tensor:
        return state.index_select(-1, self.feature_columns)

    def to_env(self, action: Tensor) -> Tensor:
        return scale_action(action, self.low, self.high).clamp(self.low, self.high)

    def explore(self, behaviour: Callable[[Tensor], Tensor], steps: int) -> Rollout:
        """Carry on from where the simulations are, with actions around [-1, 1]."""
        self.budget.steps += steps * self.env.size
        return collect(self.env, behaviour, steps, self.to_env, self.falls_end_episodes)

    def play(self, policy: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
        """An episode's length from a fresh start: features [simulations, time, d], and the share before any fall."""
        self.env.reset()
        self.budget.steps += self.env.time_limit * self.env.size
        rollout = collect(self.env, policy, self.env.time_limit)
        upright = (rollout.fallen & self.falls_end_episodes).cumsum(1) == 0
        return self.features(rollout.next_state), upright.float().mean(1)
