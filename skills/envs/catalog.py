"""From an environment's id to its fastest implementation."""

import pkgutil
from typing import Any

import gymnasium
import torch

from wurl.errors import WurlError
from wurl.skills.config.environments import NAVIGATION, ROBOT, record
from wurl.skills.config.options import RobotModel, Route
from wurl.skills.config.parsing import feature_names, functions_in
from wurl.skills.envs.base import CPU, BatchEnv, Box, named_columns
from wurl.skills.envs.columns import feature_columns
from wurl.skills.envs.gym.flat import suggestion
from wurl.skills.envs.gym.vector import VectorEnv
from wurl.skills.envs.mujoco.mjcf import Mjcf
from wurl.skills.envs.mujoco.robot import Robot
from wurl.skills.envs.navigation import Navigation
from wurl.skills.envs.wrappers import Computed, Odometer

LONGEST_EPISODE = 1000  # for an environment with no time limit of its own


def is_batched(name: str, kwargs: dict[str, Any]) -> bool:
    known = record(name, kwargs)
    return bool(known.batched or known.time_limit)


def walls_of(name: str) -> tuple[Box, ...]:
    return _class_of(name).walls if record(name).batched else ()


def make_env(
    name: str,
    kwargs: dict[str, Any],
    size: int,
    seed: int,
    device: torch.device = CPU,
    at_most: int | None = None,
    features: Any = None,
    position: Any = None,
    aside: bool = False,
) -> BatchEnv:
    """`size` simulations, ready to step, with episodes of `at_most` so many steps. The state holds `features`.

    `position` names the columns that say where it is, if not the usual ones. Only tensor code runs on `device`.
    With `aside`, Gymnasium runs in other processes, so that this one can learn meanwhile.
    """
    names = list(dict.fromkeys(feature_names(features) + feature_names(position)))
    measures = [measure for measure in names if measure.startswith(("info:", "body:"))]
    if name.startswith("wurl/") and name not in gymnasium.registry:  # Gymnasium would guess at a version
        raise WurlError(f"there is no environment {name!r}.{suggestion(name)}")
    if is_batched(name, kwargs) and not any(measure.startswith("info:") for measure in measures):
        env = _batched(name, kwargs, size, seed, device)
        spec = gymnasium.spec(name)
        for measure in measures:
            if not isinstance(env, Robot):
                raise WurlError(f"features names {measure}, but {name} has no such bodies")
            env.watch(measure.removeprefix("body:"))
    else:  # only Gymnasium's own gives an info
        env = VectorEnv(name, kwargs, size, seed, measures, aside)
        spec = env.spec or gymnasium.spec(name)
    env.reset()
    for function in functions_in(names and ",".join(names)):
        env = Computed(env, function)
    if position:
        columns = feature_columns(env, position)
        if len(columns) > 3:
            raise WurlError(f"position must name one to three columns; {position} has {len(columns)}")
        env.position_columns = columns[:2]
    if any(part.partition(".")[0] == "motion" for part in names) and not named_columns(env, "motion"):
        env = Odometer(env)
    env.time_limit = min(filter(None, (spec.max_episode_steps, at_most)), default=LONGEST_EPISODE)
    return env


def _batched(name: str, kwargs: dict[str, Any], size: int, seed: int, device: torch.device) -> BatchEnv:
    if name == ROBOT:
        return Mjcf(RobotModel.parse(kwargs), size, seed)
    if name == NAVIGATION:
        route = Route.parse(kwargs)
        unlimited = {} if is_batched(route.env, route.env_kwargs) else {"max_episode_steps": -1}
        body = make_env(route.env, route.env_kwargs | unlimited, size, seed, device, position=route.position)
        return Navigation(body, route)
    if kwargs:
        raise WurlError(f"{name} takes no arguments; got {', '.join(map(str, kwargs))}")
    known = record(name)
    if known.route:
        route = Route.parse(known.route)
        return Navigation(_batched(route.env, {}, size, seed, device), route)
    return _class_of(name)(size, seed, device) if known.tensors else _class_of(name)(size, seed)


def _class_of(name: str) -> type[BatchEnv]:
    return pkgutil.resolve_name(f"wurl.skills.envs.{record(name).batched}")
