"""Measuring an environment, so that options can be resolved against it."""

import re
from contextlib import closing
from typing import Any

from wurl.skills.config.controllers import for_navigation, for_task, is_navigation
from wurl.skills.config.environments import NAVIGATION, record
from wurl.skills.config.findings import Body, Dynamics, Fit, Survey, Task
from wurl.skills.config.guided import Guided
from wurl.skills.config.options import ControllerTraining, Pretraining, Route
from wurl.skills.config.presets import WALKER
from wurl.skills.config.resolve import resolve_library, resolve_policy
from wurl.skills.envs import balance
from wurl.skills.envs.catalog import is_batched, make_env
from wurl.skills.envs.dynamics import TWINS, measure_dynamics, measure_task
from wurl.skills.envs.mujoco.mjcf import Mjcf
from wurl.skills.envs.mujoco.names import model_name
from wurl.skills.envs.mujoco.robot import Robot

BATCHED_RATE = 25_000  # steps a second, about


def default_name(name: str, kwargs: dict[str, Any]) -> str:
    """'wurl/FreeRun-v0' gives 'freerun', and a model its own name."""
    bare = model_name(str(kwargs["xml_file"])) if "xml_file" in kwargs else re.sub(r".*[:/]|-v\d+$", "", name)
    return re.sub(r"\W+", "-", bare).lower().strip("-")[:60] or "robot"


def survey(
    name: str, kwargs: dict[str, Any], features: Any = None, position: Any = None, for_skills: bool = True
) -> Survey:
    """`features` and `position` are any that the user chose."""
    env = make_env(name, kwargs, 1, 0, position=position)
    env.close()
    spellings = [
        {"position", env.column_names[column], f"key:{env.column_names[column]}", f"info:{axis}_position"}
        | ({str(column)} if column < env.observation_size else set())
        for axis, column in zip("xy", env.position_columns, strict=False)
    ]
    found = Survey(default_name(name, kwargs), spellings)
    if not for_skills or record(name, kwargs).skills.always:
        return found
    if isinstance(env, Robot):
        return found._replace(dynamics=_of_robot(name, kwargs, env, position))
    raw = None if features == "motion" else "observation" if features == "standardised" else features
    return found._replace(dynamics=_of_any(name, kwargs, raw, position))


def _of_robot(name: str, kwargs: dict[str, Any], robot: Robot, position: Any) -> Dynamics:
    """Skills that see neither where they are nor the rest of the scene work anywhere."""
    seen = set(robot.own_columns) - set(robot.position_columns if robot.position_size else ())
    hidden = [column for column in range(robot.observation_size) if column not in seen]
    found = Dynamics(robot.column_names, position or "qpos", hidden, len(seen), robot.time_limit, BATCHED_RATE)
    if not robot.position_size:
        return found
    body = _body(name, kwargs)
    if isinstance(robot, Mjcf):
        body = body._replace(is_model=True, top_speed=robot.top_speed)
    return found._replace(features="position", travels=True, body=body)


def _of_any(name: str, kwargs: dict[str, Any], features: Any, position: Any) -> Dynamics:
    with closing(make_env(name, kwargs, 2 * TWINS, 0, features=features, position=position)) as env:
        found = measure_dynamics(env, features, position)
    return found._replace(body=_body(name, kwargs)) if found.travels else found


def _body(name: str, kwargs: dict[str, Any]) -> Body:
    with closing(make_env(name, kwargs, len(balance.NOISES) * balance.EPISODES, 0)) as env:
        env.observe_only((), rewarded=False)
        return balance.measure_balance(env, env.working_range(WALKER["swing"]))


def survey_for(options: Pretraining) -> Survey:
    return survey(options.env, options.env_kwargs, options.given().get("features"), options.position)


def resolved[T: (Pretraining, Guided)](options: T) -> T:
    """The full config of a run."""
    if isinstance(options, Guided):
        return resolve_policy(options, survey(options.env, options.env_kwargs, for_skills=False))
    return resolve_library(options, survey_for(options))


def survey_task(name: str, kwargs: dict[str, Any]) -> Task:
    with closing(make_env(name, kwargs, 2 * TWINS, 0)) as env:
        return measure_task(env)


def resolved_controller(options: ControllerTraining, body: Route, fit: Fit) -> ControllerTraining:
    """For options that have their task. The library's environment is made only if the task runs that body anyway."""
    if not is_navigation(options.task):
        return for_task(options, survey_task(str(options.task), options.task_kwargs), fit)
    runs_body = options.task == NAVIGATION and is_batched(body.env, body.env_kwargs)
    return for_navigation(options, body, survey(body.env, body.env_kwargs) if runs_body else Survey("", []))
