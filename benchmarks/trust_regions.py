"""TRPO on one core: sb3-contrib's, ours with KL and ours with Wasserstein, at equal steps."""

import time

import numpy as np
import torch
from common import FIVE_SEEDS, arguments, by_method, compare, returns
from sb3_contrib import TRPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from wurl.skills.envs.gym.flat import make_flat
from wurl.skills.evaluation.returns import score_policy

ENVS = {
    "pendulum": "Pendulum-v1",
    "hopper": "Hopper-v5",
    "cheetah": "HalfCheetah-v5",
    "dm-cartpole": "dm_control/cartpole-swingup-v0",
    "dm-cheetah": "dm_control/cheetah-run-v0",
}
STEPS, EPISODES = 100_000, 10


def peer(env: str, steps: int, seed: int) -> tuple[float, float]:
    """The return and the seconds of the library's defaults, with the normalisation and two environments of its zoo."""
    torch.set_num_threads(1)  # its fastest setting for networks this small
    discount = 0.9 if env == "Pendulum-v1" else 0.99
    envs = VecNormalize(make_vec_env(lambda: make_flat(env, {}), 2, seed), gamma=discount)
    agent = TRPO("MlpPolicy", envs, n_steps=1024, gamma=discount, seed=seed, device="cpu")
    start = time.perf_counter()
    agent.learn(steps)
    seconds = time.perf_counter() - start

    def act(observations: np.ndarray) -> np.ndarray:
        return agent.predict(envs.normalize_obs(observations), deterministic=True)[0].astype(np.float32)

    return score_policy(act, env, {}, seed, EPISODES)[0]["return"], seconds


chosen = arguments(__doc__, [f"{task}{side}" for task in ENVS for side in ("-sb3", "")])
for row in chosen.rows:
    env = ENVS[row.removesuffix("-sb3")]
    if row.endswith("-sb3"):
        paid, seconds = zip(
            *(peer(env, chosen.steps or STEPS, seed) for seed in FIVE_SEEDS[: chosen.seeds]), strict=True
        )
        print(f"{row}: {np.mean(paid):.0f} in {np.mean(seconds):.1f} s: {np.round(paid)}")
        continue
    methods = "kl-trpo,trpo" + ",trpo:estimator=particle" * (row == "hopper")
    for method, cells in by_method(
        compare(f"trpo-{row}", chosen, env=env, methods=methods, steps=STEPS, episodes=EPISODES)
    ).items():
        print(f"{method}: {returns(cells)}")
