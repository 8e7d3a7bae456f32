"""TRPO: sb3-contrib's, ours with KL and ours with Wasserstein at equal steps, then ours in half sb3-contrib's time."""

import time

import numpy as np
import torch
from common import FIVE_SEEDS, Table, arguments
from policies import COLUMNS, EPISODES, Run, learn, summary
from sb3_contrib import TRPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from wurl.skills.envs.vector import make_flat
from wurl.skills.guided.options import TrustRegionTraining
from wurl.skills.returns import score_policy

ENVS = {
    "pendulum": "Pendulum-v1",
    "hopper": "Hopper-v5",
    "cheetah": "HalfCheetah-v5",
    "dm-cartpole": "dm_control/cartpole-swingup-v0",
    "dm-cheetah": "dm_control/cheetah-run-v0",
}
STEPS = 100_000


def peer(env: str, steps: int, seed: int) -> Run:
    """The library's defaults, with the normalisation and the two environments that its docs and zoo use."""
    torch.set_num_threads(1)  # its fastest setting for networks this small
    discount = 0.9 if env == "Pendulum-v1" else 0.99
    envs = VecNormalize(make_vec_env(lambda: make_flat(env, {}), 2, seed), gamma=discount)
    agent = TRPO("MlpPolicy", envs, n_steps=1024, gamma=discount, seed=seed, device="cpu")
    start = time.perf_counter()
    agent.learn(steps)
    seconds = time.perf_counter() - start

    def act(observations: np.ndarray) -> np.ndarray:
        return agent.predict(envs.normalize_obs(observations), deterministic=True)[0].astype(np.float32)

    return Run(agent, score_policy(act, env, {}, seed, EPISODES)[0]["return"], np.nan, agent.num_timesteps, seconds)


chosen = arguments(__doc__, [*ENVS, "particle"])
table, seeds, steps = Table("Task", "TRPO", *COLUMNS), chosen.seeds or FIVE_SEEDS, chosen.steps or STEPS
for row in chosen.rows:
    env, variants = ENVS.get(row, ENVS["hopper"]), {"Wasserstein, particle": {"estimator": "particle", "steps": steps}}
    if row != "particle":
        theirs = [peer(env, steps, seed) for seed in seeds]
        table.row(env, "sb3-contrib", *summary(theirs))
        half_time = {"minutes": 0.49 * np.mean([run.seconds for run in theirs]) / 60}
        variants = {"KL": {"region": "kl", "steps": steps}, "Wasserstein": {"steps": steps}}
        variants |= {"Wasserstein, half the time": half_time}
    for name, given in variants.items():
        table.row(env, name, *summary([learn(TrustRegionTraining(env=env, seed=seed, **given)) for seed in seeds]))
