"""The WURL paper's Table 1: ten skills whose distance is taken over the whole observation."""

from functools import partial
from typing import Any

import numpy as np
import torch
from common import arguments, by_method, compare

import wurl
from wurl.estimators import projected_wasserstein
from wurl.skills.envs.catalog import make_env
from wurl.skills.training.collector import collect_episodes

ROWS = {"cheetah": "HalfCheetah-v5", "ant": "wurl/Ant-v0", "humanoid": "Humanoid-v5"}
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
for row in chosen.rows:
    given = {"env": ROWS[row], "features": "observation", "methods": "apwd,diayn-i,dads-i", "episodes": 15}
    for method, cells in by_method(compare(f"table1-{row}", chosen, minutes=1, seeds=1, **given)).items():
        for cell in cells:
            library = wurl.load(cell["reference"])
            noise = library.metadata["training"]["last_noise"]
            print(f"{method}: PWD with sampled actions {nearest_pwd(library, noise, cell['seed']):.1f}")
