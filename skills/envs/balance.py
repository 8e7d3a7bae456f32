"""How much noise a travelling body can take."""

import numpy as np
import torch
from gymnasium import spaces

from wurl.skills.config.findings import Body
from wurl.skills.envs.base import BatchEnv

NOISES = np.array([0, 0.25, 0.4, 0.6, 0.8])  # in half action ranges
EPISODES = 8  # with each
MEMORY = 0.5
STEPS = 100
SECONDS = 2  # that it takes at least, since a body topples slowly from rest
STEADY = 0.85  # share of the steps before a fall
TOPPLING_NOISE = 0.35  # no noise is safe for such a body, and it must find out how to catch itself


def measure_balance(env: BatchEnv, actions: spaces.Box) -> Body:
    """`env` has EPISODES simulations for each of the NOISES."""
    env.reset()
    amplitudes = NOISES.repeat(EPISODES)[:, None]
    noise = env.rng.normal(size=(env.size, *actions.shape))
    fell = env.never
    upright = []
    for _ in range(min(env.time_limit, max(STEPS, round(SECONDS / (env.control_period or 1))))):
        noise = MEMORY * noise + (1 - MEMORY**2) ** 0.5 * env.rng.normal(size=noise.shape)
        shares = (1 + amplitudes * noise).clip(0, 2) / 2
        outcome = env.step(torch.from_numpy(actions.low + shares * (actions.high - actions.low)).float())
        fell = fell | outcome.fallen
        upright.append(~fell)
        env.reset(outcome.terminated | outcome.truncated)
        if fell.all():
            break
    topples = bool(fell[:EPISODES].float().mean() > 0.5)
    steady = torch.stack(upright, 1).view(len(NOISES), -1).float().mean(1).numpy() >= STEADY
    safe = NOISES[max(1, int(np.logical_and.accumulate(steady).sum()) - 1)]
    return Body(env.control_period, topples, TOPPLING_NOISE if topples else float(safe), bool(env.orientation))
