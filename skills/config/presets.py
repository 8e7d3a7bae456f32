"""Sets of defaults that suit a kind of environment. environments.py says which environment gets which."""

from typing import Any, NamedTuple

Preset = dict[str, Any]  # options, and two entries that set the budget: steps_per_skill and scale

MOST_SKILLS = ALL = 256

PARTICLE: Preset = {
    "episode_steps": 100,
    "steps_per_skill": 200_000,
    "simulations": 64,
    "rollout_steps": 100,
    "epochs": 3,
    "hidden": (32, 32),
    "audition": 0.4,
    "sharpness": 12,
}
# Few random policies find an inner leaf, so many are tried; where the budget allows, `scale` times as many.
MAZE: Preset = PARTICLE | {"features": "position", "audition": 0.7, "steps_per_skill": 150_000, "scale": 8}
ROOM: Preset = PARTICLE | {"episode_steps": 50, "rollout_steps": 50, "steps_per_skill": 100_000}
ROOM |= {"features": "0,1,3,4", "ignore": "2,7-11", "sharpness": 6}
BODY: Preset = {
    "per_stage": ALL,
    "features": "position",
    "steps_per_skill": 400_000,
    "simulations": 160,
    "rollout_steps": 16,
    "hidden": (128, 128),
    "learning_rate": 1.3e-3,
    "epochs": 3,
    "audition": 0,
    "first_noise": 0.6,
    "last_noise": 0.1,
    "noise_memory": 0.5,
    "draft": 0.85,
}
# Bodies with short control steps need to look further ahead.
FINE_STEPS: Preset = BODY | {"simulations": 100, "rollout_steps": 32, "discount": 0.99, "gae_lambda": 0.95}

# For skills that differ by where they go.
TRAVELLING: Preset = {"reward": "drift", "sharing": "weights", "neighbours": ALL, "sharpness": 2}
GAIT: Preset = TRAVELLING | {"sharing": "gait", "sharpness": 1, "projections": 2}
BALANCING: Preset = GAIT | {"fall_penalty": 25, "switch_rate": 0.004, "last_noise": 0.2}
BALANCING |= {"hidden": (64, 64), "learning_rate": 2.5e-3}
STEERING: Preset = GAIT | {"fall_penalty": 30, "caution": 5, "switch_rate": 0.015}

# Other features answer to an action within a few steps, and a fallen body has them too.
POSING: Preset = {"reward": "credit", "centre": True, "neighbours": 9, "sharpness": 2, "fall_penalty": 0}
POSING |= {"hidden": (64, 64), "learning_rate": 3e-3, "simulations": 160, "rollout_steps": 16}
POSING |= {"discount": 0.9, "gae_lambda": 0.8, "first_noise": 0.7, "last_noise": 0.2, "noise_memory": 0}

# For a user's MJCF model.
MODEL: Preset = BODY | {"smoothness": 1, "swing": 0.8, "first_noise": 0.45, "last_noise": 0.15, "noise_memory": 0.25}
WALKING: Preset = STEERING | {"skills": 8, "rest": False, "fall_penalty": 20, "caution": 3, "switch_rate": 0.012}
REACHING: Preset = MODEL | {"features": "qpos", "swing": 0, "steps_per_skill": 100_000, "draft": 0}

# For single policies.
SWIMMER: Preset = {"hidden": "none", "first_noise": 1.2, "last_noise": 0.15, "draft": 0.9}
POINT_WALL: Preset = {"hidden": "none", "simulations": 50, "first_noise": 1.5, "draft": 0.85}
ANT_WALL: Preset = {"ignore": "29-112", "draft": 0.9, "simulations": 64}
# Unchecked, a body learns a lunge that flips it half the time, and then the ranking is mostly luck.
UPRIGHT: Preset = {"caution": 3, "weight_decay": 0.01, "first_noise": 0.3, "last_noise": 0.15, "learning_rate": 0.7}
UPRIGHT |= {"first_episode_steps": 100, "exploration": 0.85, "draft": 0.93}


class SkillPresets(NamedTuple):
    always: Preset = {}
    travelling: Preset = {}  # where the features are the position, the motion or learned
    posing: Preset = {}  # for any other features; only a body has this
