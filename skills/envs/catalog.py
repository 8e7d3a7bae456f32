"""From an environment's id to its fastest implementation."""

from collections.abc import Callable
from typing import Any

import gymnasium
import torch

from wurl.errors import WurlError
from wurl.skills.config.environments import NAVIGATION, ROBOT
from wurl.skills.config.options import RobotModel, Route
from wurl.skills.config.parsing import feature_names, functions_in
from wurl.skills.envs.base import CPU, BatchEnv, named_columns
from wurl.skills.envs.gym.flat import suggestion
from wurl.skills.envs.gym.vector import VectorEnv
from wurl.skills.envs.mujoco import bodies, walls
from wurl.skills.envs.mujoco import rooms as objects
from wurl.skills.envs.mujoco.mjcf import Mjcf
from wurl.skills.envs.mujoco.robot import Robot
from wurl.skills.envs.navigation import Navigation
from wurl.skills.envs.particles import FreeRun, TreeMaze
from wurl.skills.envs.wrappers import Computed, Odometer

PARTICLES = {"wurl/FreeRun-v0": FreeRun, "wurl/TreeMaze-v0": TreeMaze}
BUILT_IN: dict[str, Callable[[int, int], BatchEnv]] = {
    **PARTICLES,
    "wurl/Ant-v0": bodies.PaperAnt,
    "wurl/FreeRunNavigation-v0": lambda *batch: Navigation(FreeRun(*batch), [(-5, 5), (-5, -5), (5, -5)], -0.05),
    "wurl/AntNavigation-v0": lambda *batch: Navigation(
        bodies.PaperAnt(*batch), [(2, 2), (2, -2), (-2, -2), (-2, 2), (2, 2)], 0
    ),
    "wurl/PointWall-v0": walls.PointWall,
    "wurl/AntWall-v0": walls.AntWall,
    "wurl/PointPush-v0": objects.PointPush,
    "wurl/PointBilliard-v0": objects.PointBilliard,
    "Ant-v5": bodies.Ant,
    "HalfCheetah-v5": bodies.HalfCheetah,
    "Hopper-v5": bodies.Hopper,
    "Humanoid-v5": bodies.Humanoid,
    "Swimmer-v5": bodies.Swimmer,
    "Walker2d-v5": bodies.Walker2d,
}
LONGEST_EPISODE = 1000  # for an environment with no time limit of its own


def is_batched(name: str, kwargs: dict[str, Any]) -> bool:
    return name in (NAVIGATION, ROBOT) or (name in BUILT_IN and not kwargs)


def make_env(
    name: str,
    kwargs: dict[str, Any],
    size: int,
    seed: int,
    device: torch.device = CPU,
    at_most: int | None = None,
    features: Any = None,
) -> BatchEnv:
    """`size` simulations, ready to step, with episodes of `at_most` so many steps. The state holds `features`."""
    names = list(dict.fromkeys(feature_names(features)))
    measures = [measure for measure in names if measure.startswith(("info:", "body:"))]
    env: BatchEnv
    if name.startswith("wurl/") and name not in gymnasium.registry:  # Gymnasium would guess at a version
        raise WurlError(f"there is no environment {name!r}.{suggestion(name)}")
    if name.startswith("wurl/") and name in BUILT_IN and kwargs:
        raise WurlError(f"{name} takes no arguments; got {kwargs}")
    if is_batched(name, kwargs) and not any(measure.startswith("info:") for measure in measures):
        env, spec = _batched(name, kwargs, size, seed, device), gymnasium.spec(name)
        for measure in measures:
            if not isinstance(env, Robot):
                raise WurlError(f"features names {measure}, but {name} has no such bodies")
            env.watch(measure.removeprefix("body:"))
    else:  # arguments may change a stock task in any way, and only Gymnasium's own gives an info
        env = VectorEnv(name, kwargs, size, seed, measures)
        spec = env.spec or gymnasium.spec(name)
    env.reset()
    for function in functions_in(names and ",".join(names)):
        env = Computed(env, function)
    if any(part.partition(".")[0] == "motion" for part in names) and not named_columns(env, "motion"):
        env = Odometer(env)
    env.time_limit = min(filter(None, (spec.max_episode_steps, at_most)), default=LONGEST_EPISODE)
    return env


def _batched(name: str, kwargs: dict[str, Any], size: int, seed: int, device: torch.device) -> BatchEnv:
    if name == NAVIGATION:
        return _navigation(Route.parse(kwargs), size, seed, device)
    return (
        Mjcf(RobotModel.parse(kwargs), size, seed)
        if name == ROBOT
        else PARTICLES[name](size, seed, device)
        if name in PARTICLES
        else BUILT_IN[name](size, seed)
    )


def _navigation(route: Route, size: int, seed: int, device: torch.device) -> Navigation:
    unlimited = {} if is_batched(route.env, route.env_kwargs) else {"max_episode_steps": -1}
    body = make_env(route.env, route.env_kwargs | unlimited, size, seed, device)
    return Navigation(body, route.goals, route.step_reward, route.radius, route.reach)
