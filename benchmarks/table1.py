"""The WURL paper's Table 1: ten skills whose distance is taken over the whole observation."""

from functools import partial
from typing import Any

import numpy as np
import torch
from common import Table, arguments, runs

import wurl
from wurl.estimators import projected_wasserstein
from wurl.skills.collector import collect_episodes
from wurl.skills.envs.catalog import make_env
from wurl.skills.options import Pretraining
from wurl.skills.presets import with_preset

ROWS = {
    "table1-cheetah": {"env": "HalfCheetah-v5", "features": "observation", "minutes": 10},
    "table1-ant": {"env": "wurl/Ant-v0", "features": "observation", "minutes": 15},
    "table1-humanoid": {"env": "Humanoid-v5", "features": "observation", "minutes": 30},
}
EPISODES, PROJECTIONS = 50, 5


def nearest_pwd(library: Any, noise: float, seed: int) -> float:
    """The authors' figure. `noise` is the deviation of sampled actions, in half action ranges."""
    name, space, states = library.metadata["env"], library.action_space, []
    env = make_env(name, {}, EPISODES, seed + 2**33, at_most=1000 if name == "Humanoid-v5" else 200)

    def act(skill: int, state: torch.Tensor) -> torch.Tensor:
        actions = library.act(state[:, : env.observation_size].numpy(), skill)
        jitter = env.rng.normal(0, noise, (EPISODES, *space.shape)) * (space.high - space.low) / 2
        return torch.from_numpy((actions + jitter).clip(space.low, space.high))

    for skill in range(len(library)):
        env.reset()
        rollout = collect_episodes(env, partial(act, skill))
        states.append(rollout.next_state[rollout.in_first_episode][:, : env.observation_size])
    generator = torch.Generator().manual_seed(seed)
    nearest = [
        min(projected_wasserstein(x, y, PROJECTIONS, 1, generator) for y in states if y is not x) for x in states
    ]
    return float(np.mean(nearest))


chosen = arguments(__doc__, ROWS)
table = Table(
    "Environment",
    "Minutes",
    "Seed",
    "Steps",
    "Nearest PWD",
    "With sampled actions",
    "Exact W1",
    "DSR",
    "Of 10 episodes",
)
for _, options in runs(chosen, ROWS):
    result = wurl.pretrain(**options)
    library, noise = wurl.load(result["reference"]), with_preset(Pretraining(**options)).last_noise
    figures = [nearest_pwd(library, deviation, options["seed"]) for deviation in (0, noise)]
    held_out = wurl.evaluate(result["reference"], seed=options["seed"], episodes=EPISODES)["scores"]
    scores = held_out["nearest_wd"], f"{held_out['dsr']:.3f}", f"{result['scores']['dsr']:.3f}"
    table.row(options["env"], options["minutes"], options["seed"], result["steps"], *figures, *scores)
