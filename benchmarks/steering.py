"""The two learners of steerable networks, beside Stable-Baselines3's nearest equivalents at the same sizes."""

import time
from collections.abc import Callable
from functools import partial

import gymnasium
import torch
from common import Table, best_time
from stable_baselines3 import PPO, TD3, HerReplayBuffer
from stable_baselines3.common.env_util import make_vec_env

from wurl.skills.config.options import Pretraining
from wurl.skills.discovery.growth import Growth
from wurl.skills.discovery.places import PlaceSteering
from wurl.skills.envs.survey import resolved

MAZE, BODY = "robotics:PointMaze_Medium-v3", "Walker2d-v5"
UPDATES = 200


def steering_rate(config: Pretraining) -> float:
    """Steps a second while the network learns, updates included."""
    growth = Growth(config)
    assert growth.placement and growth.placement.steering
    with growth.budget.running():
        growth.placement.steering.run(growth.provenance, lambda _: None)
    growth.collector.env.close()
    return growth.budget.steps / growth.budget.seconds


def fastest(rate: Callable[[], float]) -> float:
    """With one thread or all."""
    rates = []
    for threads in sorted({1, CORES}):
        torch.set_num_threads(threads)
        rates.append(rate())
    return max(rates)


def their_td3(config: Pretraining) -> TD3:
    """It makes as many updates for each step of the environment."""
    every = config.batch * config.action_repeat // config.epochs
    return TD3(
        "MultiInputPolicy",
        make_vec_env(partial(gymnasium.make, MAZE, max_episode_steps=config.episode_steps), every),
        replay_buffer_class=HerReplayBuffer,
        buffer_size=10**5,
        learning_starts=every * (config.episode_steps + 1),
        batch_size=config.batch,
        policy_kwargs={"net_arch": list(config.hidden), "n_critics": 1},
        device="cpu",
    )


def their_rate(agent: PPO | TD3, steps: int) -> float:
    start = time.perf_counter()
    agent.learn(steps, reset_num_timesteps=False)
    return steps / (time.perf_counter() - start)


CORES = torch.get_num_threads()
table = Table("Measure", "wurl", "Stable-Baselines3", "Ratio")


def row(name: str, ours: float, theirs: float) -> None:
    table.row(name, round(ours), round(theirs), ours / theirs)


places = resolved(Pretraining(env=MAZE, steps=300_000, device="cpu"))
steps_a_second = steering_rate(places)
growth = Growth(places)
steering = growth.placement and growth.placement.steering
assert isinstance(steering, PlaceSteering)
behaviour = steering.learner.behaviour(0)
rollout = growth.collector.collect(behaviour, UPDATES * places.batch // places.epochs // growth.collector.env.size)
growth.collector.env.close()
agent = their_td3(places)
agent.learn(agent.learning_starts)
row(
    "TD3 with hindsight: updates a second",
    fastest(lambda: UPDATES / best_time(partial(steering.learner.update, rollout, behaviour, 0))),
    fastest(lambda: UPDATES / best_time(partial(agent.train, UPDATES, places.batch))),
)
row("TD3 with hindsight: steps a second", steps_a_second, fastest(partial(their_rate, agent, 32_000)))

body = resolved(Pretraining(env=BODY, steps=400_000, simulations=160, draft=0, action_repeat=1, device="cpu"))
rollout_size = body.simulations * body.rollout_steps
peer = PPO(
    "MlpPolicy",
    make_vec_env(BODY, body.simulations),
    n_steps=body.rollout_steps,
    batch_size=rollout_size // body.minibatches,
    n_epochs=body.epochs,
    policy_kwargs={"net_arch": list(body.hidden), "activation_fn": torch.nn.ReLU},
    device="cpu",
)
theirs = fastest(partial(their_rate, peer, 12 * rollout_size))
row("PPO on stock physics: steps a second", steering_rate(body.model_copy(update={"steps": 200_000})), theirs)
row("PPO by default: steps a second", steering_rate(resolved(Pretraining(env=BODY, steps=10**6))), theirs)
