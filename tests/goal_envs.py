"""Tasks as users bring them, for skills that were learned elsewhere."""

import gymnasium
import numpy as np
from gymnasium import spaces


def box(width):
    return spaces.Box(-np.inf, np.inf, (width,), np.float32)


class Errand(gymnasium.Env):
    """A FreeRun particle in the dress of a goal environment. It pays only within half a metre of the goal."""

    def __init__(self, spare=0, key="success"):
        self.particle = gymnasium.make("wurl:wurl/FreeRun-v0").unwrapped
        self.spare, self.key = spare, key
        parts = {"achieved_goal": box(2), "desired_goal": box(2), "observation": box(4)}
        self.observation_space = spaces.Dict(parts | ({"noise": box(spare)} if spare else {}))
        self.action_space = self.particle.action_space

    def seen(self, observation):
        noise = {"noise": self.np_random.normal(size=self.spare)} if self.spare else {}
        return {"achieved_goal": observation[:2], "desired_goal": self.goal, "observation": observation} | noise

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        angle = self.np_random.uniform(0, 2 * np.pi)
        self.goal = self.np_random.uniform(1.5, 3) * np.array([np.cos(angle), np.sin(angle)])
        return self.seen(self.particle.reset()[0]), {}

    def step(self, action):
        observation = self.particle.step(action)[0]
        there = bool(np.linalg.norm(observation[:2] - self.goal) < 0.5)
        return self.seen(observation), float(there), False, False, {self.key: there}


class Slider(gymnasium.Env):
    """A point in a square. With a `twist`, its actions are turned by so many radians."""

    def __init__(self, twist=0.0):
        self.turn = np.array([[np.cos(twist), -np.sin(twist)], [np.sin(twist), np.cos(twist)]])
        self.observation_space = spaces.Dict(achieved_goal=box(2), desired_goal=box(2), observation=box(2))
        self.action_space = spaces.Box(-1, 1, (2,))

    def seen(self):
        return {"achieved_goal": self.place, "desired_goal": self.goal, "observation": self.place}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.goal = self.np_random.uniform(-0.8, 0.8, (2, 2))
        return self.seen(), {}

    def step(self, action):
        self.place = (self.place + 0.15 * self.turn @ action).clip(-1, 1)
        there = bool(np.linalg.norm(self.place - self.goal) < 0.2)
        return self.seen(), there - 1.0, False, False, {"is_success": there}


def twice():
    env = gymnasium.make("wurl:wurl/FreeRun-v0")
    return gymnasium.wrappers.TransformObservation(env, lambda seen: np.tile(seen, 2), box(8))


gymnasium.register("Errand-v0", Errand, max_episode_steps=80)
gymnasium.register("Slider-v0", Slider, max_episode_steps=25)
gymnasium.register("Twice-v0", twice, max_episode_steps=20)
