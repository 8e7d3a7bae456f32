"""Defaults that depend on the environment. Any other environment gets the defaults in options.py."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from wurl.errors import WurlError
from wurl.skills.config import methods
from wurl.skills.config.environments import NAVIGATION, ROBOT
from wurl.skills.config.methods import ALL, TRAVEL, Preset
from wurl.skills.config.options import ControllerTraining, Pretraining, RobotModel, Route

STEPS_PER_SKILL = 60_000
ON_DEVICE = "wurl/FreeRun-v0", "wurl/TreeMaze-v0"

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
FINE_STEPS: Preset = {"simulations": 100, "rollout_steps": 32, "discount": 0.99, "gae_lambda": 0.95}

# These only make sense while skills differ by where they go, so other features leave them out.
TRAVELLING: Preset = {"reward": "drift", "sharing": "weights", "neighbours": ALL, "sharpness": 2}
GAIT: Preset = TRAVELLING | {"sharing": "gait", "sharpness": 1, "projections": 2}
BALANCING: Preset = GAIT | {"fall_penalty": 25, "switch_rate": 0.004, "last_noise": 0.2}
BALANCING |= {"hidden": (64, 64), "learning_rate": 2.5e-3}
STEERING: Preset = GAIT | {"fall_penalty": 30, "caution": 5, "switch_rate": 0.015}

# Other features answer to an action within a few steps, and a fallen body has them too.
POSING: Preset = {"reward": "credit", "centre": True, "neighbours": 9, "sharpness": 2, "fall_penalty": 0}
POSING |= {"hidden": (64, 64), "learning_rate": 3e-3, "simulations": 160, "rollout_steps": 16}
POSING |= {"discount": 0.9, "gae_lambda": 0.8, "first_noise": 0.7, "last_noise": 0.2, "noise_memory": 0}


class Presets(NamedTuple):
    always: Preset
    by_position: Preset
    otherwise: Preset = POSING


PRESETS = {
    "wurl/FreeRun-v0": Presets(PARTICLE | {"ignore": "0,1", "reward": "drift"}, {}, {}),
    "wurl/TreeMaze-v0": Presets(MAZE, {}, {}),
    "wurl/PointPush-v0": Presets(ROOM, {}, {}),
    "wurl/PointBilliard-v0": Presets(ROOM, {}, {}),
    "wurl/Ant-v0": Presets(
        BODY | {"ignore": "0,1,29-112", "first_noise": 0.8, "last_noise": 0.3},
        STEERING | {"fall_penalty": 10, "caution": 2, "switch_rate": 0.004},
        POSING | {"discount": 0.8, "gae_lambda": 0.7, "sharpness": 6},
    ),
    "Ant-v5": Presets(
        BODY | {"ignore": "27-104", "first_noise": 0.25, "last_noise": 0.12, "noise_memory": 0.25},
        STEERING,
    ),
    "Humanoid-v5": Presets(BODY | FINE_STEPS | {"ignore": "45-347"}, STEERING | {"switch_rate": 0.002}),
    "HalfCheetah-v5": Presets(
        BODY | {"last_noise": 0.05, "draft": 0},
        GAIT | {"fall_penalty": 60, "switch_rate": 0.003},
        POSING | {"discount": 0.93, "gae_lambda": 0.85, "sharpness": 6, "noise_memory": 0.2},
    ),
    "Hopper-v5": Presets(BODY | FINE_STEPS, BALANCING),
    "Swimmer-v5": Presets(BODY | FINE_STEPS, TRAVELLING),
    "Walker2d-v5": Presets(BODY | FINE_STEPS, BALANCING),
}

# For a user's model. Its own columns decide what is ignored, and its root which of the three kinds it is.
MODEL: Preset = BODY | {"smoothness": 1, "swing": 0.8, "first_noise": 0.45, "last_noise": 0.15, "noise_memory": 0.25}
WALKING: Preset = STEERING | {"skills": 8, "rest": False, "fall_penalty": 20, "caution": 3, "switch_rate": 0.012}
FROUDE = 0.5  # speed² / (g height), at which animals change from a walk to a run
REACHING: Preset = {"features": "qpos", "swing": 0, "steps_per_skill": 100_000, "draft": 0}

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
    ROBOT: {"steps": 1_200_000, "simulations": 128, "rollout_steps": 4},
    "wurl/AntNavigation-v0": {
        "steps": 3_000_000,
        "simulations": 128,
        "rollout_steps": 4,
        "ignore": "29-112",
        "draft": 0.9,
    },
}


def default_name(env: str, kwargs: dict[str, Any]) -> str:
    """'wurl/FreeRun-v0' gives 'freerun', and a model its file's name."""
    name = Path(str(kwargs["xml_file"])).stem if "xml_file" in kwargs else re.sub(r".*[:/]|-v\d+$", "", env)
    return re.sub(r"\W+", "-", name).lower().strip("-")[:60] or "robot"


