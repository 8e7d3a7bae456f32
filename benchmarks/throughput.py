"""Training steps a second on Ant-v5, beside bare physics and Stable-Baselines3's PPO. Needs the benchmarks extra."""

import resource

import numpy as np
import torch
from common import Table, bare_ant_rate, best_time, training_rate
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

from wurl.skills.config.options import Pretraining
from wurl.skills.envs.survey import resolved

STEPS = 150_000
CONFIG = resolved(Pretraining(env="Ant-v5", steps=STEPS, device="cpu"))


def ours(draft: float) -> float:
    return training_rate(CONFIG.model_copy(update={"draft": draft}))


def stable_baselines(vector_env: type, size: int, threads: int) -> float:
    """The same layers, rollout size, minibatch size and epochs, and as blind to contact forces."""
    torch.set_num_threads(threads)
    env = make_vec_env("Ant-v5", size, vec_env_cls=vector_env, env_kwargs={"include_cfrc_ext_in_observation": False})
    rollout, network = CONFIG.simulations * CONFIG.rollout_steps, list(CONFIG.hidden)
    model = PPO(
        "MlpPolicy",
        env,
        n_steps=rollout // size,
        batch_size=rollout // CONFIG.minibatches,
        n_epochs=CONFIG.epochs,
        policy_kwargs={"net_arch": network, "activation_fn": torch.nn.ReLU, "log_std_init": np.log(CONFIG.first_noise)},
        device="cpu",
    )
    rate = 12 * rollout / best_time(lambda: model.learn(12 * rollout), 1)
    env.close()
    return rate


if __name__ == "__main__":
    bare = bare_ant_rate(CONFIG, CONFIG.episode_steps, 2)
    rates = {"Bare mujoco.batch": bare, "wurl, stock physics throughout": ours(0), "wurl, default": ours(CONFIG.draft)}
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    peers = {
        f"Stable-Baselines3, {size} in a {kind.__name__}": stable_baselines(kind, size, 1)
        for kind, size in ((DummyVecEnv, CONFIG.simulations), (SubprocVecEnv, 8))
    }
    table = Table("Trainer", "Steps a second", "Of bare physics", "Times the fastest peer")
    for name, rate in (rates | peers).items():
        table.row(name, round(rate), f"{rate / bare:.0%}", rate / max(peers.values()))
    print(f"\nPeak memory while wurl trained: {memory:.2f} GB")
