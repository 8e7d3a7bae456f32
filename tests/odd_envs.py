"""Environments that scatter their starts, ignore their seed, end in various ways, or break Gymnasium's interface."""

import random

import gymnasium
import numpy as np
from gymnasium import spaces


class Drifter(gymnasium.Env):
    """A point that starts anywhere within `spread`, and is pushed by its actions and by noise from `source`."""

    def __init__(self, source="seed", spread=10, speed=0.05, noise=0.01):
        self.source, self.spread, self.speed, self.noise = source, spread, speed, noise
        self.observation_space = spaces.Box(-np.inf, np.inf, (2,))
        self.action_space = spaces.Box(-1, 1, (2,))
        self.own = np.random.default_rng()
        self.square = spaces.Box(-1, 1, (2,))

    def draw(self):
        return {
            "seed": lambda: self.np_random.uniform(-1, 1, 2),
            "unseeded": lambda: self.np_random.uniform(-1, 1, 2),
            "numpy": lambda: np.random.uniform(-1, 1, 2),
            "python": lambda: np.array([random.uniform(-1, 1), random.uniform(-1, 1)]),
            "own": lambda: self.own.uniform(-1, 1, 2),
            "space": self.square.sample,
            "hidden": lambda: HIDDEN.uniform(-1, 1, 2),
        }[self.source]()

    def reset(self, *, seed=None, options=None):
        if self.source == "seed":
            super().reset(seed=seed)
        self.place = self.spread * self.draw()
        return self.place, {}

    def step(self, action):
        self.place = self.place + self.speed * action + self.noise * self.draw()
        return self.place, float(-np.abs(self.place).sum()), False, False, {}


HIDDEN = np.random.default_rng(0)  # no seed reaches it


class Chaos(Drifter):
    """The logistic map, in which any difference in the actions soon becomes as large as can be."""

    def step(self, action):
        share = np.abs(self.place + 1e-3 * action) % 1
        self.place = 4 * share * (1 - share)
        return self.place, 0, False, False, {}


class Brittle(Drifter):
    """Falls when its action jumps, or breaks when its action is at a bound."""

    def __init__(self, breaks=False):
        super().__init__(spread=0, noise=0)
        self.breaks = breaks

    def reset(self, *, seed=None, options=None):
        self.last = None
        return super().reset(seed=seed)

    def step(self, action):
        if self.breaks and action.max() == 1:
            raise OverflowError("too fast")
        jumped = not self.breaks and self.last is not None and np.abs(action - self.last).max() > 1
        self.last = action
        return super().step(action)[0], 1, jumped, False, {}


class Scripted(Drifter):
    """Pays `rewards`, and terminates with the last of them and `info`."""

    def __init__(self, rewards, info):
        super().__init__()
        self.rewards, self.info = rewards, info

    def reset(self, *, seed=None, options=None):
        self.left = list(self.rewards)
        return super().reset(seed=seed)

    def step(self, action):
        reward = self.left.pop(0)
        return self.place, reward, not self.left, False, {} if self.left else self.info


FAULTS = {
    "four values": lambda seen: (seen, 0, False, {}),
    "nothing": lambda seen: None,
    "no reward": lambda seen: (seen, None, False, False, {}),
    "text reward": lambda seen: (seen, "1.5", False, False, {}),
    "two rewards": lambda seen: (seen, np.ones(2), False, False, {}),
    "two endings": lambda seen: (seen, 0, [True, False], False, {}),
    "no truncation": lambda seen: (seen, 0, False, None, {}),
    "list info": lambda seen: (seen, 0, False, False, []),
    "text observation": lambda seen: (["a", "b"], 0, False, False, {}),
    "dict observation": lambda seen: ({"place": seen}, 0, False, False, {}),
    "wider info": lambda seen: (seen, 0, False, False, {"load": [1, 2]}),
    "arrays of one": lambda seen: (list(seen), np.array([2.5]), np.array([False]), np.False_, {"load": 1}),
}


class Faulty(Drifter):
    """Has its fault only under a positive action, so that a test can confine it to some rows."""

    def __init__(self, fault):
        super().__init__()
        self.fault = fault

    def reset(self, *, seed=None, options=None):
        place, info = super().reset(seed=seed)
        return place if self.fault == "bare reset" else (place, info)

    def step(self, action):
        return FAULTS[self.fault](self.place) if action[0] > 0 else (self.place, 0, False, False, {"load": 1})


class Seedless(Drifter):
    def reset(self):
        return super().reset()


gymnasium.register("Brittle-v0", Brittle, max_episode_steps=40)
for kind in (Drifter, Chaos, Scripted, Faulty, Seedless):
    gymnasium.register(f"{kind.__name__}-v0", kind, max_episode_steps=20)
