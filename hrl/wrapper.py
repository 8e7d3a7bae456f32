"""Skills as the actions of one Gymnasium environment, for controllers of your own. Imports no torch."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from wurl.errors import WurlError
from wurl.hrl.library import Interface, Skills, match_columns
from wurl.skills.envs.gym.flat import column_names


class SkillWrapper(gymnasium.Wrapper):
    """Action i runs skill i for `horizon` steps, or to the episode's end, and earns the sum of their rewards.

    The skills see `skill_columns` of the flat observation; or the entries of a Dict that fit them, or the first
    columns of a Box. `info["steps"]` is how long one ran.
    """

    def __init__(
        self, env: gymnasium.Env, library: Skills, horizon: int = 20, skill_columns: Sequence[int] = ()
    ) -> None:
        super().__init__(env)
        if not isinstance(horizon, int | np.integer) or horizon < 1:
            raise WurlError(f"horizon must be a whole number of at least 1; got {horizon!r}")
        task = Interface(column_names(env.observation_space), env.action_space)
        first = None if isinstance(env.observation_space, spaces.Dict) else 0
        self.columns = np.array(match_columns(Interface.of(library), task, skill_columns, lambda firsts: first))
        self.library = library
        self.horizon = horizon
        self.action_space = spaces.Discrete(len(library))
        self._observation: Any = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._observation, info = self.env.reset(seed=seed, options=options)
        return self._observation, info

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._observation is None:
            raise gymnasium.error.ResetNeeded("call reset before step")
        rewards = []
        for _ in range(self.horizon):
            seen = np.asarray(spaces.flatten(self.observation_space, self._observation))[self.columns]
            self._observation, reward, terminated, truncated, info = self.env.step(self.library.act(seen, action))
            rewards.append(float(reward))
            if terminated or truncated:
                break
        return self._observation, sum(rewards), terminated, truncated, info | {"steps": len(rewards)}
