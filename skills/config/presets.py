"""Sets of defaults that suit a kind of environment. resolve.py says which environment gets which."""

from typing import Any, NamedTuple

Preset = dict[str, Any]  # options, and steps_per_skill, which sets the budget

MOST_SKILLS = ALL = 256

# For a steerable network.
PLACES: Preset = {
    "per_stage": ALL,
    "simulations": 32,
    "hidden": (128, 128),
    "learning_rate": 1.5e-3,
    "epochs": 32,
    "batch": 256,
    "replay": 10**6,
    "first_noise": 0.7,
    "last_noise": 0.1,
    "noise_memory": 0.8,
    "refine": 0,
    "sharpness": 12,
    "smoothness": 0,
    "top_speed": 0,
    "sharing": "none",
}
VELOCITIES: Preset = {"reward": "drift", "neighbours": ALL, "sharing": "none"}

PARTICLE: Preset = {
    "episode_steps": 100,
    "steps_per_skill": 200_000,
    "simulations": 64,
    "rollout_steps": 100,
    "epochs": 3,
    "hidden": (32, 32),
    "sharpness": 12,
}
PLANE: Preset = {"steering": "velocities", "steps": 1_000_000, "simulations": 128, "rollout_steps": 25, "refine": 0.2}
PLANE |= {"per_stage": ALL, "discount": 0.9, "learning_rate": 5e-3}
MAZE: Preset = PARTICLE | {"features": "position", "steps_per_skill": 150_000}
# Steps cost next to nothing here, so APWD can train the chosen skills for long.
TREE: Preset = {"steering": "places", "steps": 1_600_000, "refine": 0.88, "sharpness": 4}
TREE |= {"hidden": (64, 64), "learning_rate": 3e-3}
ROOM: Preset = PARTICLE | {"episode_steps": 50, "rollout_steps": 50, "steps_per_skill": 100_000}
ROOM |= {"features": "0,1,3,4", "ignore": "2,7-11", "sharpness": 6}

# For whatever travels. A survey sets the rest.
BODY: Preset = {
    "per_stage": ALL,
    "features": "position",
    "simulations": 160,
    "rollout_steps": 16,
    "hidden": (128, 128),
    "learning_rate": 2e-3,
    "epochs": 3,
    "gae_lambda": 0.9,
    "draft": 0.85,
}
# For skills that differ by where they go.
TRAVELLING: Preset = {"reward": "drift", "sharing": "weights", "neighbours": ALL, "sharpness": 2, "projections": 2}
# Other features answer to an action within a few steps, and a fallen body has them too.
POSING: Preset = {"reward": "credit", "centre": True, "neighbours": 9, "sharpness": 2, "fall_penalty": 0}
POSING |= {"hidden": (64, 64), "learning_rate": 3e-3, "simulations": 160, "rollout_steps": 16, "episode_steps": 200}
POSING |= {"discount": 0.9, "gae_lambda": 0.8, "first_noise": 0.7, "last_noise": 0.2, "noise_memory": 0}
POSING |= {"steps_per_skill": 400_000, "caution": 0, "switch_rate": 0, "top_speed": 0}

# For a user's MJCF model that travels.
MODEL: Preset = {"smoothness": 1, "swing": 0.8}
WALKER: Preset = MODEL | {"skills": 8}

# For single policies.
SWIMMER: Preset = {"hidden": "none", "first_noise": 1.2, "last_noise": 0.15, "draft": 0.9}
POINT_WALL: Preset = {"hidden": "none", "simulations": 50, "first_noise": 1.5, "draft": 0.85}
ANT_WALL: Preset = {"ignore": "29-112", "draft": 0.9, "simulations": 64}
# Unchecked, a body learns a lunge that flips it half the time, and then the ranking is mostly luck.
UPRIGHT: Preset = {"caution": 3, "weight_decay": 0.01, "first_noise": 0.3, "last_noise": 0.15, "learning_rate": 0.7}
UPRIGHT |= {"first_episode_steps": 100, "exploration": 0.85, "draft": 0.93}


class SkillPresets(NamedTuple):
    always: Preset = {}
    steered: Preset = {}  # where a steerable network learns
    posing: Preset = {}  # for a body's features other than where it goes, as in the paper's Table 1
