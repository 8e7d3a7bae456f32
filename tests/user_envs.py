"""Environments as users write them."""

import os
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces


class Crane(gymnasium.Env):
    """Float64 readings near 1,000, a constant column, and lopsided action ranges."""

    def __init__(self, speed=0.1, breaks_after=None, ends_after=None, reach=np.inf, fuse=None, delay=0):
        self.speed, self.breaks_after, self.ends_after = speed, breaks_after, ends_after
        self.reach, self.fuse, self.delay = reach, fuse, delay
        self.observation_space = spaces.Box(-np.inf, np.inf, (3,), np.float64)
        self.action_space = spaces.Box(np.array([0.0, -3.0]), np.array([10.0, -1.0]), dtype=np.float64)
        self.lifetime = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.steps = 1000 + self.np_random.normal(0, 0.05, 2), 0
        return np.append(self.place, 7), {}

    def step(self, action):
        if self.delay:
            time.sleep(self.delay)
        assert self.action_space.contains(action), action
        self.steps, self.lifetime = self.steps + 1, self.lifetime + 1
        self.place = self.place + np.array(self.speed) * (action - [5, -2]) / [5, 1]
        if self.fuse and self.lifetime > 250 and Path(self.fuse).exists():  # crashes the process once, after any survey
            Path(self.fuse).unlink()
            os._exit(1)
        broken = self.breaks_after is not None and self.lifetime > self.breaks_after
        ends = self.steps == self.ends_after or np.abs(self.place - 1000).max() > self.reach
        return np.append(self.place, np.nan if broken else 7), 1.0, bool(ends), False, {"offset": self.place - 1000}


def crane_with_dict_observations():
    space = spaces.Dict(place=spaces.Box(-np.inf, np.inf, (2,), np.float64), mode=spaces.Discrete(2))
    return gymnasium.wrappers.TransformObservation(Crane(), lambda seen: {"place": seen[:2], "mode": 1}, space)


def crane_with_too_many_readings():
    return gymnasium.wrappers.TransformObservation(Crane(), lambda seen: np.append(seen, 0), None)


def crane_among_noise():
    env = Crane()
    space = spaces.Box(-np.inf, np.inf, (6,), np.float64)
    return gymnasium.wrappers.TransformObservation(
        env, lambda seen: np.append(seen, env.np_random.normal(0, 50, 3)), space
    )


def crane_with_tenths():
    env = Crane()
    env.action_space = spaces.Box(-0.1, 0.1, (2,), np.float64)
    return env


def crane_with_switches():
    env = Crane()
    env.action_space = spaces.MultiBinary(2)
    return env


def goal_first():
    env = gymnasium.make("wurl:wurl/FreeRunNavigation-v0")
    return gymnasium.wrappers.TransformObservation(env, lambda seen: np.roll(seen, 2), None)


def height(observation):
    return observation[1] - 1000


def northing(observation):
    return observation[1]


gymnasium.register("GoalFirst-v0", goal_first, max_episode_steps=200)
gymnasium.register("Crane-v0", Crane, max_episode_steps=50)
gymnasium.register("DictCrane-v0", crane_with_dict_observations)
gymnasium.register("NoisyCrane-v0", crane_among_noise, max_episode_steps=50)
gymnasium.register("WideCrane-v0", crane_with_too_many_readings)
gymnasium.register("TenthsCrane-v0", crane_with_tenths)
gymnasium.register("SwitchesCrane-v0", crane_with_switches)
