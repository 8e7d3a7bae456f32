"""A few seconds' trial of an environment: what pretraining would do with it, how fast, and what may go wrong."""

import math
import time
from contextlib import suppress
from statistics import harmonic_mean
from typing import Any

import torch

from wurl.skills.config.findings import Dynamics
from wurl.skills.config.options import Pretraining
from wurl.skills.config.resolve import resolve_library
from wurl.skills.discovery.growth import Growth
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.mujoco.mjcf import Mjcf
from wurl.skills.envs.survey import survey_for
from wurl.skills.learners.base import Diagnostics
from wurl.skills.training.budget import Budget
from wurl.skills.training.collector import Collector

SIMULATIONS = 8
SECONDS = 0.7  # the most that a trial may take
ROLLOUTS = 3  # how many are timed


class _EnoughError(Exception):
    pass


def dry_run(options: Pretraining) -> dict[str, Any]:
    found = survey_for(options)
    config = resolve_library(options, found)
    columns: dict[str, Any] = {"features": config.features, "position": config.position}
    env = make_env(config.env, config.env_kwargs, SIMULATIONS, 0, at_most=config.episode_steps, **columns)
    collector = Collector(env, Budget(None, 1), config.features, config.ignore, end_at_falls=True, swing=config.swing)
    start = time.perf_counter()
    collector.collect(lambda state: torch.zeros(SIMULATIONS, len(collector.low)), 2)
    affordable = SECONDS / (time.perf_counter() - start) * 2 * SIMULATIONS  # steps
    problems = _problems(collector, config, max(2, min(env.time_limit, int(affordable / SIMULATIONS))))
    env.close()

    rollout_steps = max(2, min(config.rollout_steps, int(affordable / config.simulations)))
    shares = {1.0: config.draft, 0.0: 1 - config.draft}
    rate = 1 / sum(share / _training_rate(config, rollout_steps, draft) for draft, share in shares.items() if share)
    steps = config.steps or round(rate * 60 * (config.minutes or 0))
    body = getattr(env, "body", env)
    return {
        "env": config.env_kwargs["xml_file"] if isinstance(body, Mjcf) else config.env,
        "observations": env.observation_size,
        "actions": len(collector.low),
        "robot": body.arguments if isinstance(body, Mjcf) else {},
        "features": config.features,
        "feature_columns": [env.column_names[column] for column in collector.feature_columns],
        "skills": config.planned_skills,
        "steps_per_second": rate,
        "steps": steps,
        "seconds": steps / rate,
        "survey": _reasons(found.dynamics, config) if found.dynamics else [],
        "problems": problems,
    }


def shortlist(names: list[str]) -> str:
    return ", ".join(names[:6]) + ", ..." * (len(names) > 6)


def _reasons(found: Dynamics, config: Pretraining) -> list[str]:
    """What random actions showed, and the defaults that follow from it."""
    hidden, flailing = (shortlist([found.names[at] for at in own]) for own in (found.hidden, found.flailing))
    body = found.body
    places = config.steering == "places"
    why = "so that they work anywhere" if body else "as no action changes them, or they are measured from such a column"
    reasons = {
        f"skills do not see {hidden}, {why}": hidden,
        "the features are achieved_goal, since this is a goal environment": config.features == "achieved_goal",
        f"the features leave out {flailing}: an action changes them at once, so they would pay for flailing": (
            flailing and not body and config.features == tuple(found.features)
        ),
        "the features are bounded, so one network learns to reach any place, and APWD chooses among them": places,
        f"in training an action is held for {config.action_repeat} steps": places and config.action_repeat > 1,
        "the features seldom move, as an object's do, so the budget is larger": places and found.rarely_moves,
        "it travels, so one network learns to move at any velocity, and APWD chooses among them": (
            config.steering == "velocities"
        ),
        f"it topples at rest, so noise starts at {config.first_noise} for it to learn to catch itself": (
            body and body.topples
        ),
        f"it mostly stays up under noise of {body and body.noise}": body and not body.topples,
        f"a step lasts {body and body.period} s, so the discount is {config.discount}": body and body.period,
        f"while it still falls, training may take up to {config.overtime:,} more steps": config.overtime,
    }
    return [reason for reason, holds in reasons.items() if holds]


def _training_rate(config: Pretraining, rollout_steps: int, draft: float) -> float:
    """Steps a second of the real loop, updates included, after its first rollout."""
    changes = {"rollout_steps": rollout_steps, "draft": draft, "steps": 2**60, "minutes": None}
    if config.steering == "places":  # its rollouts are whole episodes
        changes["episode_steps"] = min(config.episode_steps, rollout_steps)
    growth = Growth(config.model_copy(update=changes))
    rates: list[float] = []

    def log(diagnostics: Diagnostics) -> None:
        rates.append(float(diagnostics["steps_per_second"]))
        if len(rates) > ROLLOUTS:
            raise _EnoughError

    with suppress(_EnoughError):
        growth.train_stage(log)
    growth.collector.env.close()
    return harmonic_mean(rates[1:])


def _problems(collector: Collector, config: Pretraining, steps: int) -> list[str]:
    env = collector.env
    generator = torch.Generator().manual_seed(0)
    found = []
    env.reset()
    vigour = config.first_noise * (torch.arange(SIMULATIONS) > 0)[:, None]  # the first one holds still

    def random_actions(state: torch.Tensor) -> torch.Tensor:
        return vigour * torch.randn(SIMULATIONS, len(collector.low), generator=generator)

    rollout = collector.collect(random_actions, steps)
    lives = rollout.in_first_episode.sum(1)
    if (rollout.fallen & rollout.in_first_episode)[0].any():
        found.append(
            f"with its actions at rest it falls after {lives[0]} steps. Skills must first learn to stay "
            "up, which takes longer; check the start pose, or give --fall-penalty 0 if terminating is no failure"
        )
    elif lives[1:].median() < min(10, steps):
        found.append(f"random actions end an episode in {lives[1:].median()} steps; try a lower --first-noise")
    spreads = collector.features(rollout.next_state[1:]).flatten(0, 1).double().var(0)
    if not spreads.any():
        found.append("random actions never change the features, so skills cannot differ in them")
    elif (
        len(spreads) > 2 and spreads.max() > 0.9 * spreads.sum() and not (config.standardise or config.learns_features)
    ):
        share = spreads.max() / spreads.sum()
        name = env.column_names[collector.feature_columns[spreads.argmax()]]
        found.append(f"{name} has {math.floor(100 * share)}% of the features' variance; try --standardise true")
    return found
