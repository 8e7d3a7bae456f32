"""One record for each environment that wurl knows by its id. Any other gets the general defaults."""

from typing import Any, NamedTuple

import gymnasium

from wurl.skills.config import presets
from wurl.skills.config.presets import Preset, SkillPresets

NAVIGATION = "wurl/Navigation-v0"
ROBOT = "wurl/Robot-v0"


class Environment(NamedTuple):
    batched: str | None = None  # its BatchEnv in wurl.skills.envs, as module:Class
    time_limit: int | None = None  # only wurl's own have one here; they are registered with Gymnasium
    tensors: bool = False  # whether it is tensor code, which runs on any device and costs next to nothing
    route: dict[str, Any] | None = None  # for a navigation task with fixed goals: its body, goals and step reward
    task: str | None = None  # what a controller on its skills learns by default
    skills: SkillPresets = SkillPresets()
    controller: Preset = {}  # where it is the task
    policies: dict[str, Preset] = {}  # for es, trpo and imitation


ENVIRONMENTS = {
    NAVIGATION: Environment(time_limit=1000),
    ROBOT: Environment(time_limit=1000, controller={"steps": 1_200_000, "simulations": 128, "rollout_steps": 4}),
    "wurl/FreeRun-v0": Environment(
        "particles:FreeRun",
        time_limit=100,
        tensors=True,
        task="wurl/FreeRunNavigation-v0",
        skills=SkillPresets(presets.PARTICLE | {"ignore": "0,1", "reward": "drift"}, presets.PLANE),
    ),
    "wurl/FreeRunNavigation-v0": Environment(
        time_limit=1000,
        route={"env": "wurl/FreeRun-v0", "goals": [(-5, 5), (-5, -5), (5, -5)], "step_reward": -0.05},
        controller={"steps": 4_000_000, "simulations": 512, "rollout_steps": 4},
    ),
    "wurl/TreeMaze-v0": Environment(
        "particles:TreeMaze", 100, tensors=True, skills=SkillPresets(presets.MAZE, presets.TREE)
    ),
    "wurl/PointPush-v0": Environment("mujoco.rooms:PointPush", 50, skills=SkillPresets(presets.ROOM)),
    "wurl/PointBilliard-v0": Environment("mujoco.rooms:PointBilliard", 50, skills=SkillPresets(presets.ROOM)),
    "wurl/Ant-v0": Environment(
        "mujoco.bodies:PaperAnt",
        time_limit=200,
        task="wurl/AntNavigation-v0",
        skills=SkillPresets(posing={"discount": 0.8, "gae_lambda": 0.7, "sharpness": 6}),
    ),
    "wurl/AntNavigation-v0": Environment(
        time_limit=1000,
        route={"env": "wurl/Ant-v0", "goals": [(2, 2), (2, -2), (-2, -2), (-2, 2), (2, 2)]},
        controller={"steps": 3_000_000, "simulations": 128, "rollout_steps": 4, "ignore": "29-112", "draft": 0.9},
    ),
    "wurl/PointWall-v0": Environment(
        "mujoco.walls:PointWall",
        time_limit=50,
        policies={
            "es": presets.POINT_WALL | {"simulations": 100, "exploration": 0.25, "last_noise": 0.25},
            "imitation": presets.POINT_WALL,
            "trpo": {"simulations": 40, "rollout_steps": 50, "segment_steps": 50, "discount": 0.95},
        },
    ),
    "wurl/AntWall-v0": Environment(
        "mujoco.walls:AntWall",
        time_limit=400,
        policies={
            "es": presets.ANT_WALL | presets.UPRIGHT | {"hidden": "none", "steps": 6_000_000},
            "trpo": presets.ANT_WALL | {"steps": 3_000_000},
        },
    ),
    "Ant-v5": Environment("mujoco.bodies:Ant"),
    "Humanoid-v5": Environment("mujoco.bodies:Humanoid"),
    "HalfCheetah-v5": Environment(
        "mujoco.bodies:HalfCheetah",
        skills=SkillPresets(posing={"discount": 0.93, "gae_lambda": 0.85, "sharpness": 6, "noise_memory": 0.2}),
    ),
    "Hopper-v5": Environment(
        "mujoco.bodies:Hopper", policies={"trpo": {"damping": 3, "gae_lambda": 0.97, "epochs": 4}}
    ),
    "Walker2d-v5": Environment("mujoco.bodies:Walker2d"),
    "Swimmer-v5": Environment(
        "mujoco.bodies:Swimmer",
        policies={
            "es": presets.SWIMMER | {"simulations": 8, "steps": 200_000},
            "imitation": presets.SWIMMER | {"simulations": 16},
        },
    ),
    "Pendulum-v1": Environment(policies={"trpo": {"discount": 0.9}}),
}


def record(env: str, kwargs: dict[str, Any] | None = None) -> Environment:
    """Arguments may change a stock task in any way, so with them it is an unknown one."""
    found = ENVIRONMENTS.get(env, Environment())
    return Environment() if kwargs and not found.time_limit else found


def is_stock_mujoco(name: str) -> bool:
    spec = gymnasium.registry.get(name) or gymnasium.registry.get(f"{name}-v5")
    return bool(spec and str(spec.entry_point).startswith("gymnasium.envs.mujoco"))
