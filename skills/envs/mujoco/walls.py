"""Deceptive tasks: the reward is minus the distance to a goal, and the straight way there ends in a pocket of wall."""

from collections.abc import Iterable
from typing import NamedTuple

import mujoco
import numpy as np

from wurl.skills.envs.base import Box
from wurl.skills.envs.mujoco.bodies import PaperAnt
from wurl.skills.envs.mujoco.robot import Robot


def add_walls(spec: mujoco.MjSpec, walls: Iterable[Box]) -> mujoco.MjSpec:
    for wall in walls:
        low, high = np.transpose([*wall, (-1, 4)])  # too high to climb
        box = mujoco.mjtGeom.mjGEOM_BOX
        spec.worldbody.add_geom(type=box, pos=(low + high) / 2, size=(high - low) / 2, conaffinity=1)
    return spec


class Course(NamedTuple):
    goal: tuple[float, float]
    back: Box
    arm: Box  # and its mirror image in the x axis

    @property
    def walls(self) -> tuple[Box, ...]:
        along, (near, far) = self.arm
        return self.back, self.arm, (along, (-far, -near))

    def reward(self, qpos: np.ndarray) -> np.ndarray:
        return -np.linalg.norm(qpos[:, :2] - self.goal, axis=1)


POINT = """
<mujoco>
  <option timestep="0.02" integrator="RK4"/>
  <default>
    <geom density="100" conaffinity="0"/>
    <motor gear="2000" ctrlrange="-1 1"/>
  </default>
  <worldbody>
    <body>
      <geom size="0.5" pos="0 0 0.5"/>
      <geom name="nose" type="box" size="0.5 0.1 0.1" pos="0.9 0 0.5"/>
      <joint name="x" type="slide" axis="1 0 0"/>
      <joint name="y" type="slide" axis="0 1 0"/>
      <joint type="hinge" axis="0 0 1"/>
    </body>
  </worldbody>
  <actuator>
    <motor joint="x"/>
    <motor joint="y"/>
  </actuator>
</mujoco>
"""


class PointWall(Robot):
    course = Course(goal=(25, 0), back=((13.7, 14.3), (-2, 2)), arm=((12, 14), (1.7, 2.3)))
    walls = course.walls
    frame_skip = 2
    reset_noise = 0.1
    normal_velocity_noise = True

    def __init__(self, size: int, seed: int) -> None:
        super().__init__(add_walls(mujoco.MjSpec.from_string(POINT), self.walls).compile(), size, seed)

    def _reward(self, speed: np.ndarray, healthy: np.ndarray) -> np.ndarray:
        return self.course.reward(self.qpos)


class AntWall(PaperAnt):
    course = Course(goal=(15, 0), back=((4.7, 5.3), (-2, 2)), arm=((4, 5), (1.4, 2)))
    walls = course.walls
    gear = 50

    def _spec(self) -> mujoco.MjSpec:
        return add_walls(super()._spec(), self.walls)

    def _reward(self, speed: np.ndarray, healthy: np.ndarray) -> np.ndarray:
        return self.course.reward(self.qpos)
