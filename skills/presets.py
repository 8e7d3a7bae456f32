"""Defaults that depend on the environment. Any other environment gets the defaults in options.py."""

import re
from typing import Any

from wurl.errors import WurlError
from wurl.skills.options import ControllerTraining, Pretraining

Preset = dict[str, Any]

ALL = 1000
STEPS_PER_SKILL = 60_000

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
BODY: Preset = {
    "per_stage": ALL,
    "features": "position",
    "simulations": 160,
    "rollout_steps": 16,
    "hidden": (128, 128),
    "learning_rate": 1e-3,
    "audition": 0,
    "epochs": 2,
    "first_noise": 0.6,
    "last_noise": 0.2,
    "draft": 0.85,
    "steps_per_skill": 400_000,
}
# These only make sense while skills differ by where they go, so other features leave them out.
TRAVELLING: Preset = {"sharing": "weights", "reward": "drift", "switch_rate": 0.005}
STEERING: Preset = TRAVELLING | {
    "sharing": "gait",
    "neighbours": ALL,
    "sharpness": 1,
    "caution": 5,
    "switch_rate": 0.015,
    "fall_penalty": 30,
}

PRESETS: dict[str, tuple[Preset, Preset]] = {
    "wurl/FreeRun-v0": (PARTICLE | {"ignore": "0,1", "reward": "drift"}, {}),
    "wurl/TreeMaze-v0": (PARTICLE | {"features": "position"}, {}),
    "wurl/Ant-v0": (BODY | {"ignore": "0,1,29-112"}, STEERING | {"switch_rate": 0.004}),
    "Ant-v5": (BODY | {"ignore": "27-104", "first_noise": 0.25, "last_noise": 0.12}, STEERING),
    "Humanoid-v5": (BODY | {"ignore": "45-347"}, STEERING),
    "HalfCheetah-v5": (BODY, TRAVELLING),
    "Hopper-v5": (BODY, TRAVELLING),
    "Swimmer-v5": (BODY, TRAVELLING),
    "Walker2d-v5": (BODY, TRAVELLING),
}

TASKS = {"wurl/FreeRun-v0": "wurl/FreeRunNavigation-v0", "wurl/Ant-v0": "wurl/AntNavigation-v0"}
CONTROLLER: Preset = {
    "simulations": 64,
    "steps": 1_000_000,
    "rollout_steps": 8,
    "discount": 0.99,
    "learning_rate": 3e-3,
}
CONTROLLER_PRESETS: dict[str, Preset] = {
    "wurl/FreeRunNavigation-v0": {"steps": 4_000_000, "simulations": 512, "rollout_steps": 4},
    "wurl/AntNavigation-v0": {
        "steps": 3_000_000,
        "simulations": 128,
        "rollout_steps": 4,
        "ignore": "29-112",
        "draft": 0.9,
    },
}


def default_name(env: str) -> str:
    """'wurl/FreeRun-v0' gives 'freerun'."""
    return re.sub(r"\W+", "-", re.sub(r".*[:/]|-v\d+$", "", env)).lower()


def with_preset(options: Pretraining) -> Pretraining:
    """The full config of a run: what the user gave, then the environment's preset, then the general defaults."""
    always, by_position = ({}, {}) if options.env_kwargs else PRESETS.get(options.env, ({}, {}))
    given = options.given()
    preset = always | (by_position if (always | given).get("features") == "position" else {})
    steps = preset.pop("steps_per_skill", STEPS_PER_SKILL) * options.skills
    config: Preset = preset | {"name": default_name(options.env), "steps": None if options.minutes else steps} | given
    return Pretraining.parse(config | {"per_stage": min(config.get("per_stage", 1), options.skills)})


def controller_preset(options: ControllerTraining, library_env: str, library_name: str) -> ControllerTraining:
    task = options.task or TASKS.get(library_env)
    if task is None:
        raise WurlError(
            f"{library_env} has no built-in task; name one with --task, or learn skills alone with pretrain"
        )
    preset = CONTROLLER | CONTROLLER_PRESETS.get(task, {}) | {"task": task, "name": f"{library_name}-controller"}
    return ControllerTraining.parse(preset | ({"steps": None} if options.minutes else {}) | options.given())
