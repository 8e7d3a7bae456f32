"""From an environment's id to its fastest implementation."""

from collections.abc import Callable
from typing import Any

import gymnasium
import torch

from wurl.errors import WurlError
from wurl.skills.envs import bodies, objects, walls
from wurl.skills.envs.base import CPU, BatchEnv
from wurl.skills.envs.navigation import Navigation
from wurl.skills.envs.particles import FreeRun, TreeMaze
from wurl.skills.envs.vector import VectorEnv, suggestion
from wurl.skills.options import NAVIGATION, Route

PARTICLES = {"wurl/FreeRun-v0": FreeRun, "wurl/TreeMaze-v0": TreeMaze}
BUILT_IN: dict[str, Callable[[int, int, torch.device], BatchEnv]] = {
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
    return name == NAVIGATION or (name in BUILT_IN and not kwargs)


def make_env(
    name: str, kwargs: dict[str, Any], size: int, seed: int, device: torch.device = CPU, at_most: int | None = None
) -> BatchEnv:
    """`size` simulations, ready to step, with episodes of `at_most` that many steps."""
    env: BatchEnv
    if name == NAVIGATION:
        env, spec = _navigation(Route.parse(kwargs), size, seed, device), gymnasium.spec(name)
    elif is_batched(name, kwargs):
        env, spec = BUILT_IN[name](size, seed, device), gymnasium.spec(name)
    elif name in BUILT_IN and name.startswith("wurl/"):
        raise WurlError(f"{name} takes no arguments; got {kwargs}")
    elif name.startswith("wurl/"):  # Gymnasium would guess at a version, and pass it the arguments unchecked
        raise WurlError(f"there is no environment {name!r}.{suggestion(name)}")
    else:  # arguments may change a stock task in any way, so Gymnasium runs it
        env = VectorEnv(name, kwargs, size, seed, device)
        spec = env.envs.get_attr("spec")[0]
    env.time_limit = min(filter(None, (spec.max_episode_steps, at_most)), default=LONGEST_EPISODE)
    env.reset()
    return env


def _navigation(route: Route, size: int, seed: int, device: torch.device) -> Navigation:
    unlimited = {} if is_batched(route.env, route.env_kwargs) else {"max_episode_steps": -1}
    body = make_env(route.env, route.env_kwargs | unlimited, size, seed, device)
    return Navigation(body, route.goals, route.step_reward, route.radius, route.reach)
