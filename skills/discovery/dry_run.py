"""A few seconds' trial of an environment: what pretraining would do with it, how fast, and what may go wrong."""

import math
import time
from contextlib import suppress
from typing import Any

import torch

from wurl.skills.config.options import Pretraining
from wurl.skills.config.presets import with_preset
from wurl.skills.discovery.growth import Growth
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.mujoco.mjcf import Mjcf
from wurl.skills.training.budget import Budget
from wurl.skills.training.collector import collect
from wurl.skills.training.sampler import Arena

SIMULATIONS, SECONDS, ROLLOUTS = 8, 0.7, 3  # a trial's size; the most that it may take; how many are timed


class _EnoughError(Exception):
    pass


def checkup(options: Pretraining) -> dict[str, Any]:
    config = with_preset(options)
    env = make_env(
        config.env, config.env_kwargs, SIMULATIONS, 0, at_most=config.episode_steps, features=config.features
    )
    arena = Arena(env, config.features, config.ignore, Budget(config), True, swing=config.swing)
    start = time.perf_counter()
    arena.explore(lambda state: torch.zeros(SIMULATIONS, len(arena.low)), 2)
    affordable = SECONDS / (time.perf_counter() - start) * 2 * SIMULATIONS  # steps
    problems = _problems(arena, config, max(2, min(env.time_limit, int(affordable / SIMULATIONS))))
    env.close()

    short = config.model_copy(
        update={"rollout_steps": max(2, min(config.rollout_steps, int(affordable / config.simulations)))}
    )
    shares = {1.0: config.draft, 0.0: 1 - config.draft}
    rate = 1 / sum(share / _training_rate(short, draft) for draft, share in shares.items() if share)
    steps = config.steps or round(rate * 60 * (config.minutes or 0))
    body = getattr(env, "body", env)
    return {
        "env": config.env_kwargs["xml_file"] if isinstance(body, Mjcf) else config.env,
        "observations": env.observation_size,
        "actions": len(arena.low),
        "robot": body.arguments if isinstance(body, Mjcf) else {},
        "features": config.features,
        "feature_columns": [env.column_names[column] for column in arena.feature_columns],
        "skills": config.planned_skills,
        "steps_per_second": rate,
        "steps": steps,
        "seconds": steps / rate,
        "problems": problems,
    }


def _training_rate(config: Pretraining, draft: float) -> float:
    """Steps a second of the real loop, updates included, after its first rollout."""
    growth = Growth(config.model_copy(update={"draft": draft, "audition": 0, "steps": 2**60, "minutes": None}))
    marks: list[tuple[int, float]] = []

    def report(nearest: float) -> None:
        marks.append((growth.budget.steps, time.perf_counter()))
        if len(marks) > ROLLOUTS:
            raise _EnoughError

    with suppress(_EnoughError):
        growth.train_stage(report)
    growth.arena.env.close()
    return (marks[-1][0] - marks[1][0]) / (marks[-1][1] - marks[1][1])


def _problems(arena: Arena, config: Pretraining, steps: int) -> list[str]:
    env, generator, found = arena.env, torch.Generator().manual_seed(0), []
    env.reset()
    vigour = config.first_noise * (torch.arange(SIMULATIONS) > 0)[:, None]  # the first one holds still

    def jolts(state: torch.Tensor) -> torch.Tensor:
        return vigour * torch.randn(SIMULATIONS, len(arena.low), generator=generator)

    rollout = collect(env, jolts, steps, arena.to_env, end_at_falls=True)
    lives = rollout.in_first_episode.sum(1)
    if (rollout.terminated & rollout.in_first_episode)[0].any():
        found.append(
            f"with its actions at rest it falls or terminates after {lives[0]} steps. Skills must first learn to stay "
            "up, which takes longer; check the start pose, or give --fall-penalty 0 if terminating is no failure"
        )
    elif lives[1:].median() < min(10, steps):
        found.append(f"random actions end an episode in {lives[1:].median()} steps; try a lower --first-noise")
    spreads = arena.features(rollout.next_state[1:]).flatten(0, 1).double().var(0)
    if not spreads.any():
        found.append("random actions never change the features, so skills cannot differ in them")
    elif (
        len(spreads) > 2 and spreads.max() > 0.9 * spreads.sum() and not (config.standardise or config.learns_features)
    ):
        share, name = spreads.max() / spreads.sum(), env.column_names[arena.feature_columns[spreads.argmax()]]
        found.append(f"{name} has {math.floor(100 * share)}% of the features' variance; try --standardise true")
    return found
