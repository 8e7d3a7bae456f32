"""Gymnasium's v5 locomotion tasks, batched, and the paper's Ant. Tests hold each to Gymnasium's own, step for step."""

import warnings
from importlib import resources

import mujoco
import numpy as np
from torch import Tensor

from wurl.skills.envs.mujoco.robot import Robot


class StockBody(Robot):
    """A model that ships with Gymnasium, rewarded for speed along x and for staying healthy, less its effort."""

    observes_position = False
    model_file: str
    control_cost: float
    healthy_reward = 0.0
    speed_reward = 1.0

    def __init__(self, size: int, seed: int) -> None:
        with warnings.catch_warnings(action="ignore"):  # HalfCheetah uses a deprecated attribute
            model = self._spec().compile()
        super().__init__(model, size, seed)

    def _spec(self) -> mujoco.MjSpec:
        return mujoco.MjSpec.from_file(str(resources.files("gymnasium") / "envs/mujoco/assets" / self.model_file))

    def _reward(self, speed: np.ndarray, healthy: np.ndarray) -> np.ndarray:
        effort = self.control_cost * np.square(self.simulator.ctrl).sum(1)
        return self.speed_reward * speed + self.healthy_reward * healthy - effort


class HalfCheetah(StockBody):
    model_file = "half_cheetah.xml"
    frame_skip = 5
    reset_noise = 0.1
    normal_velocity_noise = True
    control_cost = 0.1

    def _upside_down(self) -> np.ndarray:
        return np.cos(self.qpos[:, 2]) < 0


class Swimmer(StockBody):
    model_file = "swimmer.xml"
    frame_skip = 4
    reset_noise = 0.1
    control_cost = 1e-4


class Walker2d(StockBody):
    model_file = "walker2d_v5.xml"
    frame_skip = 4
    reset_noise = 5e-3
    control_cost = 1e-3
    healthy_reward = 1.0

    def _observed_after_qpos(self) -> list[np.ndarray]:
        return [self.qvel.clip(-10, 10)]

    def _healthy(self) -> np.ndarray:
        height, pitch = self.qpos[:, 1:3].T
        return (height > 0.8) & (height < 2) & (np.abs(pitch) < 1)


class Hopper(Walker2d):
    model_file = "hopper.xml"

    def _healthy(self) -> np.ndarray:
        tame = (np.abs(self.qpos[:, 2:]) < 100).all(1) & (np.abs(self.qvel) < 100).all(1)
        return tame & (self.qpos[:, 1] > 0.7) & (np.abs(self.qpos[:, 2]) < 0.2)


class FreeBody(StockBody):
    """One whose root has a free joint."""

    has_contact_cost = True
    contact_bodies = slice(1, None)

    def _upside_down(self) -> np.ndarray:
        return self.qpos[:, 4] ** 2 + self.qpos[:, 5] ** 2 > 0.5  # the body's own z axis points below the horizon

    def risk(self, state: Tensor) -> Tensor:
        _, x, y, _ = state[..., 3 - self.hidden : 7 - self.hidden].unbind(-1)
        return (2 * (x**2 + y**2)).square()  # (1 - cos tilt)², so that leaning a little is nearly free


class Ant(FreeBody):
    model_file = "ant.xml"
    frame_skip = 5
    reset_noise = 0.1
    normal_velocity_noise = True
    control_cost = 0.5
    healthy_reward = 1.0
    derived_fields = ("xpos",)

    def _observed_after_qpos(self) -> list[np.ndarray]:
        return [self.qvel, self.simulator.contacts[:, self.contact_bodies].clip(-1, 1)]

    def _tracked_x(self) -> np.ndarray:
        return self.simulator.derived["xpos"][:, 1, 0]

    def _healthy(self) -> np.ndarray:
        return (self.qpos[:, 2] >= 0.2) & (self.qpos[:, 2] <= 1)

    def risk(self, state: Tensor) -> Tensor:
        height = state[..., 2 - self.hidden]  # a leap above 1 ends the episode
        return super().risk(state) + ((height - 0.75) / 0.25).relu().square()

    def _reward(self, speed: np.ndarray, healthy: np.ndarray) -> np.ndarray:
        return super()._reward(speed, healthy) - 5e-4 * np.square(self.simulator.contacts.clip(-1, 1)).sum((1, 2))


class PaperAnt(Ant):
    """Weaker motors, the position in the observation, no termination and no task reward."""

    observes_position = True
    contact_bodies = slice(None)
    has_contact_cost = False
    gear = 30
    coarse_substeps = 3

    def _spec(self) -> mujoco.MjSpec:
        spec = super()._spec()
        for motor in spec.actuators:
            motor.gear[0] = self.gear
        return spec

    def _healthy(self) -> np.ndarray:
        return np.ones(self.size, bool)

    def _reward(self, speed: np.ndarray, healthy: np.ndarray) -> np.ndarray:
        return np.zeros(self.size)


class Humanoid(FreeBody):
    model_file = "humanoid.xml"
    frame_skip = 5
    reset_noise = 1e-2
    control_cost = 0.1
    healthy_reward = 5.0
    speed_reward = 1.25
    derived_fields = "cinert", "cvel", "qfrc_actuator", "xipos"

    def _observed_after_qpos(self) -> list[np.ndarray]:
        inertia, velocity, force = (self.simulator.derived[name] for name in ("cinert", "cvel", "qfrc_actuator"))
        contacts = self.simulator.contacts[:, self.contact_bodies]
        return [self.qvel, inertia[:, 1:], velocity[:, 1:], force[:, 6:], contacts]

    def _tracked_x(self) -> np.ndarray:
        return self.simulator.derived["xipos"][:, :, 0] @ self.model.body_mass / self.model.body_mass.sum()

    def _healthy(self) -> np.ndarray:
        return (self.qpos[:, 2] > 1) & (self.qpos[:, 2] < 2)

    def _reward(self, speed: np.ndarray, healthy: np.ndarray) -> np.ndarray:
        return super()._reward(speed, healthy) - np.minimum(5e-7 * np.square(self.simulator.contacts).sum((1, 2)), 10)
