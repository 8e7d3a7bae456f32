"""A point robot in a room with something to move, after the Push and Billiard tasks of mujoco-maze."""

import mujoco
import numpy as np

from wurl.skills.envs.mujoco.robot import Robot
from wurl.skills.envs.mujoco.walls import add_walls

# Heavy damping makes the motors set speeds: at most 1 ahead or back, and 0.25 rad, in a step of 0.1 s.
ROOM = """
<mujoco>
  <option timestep="0.0125" gravity="0 0 0"/>
  <default>
    <geom condim="1" solref="0.025 1" solimp="0.95 0.99 0.001"/>
    <motor ctrlrange="-1 1"/>
  </default>
  <worldbody>
    <body pos="0 0 1">
      <inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/>
      <joint name="x" type="slide" axis="1 0 0" damping="50"/>
      <joint name="y" type="slide" axis="0 1 0" damping="50"/>
      <joint name="turn" axis="0 0 1" damping="50"/>
      <geom size="0.4" rgba="0.9 0.4 0.1 1"/>
      <site name="drive"/>
    </body>
    <body pos="{x} {y} 1">
      <joint name="object_x" type="slide" axis="1 0 0" ref="{x}" damping="{damping}"/>
      <joint name="object_y" type="slide" axis="0 1 0" ref="{y}" damping="{damping}"/>
      <geom {shape} mass="1" rgba="0.2 0.5 0.9 1"/>
    </body>
  </worldbody>
  <actuator>
    <motor name="advance" site="drive" gear="500 0 0 0 0 0"/>
    <motor name="turn" joint="turn" gear="125"/>
  </actuator>
</mujoco>
"""


class Room(Robot):
    """The observation is x, y, heading, the object's x and y, the heading's cosine and sine, and five velocities."""

    movable: dict[str, object]
    frame_skip = 8
    reset_noise = 0.05
    object_columns = range(3, 5)

    def __init__(self, size: int, seed: int) -> None:
        spec = mujoco.MjSpec.from_string(ROOM.format(**self.movable))
        super().__init__(add_walls(spec, self.walls).compile(), size, seed)

    def _observed_after_qpos(self) -> list[np.ndarray]:
        return [np.cos(self.qpos[:, 2]), np.sin(self.qpos[:, 2]), self.qvel]

    def _names_after_qpos(self) -> list[str]:
        return ["heading.cos", "heading.sin", *super()._names_after_qpos()]


class PointPush(Room):
    """Cells of size 4: the start and one to its left, a row of three with the block in the middle, and one beyond."""

    walls = (
        ((-10, 10), (-6, -2)),
        ((-10, -6), (-2, 14)),
        ((2, 10), (-2, 2)),
        ((6, 10), (2, 14)),
        ((-6, -2), (6, 14)),
        ((2, 6), (6, 14)),
        ((-2, 2), (10, 14)),
    )
    movable = {"x": 0, "y": 4, "damping": 25, "shape": 'type="box" size="1.9 1.9 1"'}  # noqa: RUF012


class PointBilliard(Room):
    """An open room of 5 by 5 cells of size 3, with a ball in the middle that rolls on when it is struck."""

    walls = (
        ((-10.5, -7.5), (-7.5, 13.5)),
        ((7.5, 10.5), (-7.5, 13.5)),
        ((-7.5, 7.5), (-7.5, -4.5)),
        ((-7.5, 7.5), (10.5, 13.5)),
    )
    movable = {"x": 0, "y": 3, "damping": 2, "shape": 'size="1"'}  # noqa: RUF012
