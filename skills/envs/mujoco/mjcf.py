"""wurl/Robot-v0: a user's MJCF model, stepped as the built-in bodies are."""

import math
from typing import Any

import mujoco
import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from wurl.skills.config.options import RobotModel
from wurl.skills.envs.mujoco import trials
from wurl.skills.envs.mujoco.anatomy import HINGE, Anatomy, anatomy_of, servo_ranges
from wurl.skills.envs.mujoco.ground import Ground, stance_on
from wurl.skills.envs.mujoco.loading import opened
from wurl.skills.envs.mujoco.names import entry_names, model_name, names_of
from wurl.skills.envs.mujoco.robot import Robot

CONTROL_PERIOD = 0.04  # seconds
FROUDE = 0.5  # speed² / (g height), at which animals change from a walk to a run
CROUCH = 0.45  # of the standing height, below which the body has fallen


class Mjcf(Robot):
    """The observation is qpos, qvel, then the activations. The reward, which only a task reads, is the speed in x."""

    derived_fields = "xpos", "xmat"
    _coarsen = staticmethod(trials.coarsest_alike)

    def __init__(self, options: RobotModel, size: int, seed: int) -> None:
        model, anatomy = _load(options)
        self.name = model_name(options.xml_file)
        self.frame_skip = options.frame_skip or max(1, round(CONTROL_PERIOD / model.opt.timestep))
        self.reset_noise = options.reset_noise
        self.noisy_qpos = np.isin(range(model.nq), model.jnt_qposadr[model.jnt_type == HINGE])
        self.activations = slice(None if options.activations else 0)
        super().__init__(model, size, seed, anatomy)
        self.own_columns += [model.nq + model.nv + entry for entry in anatomy.act[self.activations]]

        self.ground = Ground(model, anatomy)
        self.stance = stance = stance_on(self.ground, anatomy.root)
        self.standing_height = stance.height
        # A root at the level of the feet or wheels says nothing of a fall.
        can_sink = anatomy.position and anatomy.height is not None and stance.height > 0.02 * anatomy.radius
        usual_height = stance.floor + CROUCH * stance.height if can_sink else -math.inf
        self.min_height = usual_height if options.min_height is None else options.min_height
        self.follows_ground = options.min_height is None and can_sink and not self.ground.is_flat
        self.max_tilt = options.max_tilt or (60 if anatomy.position else 180)

    @property
    def top_speed(self) -> float:
        """Where a walk would become a run. Servos of unlimited force describe no machine, so they have none."""
        model = self.model
        is_limited = (
            model.actuator_forcelimited.any() or model.jnt_actfrclimited.any() or not model.actuator_biastype.any()
        )
        return round((FROUDE * 9.81 * self.standing_height) ** 0.5, 2) if is_limited else 0

    @property
    def arguments(self) -> dict[str, Any]:
        """As they were given or worked out."""
        root = self.anatomy.root
        keyframe = self.anatomy.keyframe
        return {
            "root": names_of(self.model, "body")[root] or root,
            "keyframe": (keyframe >= 0 and names_of(self.model, "key")[keyframe]) or keyframe,
            "frame_skip": self.frame_skip,
            "min_height": round(self.min_height, 3) if math.isfinite(self.min_height) else None,
            "max_tilt": self.max_tilt,
        }

    def _observed_after_qpos(self) -> list[np.ndarray]:
        return [self.qvel, self.simulator.act[:, self.activations]]

    def _names_after_qpos(self) -> list[str]:
        return super()._names_after_qpos() + entry_names(self.model, "act")[self.activations]

    def _of_root(self, field: str) -> np.ndarray:
        return self.simulator.derived[field][:, self.anatomy.root]

    def _tracked_x(self) -> np.ndarray:
        return self._of_root("xpos")[:, 0]

    def _reward(self, speed: np.ndarray, healthy: np.ndarray) -> np.ndarray:
        return speed

    def _healthy(self) -> np.ndarray:
        tilt = np.degrees(np.arccos((self._of_root("xmat")[:, 6:] @ self.anatomy.up).clip(-1, 1)))
        min_height = self.min_height + (self._ground_rise() if self.follows_ground else 0)
        return (tilt <= self.max_tilt) & (self._of_root("xpos")[:, 2] >= min_height)

    def _ground_rise(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """How much higher the ground is under the root than at the start."""
        above_root = self._of_root("xpos")[rows] + (0, 0, CROUCH * self.standing_height)  # which may have sunk in
        floors, _ = self.ground.below(above_root)
        return np.nan_to_num(floors - self.stance.floor)

    def _move_like(self, ids: np.ndarray, donors: np.ndarray) -> None:
        super()._move_like(ids, donors)
        if self.anatomy.height is not None and self.anatomy.position and not self.ground.is_flat:
            self.qpos[ids, self.anatomy.height] += self._ground_rise(ids) - self._ground_rise(donors)

    def risk(self, state: Tensor) -> Tensor:
        if self.orientation is None:
            return super().risk(state)
        w, x, y, z = state[..., self.orientation.quaternion].unbind(-1)
        vertical = torch.stack([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x**2 + y**2)], -1)
        leaning = (1 - vertical @ state.new_tensor(self.anatomy.up)) / (1 - math.cos(math.radians(self.max_tilt)))
        if not self.stance.is_level or math.isinf(self.min_height):  # the state has no height above a slope
            return leaning.square()
        margin = max(self.stance.floor + self.standing_height - self.min_height, 1e-6)
        sinking = 1 - 2 * (state[..., self.anatomy.height] - self.min_height) / margin
        return leaning.square() + sinking.clamp(0, 1).square()

    def working_range(self, swing: float) -> spaces.Box:
        return spaces.Box(*servo_ranges(self.model, self.anatomy.keyframe, swing).astype(np.float32))


def _load(options: RobotModel) -> tuple[mujoco.MjModel, Anatomy]:
    """The user's model, with a floor if the robot would fall for ever."""
    with opened(options.xml_file) as (spec, model):
        anatomy = anatomy_of(model, options.root, options.keyframe)
        stance = stance_on(Ground(model, anatomy), anatomy.root)
        has_weight = model.opt.gravity[2] < 0 and not model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_GRAVITY)
        can_drop = anatomy.height is not None and not model.jnt_limited[model.jnt_qposadr == anatomy.height].any()
        if anatomy.position and has_weight and can_drop and not stance.has_ground:
            floor = spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, pos=(0, 0, stance.floor), size=(0, 0, 1))
            floor.contype = floor.conaffinity = 2**31 - 1
            model = spec.compile()
    # Sleep only saves time, and what is asleep is no part of MuJoCo's state, so it could be neither saved nor copied.
    model.opt.enableflags &= ~int(mujoco.mjtEnableBit.mjENBL_SLEEP)
    return model, anatomy
