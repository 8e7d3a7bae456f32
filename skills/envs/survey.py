"""Measuring an environment, so that options can be resolved against it."""

import re
from typing import Any, TypeVar

from wurl.skills.config.environments import NAVIGATION, ROBOT
from wurl.skills.config.guided import Guided
from wurl.skills.config.options import ControllerTraining, Pretraining
from wurl.skills.config.resolve import Body, Survey, resolve_controller, resolve_library, resolve_policy, wants_goals
from wurl.skills.envs.catalog import is_batched, make_env
from wurl.skills.envs.dynamics import measure_dynamics
from wurl.skills.envs.mujoco.mjcf import Mjcf
from wurl.skills.envs.mujoco.names import model_name

T = TypeVar("T", Pretraining, Guided)


def default_name(name: str, kwargs: dict[str, Any]) -> str:
    """'wurl/FreeRun-v0' gives 'freerun', and a model its own name."""
    bare = model_name(str(kwargs["xml_file"])) if "xml_file" in kwargs else re.sub(r".*[:/]|-v\d+$", "", name)
    return re.sub(r"\W+", "-", bare).lower().strip("-")[:60] or "robot"


def survey(name: str, kwargs: dict[str, Any], features: Any = None, for_skills: bool = True) -> Survey:
    """`features` are any that the user chose."""
    env = make_env(name, kwargs, 1, 0)
    env.close()
    position = [
        {"position", env.column_names[column], f"key:{env.column_names[column]}", f"info:{axis}_position"}
        | ({str(column)} if column < env.observation_size else set())
        for axis, column in zip("xy", env.position_columns, strict=False)
    ]
    found = Survey(default_name(name, kwargs), position)
    if for_skills and not is_batched(name, kwargs):
        raw = None if features in ("learned", "standardised") else features
        return found._replace(dynamics=measure_dynamics(name, kwargs, raw))
    if not isinstance(env, Mjcf):
        return found
    # Skills that see neither where they are nor the rest of the scene work anywhere.
    seen = set(env.own_columns) - set(env.position_columns)
    ignored = [column for column in range(env.observation_size) if column not in seen]
    return found._replace(body=Body(env.position_size, bool(env.orientation), env.standing_height, ignored))


def resolved(options: T) -> T:
    """The full config of a run."""
    if isinstance(options, Guided):
        return resolve_policy(options, survey(options.env, options.env_kwargs, for_skills=False))
    return resolve_library(options, survey(options.env, options.env_kwargs, options.given().get("features")))


def resolved_controller(options: ControllerTraining, env: str, kwargs: dict[str, Any], name: str) -> ControllerTraining:
    """For a library of this `name`. Its environment is made only if the task will run that robot anyway."""
    runs_robot = env == ROBOT and (wants_goals(options, env) or options.task == NAVIGATION)
    return resolve_controller(options, env, kwargs, name, survey(env, kwargs) if runs_robot else Survey(name, []))
