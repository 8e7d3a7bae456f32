"""Where policies train: the simulations, the space of the distance, and the budget that each step counts against."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from wurl.skills.envs.base import BatchEnv
from wurl.skills.envs.columns import feature_columns, visible_columns
from wurl.skills.envs.rollout import Rollout
from wurl.skills.models.frozen import Frozen, scale_action
from wurl.skills.training.budget import Budget
from wurl.skills.training.collector import collect


class Arena:
    def __init__(
        self,
        env: BatchEnv,
        features: str | Sequence[int],
        ignore: Sequence[int],
        budget: Budget,
        falls_end_episodes: bool = False,
        rewarded: bool = False,
        swing: float = 0,
    ) -> None:
        self.env, self.budget, self.falls_end_episodes = env, budget, falls_end_episodes
        actions = env.working_range(swing) if swing else env.action_space
        self.low, self.high = (torch.as_tensor(end, device=env.device) for end in (actions.low, actions.high))

        columns = feature_columns(env, features)
        self.visible = visible_columns(env, ignore)
        self.used = sorted({*self.visible, *columns})
        self.feature_columns = torch.tensor(columns, device=env.device)
        env.observe_only(self.used, rewarded)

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

    def play_skills(self, skills: Frozen) -> tuple[Tensor, Tensor]:
        """The same, each skill in an equal run of simulations: features [k, episodes, time, d], and shares [k]."""
        paths, upright = self.play(lambda state: skills(state.unflatten(0, (len(skills), -1))).flatten(0, 1))
        return paths.unflatten(0, (len(skills), -1)), upright.view(len(skills), -1).mean(1)
