"""Defaults that follow from a survey."""

import math

from wurl.skills.config import presets
from wurl.skills.config.findings import Body, Dynamics
from wurl.skills.config.presets import Preset

HORIZON = 1.2  # seconds that a body looks ahead
EPISODE_SECONDS = 5  # at least, so that it has the time to gather speed
STEPS_PER_COLUMN = 400_000  # that a body needs, for each column that it sees
BODY_STEPS = 4_000_000  # and at most
# Shorter decisions leave more to learn from but no more to learn. A free body, with more joints, gains from longer.
DECISION_SECONDS = {False: 0.016, True: 0.035}
SHORT_STEPS: Preset = {"simulations": 100, "rollout_steps": 32, "gae_lambda": 0.95}  # where an action is not held
UPDATES = 100  # that a small budget still gives, by having fewer simulations
STEPS_FOR_A_GAIT = 600_000  # with fewer, tracking would begin before there is one
LONGEST_PUSHING = 0.49
FEWEST_SIMULATIONS = 16
CAREFUL = 2.4  # seconds of typical reward that a fall costs a body that topples in a plane
MANY_SKILLS = 32
BUMP_SECONDS = 2.5
NIMBLE: Preset = {"caution": 3, "forwards": True, "turning": 0.4}  # its gait is slower, and levels off sooner
OVERTIME = 5  # times the budget

EPISODE_STEPS = 400  # at most, for places
DECISIONS = 50  # that a steerable network makes in such an episode
PLACE_DISCOUNT = 0.96  # for each of them
TRANSITIONS = 64_000  # that it needs
CONTACT = 0.3
RARE_EVENTS = 5  # times as many, for features that seldom move

TRIALS = 768  # episodes in which candidate places are played, at least
TRIAL_STEPS = 80_000  # in which candidate velocities are
MOST_SECONDS = 1800  # of stepping, which only a slow environment reaches


def trial_episodes(steering: str, skills: int, episode: int) -> int:
    return max(TRIALS, 12 * skills) if steering == "places" else max(TRIAL_STEPS // episode, 40 * skills)


def for_body(found: Dynamics, body: Body, skills: int) -> Preset:
    """For any method, so that they are compared like for like."""
    discount = round(math.exp(-body.period / HORIZON), 3) if body.period else 0.96
    discount = min(max(discount, 0.9), 0.995)
    steps = min(BODY_STEPS, STEPS_PER_COLUMN * found.seen, MOST_SECONDS * found.steps_per_second)
    defaults = presets.BODY | {
        "episode_steps": min(found.time_limit, max(200, round(EPISODE_SECONDS / (body.period or 1)))),
        "steps": round(steps * max(1, skills / 10)),
        "discount": discount,
        "first_noise": body.noise,
        "last_noise": round(0.4 * body.noise, 2),
        "noise_memory": 0 if body.topples else 0.5 if body.noise > 0.5 else 0.25,
        "fall_penalty": round(0.75 / (1 - discount)),
        "caution": 1.5 * body.free,
        "switch_rate": round((1 - discount) / 4, 4),
    }
    if discount > 0.98:
        defaults |= SHORT_STEPS
    if body.is_model:
        defaults |= presets.WALKER | {"top_speed": body.top_speed} if body.free else presets.MODEL
    return defaults


def for_velocities(found: Dynamics, body: Body, steps: int, skills: int, timed: bool) -> Preset:
    """`steps` are those of `for_body`. If `timed`, the budget is in minutes."""
    repeat = math.ceil(DECISION_SECONDS[body.free] / (body.period or 1))
    affordable = MOST_SECONDS * found.steps_per_second
    steps = min(steps * repeat, affordable)
    defaults = {name: presets.BODY[name] for name in SHORT_STEPS} | {
        "action_repeat": repeat,
        "steps": steps,
        "overtime": min(OVERTIME * steps, affordable - steps),
        "draft": 0.85 if timed else 0.95,  # the model's own physics takes several times as long
        "refine": 0,
        # Among many skills a slow one would only retrace the start of a fast one's way, so far ones count as well.
        "sharpness": round(min(max(40 / skills, 1), 6), 1),
    }
    if body.topples and body.free:  # told to go every way, it would learn only to fall slowly
        return defaults | {"ahead": True, "forwards": True, "learning_rate": 1e-3}
    if body.topples:  # in a plane it soon has a gait, and needs the rest of the time to learn to change it safely
        return defaults | {"ahead": True, "pushing": 0.12, "fall_penalty": round(CAREFUL / (body.period or 0.03))}
    # Many skills are all at full speed, and there for the ground that they cover.
    if skills < MANY_SKILLS and body.free and body.noise < 0.5:  # it would throw itself over at any wall
        return defaults | NIMBLE | {"bumps": round((body.period or 0.03) / BUMP_SECONDS, 4), "steps": steps * 3 // 4}
    return defaults


def action_repeat(episode: int, lifetime: int | None) -> int:
    return max(1, min(episode // DECISIONS, lifetime // 20 if lifetime else episode))


def for_places(found: Dynamics | None, episode: int, skills: int) -> Preset:
    repeat = action_repeat(episode, found.lifetime if found else None)
    steps = TRANSITIONS * repeat * (RARE_EVENTS if found and found.rarely_moves else 1)
    steps += trial_episodes("places", skills, episode) * episode
    steps = min(steps, MOST_SECONDS * found.steps_per_second) if found else steps
    pushes = {"contact": CONTACT, "waves": 0, "learning_rate": 1e-3} if found and found.rarely_moves else {}
    return pushes | {"action_repeat": repeat, "discount": round(PLACE_DISCOUNT ** (1 / repeat), 4), "steps": steps}
