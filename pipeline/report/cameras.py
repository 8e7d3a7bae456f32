"""Pictures [height, width, 3] of a batch's first simulation."""

from collections.abc import Callable

import mujoco
import numpy as np
from PIL import Image, ImageDraw

from wurl.errors import WurlError
from wurl.skills.envs.base import BatchEnv
from wurl.skills.envs.catalog import walls_of
from wurl.skills.envs.gym.vector import VectorEnv
from wurl.skills.envs.mujoco.robot import Robot
from wurl.skills.envs.navigation import Navigation

Camera = Callable[[], np.ndarray]


def camera_for(env: BatchEnv, name: str, width: int) -> Camera:
    body = env.body if isinstance(env, Navigation) else env
    if isinstance(body, Robot):
        return _following(body, width)
    return _own(body, width) if isinstance(body, VectorEnv) else _from_above(env, name, width)


def _following(robot: Robot, width: int) -> Camera:
    model = robot.model
    model.vis.global_.offwidth = model.vis.global_.offheight = width
    model.vis.quality.offsamples = 0
    model.vis.headlight.ambient = 0.4
    renderer = mujoco.Renderer(model, width * 3 // 4, width)
    for slow in (mujoco.mjtRndFlag.mjRND_SHADOW, mujoco.mjtRndFlag.mjRND_REFLECTION):
        renderer.scene.flags[slow] = False
    view = mujoco.MjvCamera()
    view.distance = max(4 * robot.anatomy.radius, 20 if robot.object_columns else 0)
    view.elevation = -75 if robot.position_size == 2 and robot.orientation is None else -20
    data = mujoco.MjData(model)

    def render() -> np.ndarray:
        robot.simulator.batch.get_data(0, data)
        mujoco.mj_forward(model, data)
        view.lookat[:] = data.subtree_com[robot.anatomy.root]
        renderer.update_scene(data, view)
        return renderer.render()

    return render


def _own(env: VectorEnv, width: int) -> Camera:
    def render() -> np.ndarray:
        picture = Image.fromarray(np.asarray(env.first_env.render()))
        return np.asarray(picture.resize((width, picture.height * width // picture.width // 2 * 2)))

    if env.first_env.render_mode != "rgb_array":
        raise WurlError(f"{env.name} has no render mode 'rgb_array'")
    return render


def _from_above(env: BatchEnv, name: str, width: int) -> Camera:
    """A point and its trail."""
    low, high = (0, 2) if walls_of(name) else (-10, 10)
    trail: list[tuple[float, float]] = []

    def pixel(x: float, y: float) -> tuple[float, float]:
        return (x - low) / (high - low) * width, (high - y) / (high - low) * width

    def render() -> np.ndarray:
        if not env.age[0]:
            trail.clear()
        trail.append(pixel(*env.position[0].tolist()))
        picture = Image.new("RGB", (width, width), "white")
        pen = ImageDraw.Draw(picture)
        for (left, right), (bottom, top) in walls_of(name):
            pen.rectangle([pixel(left, top), pixel(right, bottom)], "lightgrey")
        if isinstance(env, Navigation):
            for goal in env.goals[0].tolist():
                pen.circle(pixel(*goal), env.radius * width / (high - low), outline="green")
        pen.line(trail, "steelblue", 2)
        pen.circle(trail[-1], width / 50, "orangered")
        return np.asarray(picture)

    return render
