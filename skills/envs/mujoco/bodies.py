"""Gymnasium's v5 locomotion tasks, batched, and the paper's Ant. Tests hold each to Gymnasium's own, step for step."""

import warnings
from importlib import resources

import mujoco
import numpy as np
from torch import Tensor

from wurl.skills.envs.mujoco.robot import Robot


class StockBody(Robot):
    """A model that ships with Gymnasium, paid for speed along x and for staying healthy, less its effort."""

    model_file: str
    control_cost: float
    healthy_reward = 0.0
    speed_reward = 1.0

    def _spec(self) -> mujoco.MjSpec:
        return mujoco.MjSpec.from_file(str(resources.files("gymnasium") / "envs/mujoco/assets" / self.model_file))

    def _load_model(self) -> mujoco.MjModel:
        return self._spec().compile()

    def _reward(self, speed: np.ndarray, healthy: np.ndarray) -> np.ndarray:
        effort = self.control_cost * np.square(self.ctrl).sum(1)
        return self.speed_reward * speed + self.healthy_reward * healthy - effort


class HalfCheetah(StockBody):
    model_file, frame_skip, position_size = "half_cheetah.xml", 5, 1
    reset_noise, normal_velocity_noise = 0.1, True
    control_cost = 0.1

    def _load_model(self) -> mujoco.MjModel:
        with warnings.catch_warnings(action="ignore"):  # this file uses a deprecated attribute
            return super()._load_model()

    def _upside_down(self) -> np.ndarray:
        return np.cos(self.qpos[:, 2]) < 0


class Swimmer(StockBody):
    model_file, frame_skip, position_size = "swimmer.xml", 4, 2
    reset_noise, control_cost = 0.1, 1e-4


class Walker2d(StockBody):
    model_file, frame_skip, position_size = "walker2d_v5.xml", 4, 1
    reset_noise, control_cost, healthy_reward = 5e-3, 1e-3, 1.0
    draft_substeps = 2

    def _observed_after_qpos(self) -> list[np.ndarray]:
        return [self.qvel.clip(-10, 10)]

    def _healthy(self) -> np.ndarray:
        height, pitch = self.qpos[:, 1], self.qpos[:, 2]
        return (height > 0.8) & (height < 2) & (np.abs(pitch) < 1)


class Hopper(Walker2d):
    model_file = "hopper.xml"

    def _healthy(self) -> np.ndarray:
        tame = (np.abs(self.qpos[:, 2:]) < 100).all(1) & (np.abs(self.qvel) < 100).all(1)
        return tame & (self.qpos[:, 1] > 0.7) & (np.abs(self.qpos[:, 2]) < 0.2)


class Ant(StockBody):
    model_file, frame_skip, position_size = "ant.xml", 5, 2
    draft_substeps, pays_for_contacts = 3, True  # finer drafts give faster gaits, which fall when switched
    reset_noise, normal_velocity_noise = 0.1, True
    control_cost, healthy_reward = 0.5, 1.0
    derived_fields, contact_bodies = ("xpos",), slice(1, None)

    def _observed_after_qpos(self) -> list[np.ndarray]:
        return [self.qvel, self.contacts[:, self.contact_bodies].clip(-1, 1)]

    def _tracked_x(self) -> np.ndarray:
        return self.derived["xpos"][:, 1, 0].copy()

    def _healthy(self) -> np.ndarray:
        return (self.qpos[:, 2] >= 0.2) & (self.qpos[:, 2] <= 1)

    def risk(self, state: Tensor) -> Tensor:
        height = state[..., 2 * self.observes_position]  # a leap above 1 ends the episode
        return super().risk(state) + ((height - 0.75) / 0.25).relu().square()

    def _reward(self, speed: np.ndarray, healthy: np.ndarray) -> np.ndarray:
        return super()._reward(speed, healthy) - 5e-4 * np.square(self.contacts.clip(-1, 1)).sum((1, 2))


class PaperAnt(Ant):
    """Weaker motors, the position in the observation, no termination and no task reward."""

    observes_position, contact_bodies, pays_for_contacts = True, slice(None), False
    gear = 30

    def _spec(self) -> mujoco.MjSpec:
        spec = super()._spec()
        for motor in spec.actuators:
            motor.gear[0] = self.gear
        return spec

    def _healthy(self) -> np.ndarray:
        return np.ones(self.size, bool)

    def _reward(self, speed: np.ndarray, healthy: np.ndarray) -> np.ndarray:
        return np.zeros(self.size)


class Humanoid(StockBody):
    model_file, frame_skip, position_size = "humanoid.xml", 5, 2
    reset_noise, control_cost, healthy_reward, speed_reward = 1e-2, 0.1, 5.0, 1.25
    derived_fields, contact_bodies = ("cinert", "cvel", "qfrc_actuator", "xipos"), slice(1, None)
    pays_for_contacts = True

    def _observed_after_qpos(self) -> list[np.ndarray]:
        inertia, velocity, force = (self.derived[name] for name in ("cinert", "cvel", "qfrc_actuator"))
        return [self.qvel, inertia[:, 1:], velocity[:, 1:], force[:, 6:], self.contacts[:, self.contact_bodies]]

    def _tracked_x(self) -> np.ndarray:
        return self.derived["xipos"][:, :, 0] @ self.model.body_mass / self.model.body_mass.sum()

    def _healthy(self) -> np.ndarray:
        return (self.qpos[:, 2] > 1) & (self.qpos[:, 2] < 2)

    def _reward(self, speed: np.ndarray, healthy: np.ndarray) -> np.ndarray:
        return super()._reward(speed, healthy) - np.minimum(5e-7 * np.square(self.contacts).sum((1, 2)), 10)
