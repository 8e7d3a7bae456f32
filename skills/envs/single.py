"""A built-in environment as a Gymnasium `Env`: a batch of one."""

from typing import Any

import gymnasium
import numpy as np

from wurl.errors import WurlError
from wurl.skills.envs.catalog import make_env


class SingleEnv(gymnasium.Env):
    def __init__(self, name: str, render_mode: None = None, **arguments: Any) -> None:
        if render_mode is not None:
            raise WurlError(f"{name} does not render; got render_mode={render_mode!r}")
        self.batch = make_env(name, arguments, 1, 0)
        self.observation_space = self.batch.observation_space
        self.action_space = self.batch.declared_actions

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.batch.rng.bit_generator.state = self.np_random.bit_generator.state
        if seed is not None:
            self.batch.reseed()
        self.batch.reset()
        self.np_random.bit_generator.state = self.batch.rng.bit_generator.state
        return self._observe()

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        if np.shape(action) != self.action_space.shape:
            raise WurlError(f"action must have shape {self.action_space.shape}; got {np.shape(action)}")
        outcome = self.batch.step(self.batch.as_action(np.array([action], self.action_space.dtype)))
        observation, info = self._observe()
        return observation, outcome.reward.item(), bool(outcome.terminated), False, info

    def _observe(self) -> tuple[np.ndarray, dict]:
        position = zip(("x_position", "y_position"), self.batch.position[0].tolist(), strict=False)
        return self.batch.observation[0].numpy().copy(), dict(position)
