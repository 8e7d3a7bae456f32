"""Your own environment and your own task, from training to one exported file.

cd examples && python own_environment.py
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

import wurl


class Boat(gymnasium.Env):
    """Two thrusters push a boat across a current. It senses its velocity; the info says where it is."""

    dt = 0.2
    observation_space = spaces.Dict(velocity=spaces.Box(-np.inf, np.inf, (2,), np.float64))
    action_space = spaces.Box(-40, 40, (2,))

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        self.position = np.zeros(2)
        self.velocity = self.np_random.normal(0, 0.05, 2)
        return self._observe()

    def step(self, action: np.ndarray) -> tuple[dict, float, bool, bool, dict]:
        self.velocity = self.velocity + self.dt * (action / 30 - (self.velocity - [0.2, 0]))
        self.position = self.position + self.dt * self.velocity
        observation, info = self._observe()
        return observation, 0.0, False, False, info

    def _observe(self) -> tuple[dict, dict[str, Any]]:
        return {"velocity": self.velocity}, {"x_position": self.position[0], "y_position": self.position[1]}


gymnasium.register("Boat-v0", Boat, max_episode_steps=40)

if __name__ == "__main__":
    buoys = [(5, 5), (-5, 5), (0, -3)]
    result = wurl.run(
        env="Boat-v0", features="position", skills=5, goals=buoys, horizon=5, steps=160_000, rollout_steps=40
    )
    wurl.export(result["controller"]["reference"], "boat.onnx")

    controller = wurl.load("boat.onnx")
    task = gymnasium.make("wurl/Navigation-v0", env="Boat-v0", goals=buoys)
    observation, _ = task.reset(seed=1)
    state = None
    total = 0.0
    done = False
    while not done:
        action, state = controller.act(observation, state)
        observation, reward, terminated, truncated, _ = task.step(action)
        total += float(reward)
        done = terminated or truncated
    print(f"Reached {total / 50:.0f} of {len(buoys)} buoys")