def presets_for(env: str, kwargs: dict[str, Any]) -> Presets:
    if env != ROBOT:
        return PRESETS[env] if env in PRESETS and not kwargs else Presets({}, {}, {})
    from wurl.skills.envs.mujoco.mjcf import Mjcf

    robot = Mjcf(RobotModel.parse(kwargs), 1, 0)
    if not robot.position_size:
        return Presets(MODEL | REACHING, {})
    # Skills that see neither where they are nor the rest of the scene work anywhere.
    every = range(robot.observation_size)
    own = set(robot.own_columns) - set(robot.position_columns)
    walking = WALKING | {"top_speed": round((FROUDE * 9.81 * robot.standing_height) ** 0.5, 2)}
    moving = walking if robot.orientation else BALANCING if robot.position_size == 1 else TRAVELLING
    return Presets(MODEL | {"ignore": sorted(set(every) - own)}, moving)


def with_preset(options: Pretraining) -> Pretraining:
    """The full config of a run: what the user gave, then the presets, then the general defaults."""
    always, by_position, otherwise = presets_for(options.env, options.env_kwargs)
    given, usual = options.given(), "motion" if options.frame == "body" else always.get("features", "observation")
    if options.features == "standardised":
        given |= {"features": "observation", "standardise": True}
    features = given.get("features", "learned" if options.method == "metra" else usual)
    preset: Preset = always | (by_position if features in TRAVEL else otherwise) | {"features": features}
    if preset.get("sharing") == "gait" and features != usual:
        preset |= TRAVELLING | {"top_speed": 0}
    preset |= methods.preset(options, features, is_body=bool(otherwise))
    preset |= {"scored_on": usual} if features == "learned" else {}
    planned = options.model_copy(
        update={"skills": given.get("skills", preset.get("skills", options.skills))}
    ).planned_skills
    steps: int = preset.pop("steps_per_skill", STEPS_PER_SKILL) * planned
    wanted = preset.pop("scale", 1)
    if always and "simulations" not in given and options.learner == "ppo":
        from wurl.skills.training.hardware import batch_scale

        # Batches grow only as far as the budget leaves as many updates.
        most = max(wanted, batch_scale(options.device, on_device=options.env in ON_DEVICE))
        scale = max(1, min(most, (options.steps or steps * most) // steps))
        preset["simulations"], steps = preset["simulations"] * scale, steps * scale
    name = default_name(options.env, options.env_kwargs)
    config: Preset = preset | {"name": name, "steps": None if options.minutes else steps} | given
    per_stage = min(config.get("per_stage", 1), planned)
    if options.skills == "auto" and "per_stage" not in given:
        per_stage = min(per_stage, 2)
    return methods.checked(Pretraining.parse(config | {"per_stage": per_stage}))


def wants_random_goals(options: ControllerTraining, library_env: str) -> bool:
    return library_env == ROBOT and options.task is None and options.goals is None


def controller_preset(
    options: ControllerTraining, library_env: str, library_name: str, env_kwargs: Preset | None = None
) -> ControllerTraining:
    given, task = options.given(), options.task or TASKS.get(library_env)
    if wants_random_goals(options, library_env):
        given["goals"] = Route().goals
    if given.get("goals") is not None:
        if options.task not in (None, NAVIGATION):
            raise WurlError("give a task or goals, not both")
        body = {"env": library_env, "env_kwargs": env_kwargs or {}}
        task, given["task_kwargs"] = NAVIGATION, body | options.task_kwargs | {"goals": given["goals"]}
    if task is None:
        raise WurlError(
            f"{library_env} has no built-in task; give --goals or --task, or learn skills alone with pretrain"
        )
    usual = TASKS.get(library_env, library_env) if task == NAVIGATION else task
    preset = CONTROLLER | CONTROLLER_PRESETS.get(usual, {}) | {"task": task, "name": f"{library_name}-controller"}
    if task == NAVIGATION:  # it need see no more than the skills do
        always = presets_for(library_env, env_kwargs or {}).always
        preset |= {name: value for name, value in always.items() if name in ("ignore", "draft")}
    return ControllerTraining.parse(preset | ({"steps": None} if options.minutes else {}) | given)
