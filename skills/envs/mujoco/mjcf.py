"""wurl/Robot-v0: a user's MJCF model, stepped as the built-in bodies are."""

import math
from typing import Any

import mujoco
import numpy as np
import torch
from gymnasium import spaces
from mujoco.batch import Batch
from torch import Tensor

from wurl.skills.config.options import RobotModel
from wurl.skills.envs.base import Outcome
from wurl.skills.envs.mujoco import anatomy
from wurl.skills.envs.mujoco.names import model_name
from wurl.skills.envs.mujoco.robot import DivergedError, Robot

CONTROL_PERIOD, LONGEST_DRAFT_STEP = 0.04, 0.0101  # seconds
CROUCH = 0.45  # of the standing height, below which the body is down


class Mjcf(Robot):
    """The observation is qpos then qvel. The reward, which only a task reads, is the speed along x."""

    observes_position, derived_fields = True, ("xpos", "xmat")
    draft_integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST

    def __init__(self, options: RobotModel, size: int, seed: int) -> None:
        self.options = options
        super().__init__(size, seed)
        self.name = model_name(options.xml_file)
        self.standing_height = float(self.standing - self.floor)
        columns = range(self.observation_size)
        self.own_columns = [*columns[self.own_qpos], *columns[self.model.nq :][self.own_qvel]]

    def _load_model(self) -> mujoco.MjModel:
        options = self.options
        with anatomy.opened(options.xml_file) as spec:
            model = spec.compile()
            anatomy.check_actuators(model, options.xml_file)
            self._study(model)
            if self.position_size and not self.has_ground and model.opt.gravity[2] < 0:
                spec.worldbody.add_geom(
                    type=mujoco.mjtGeom.mjGEOM_PLANE,
                    pos=(0, 0, self.floor),
                    size=(0, 0, 1),
                    contype=2**31 - 1,
                    conaffinity=2**31 - 1,
                )
                model = spec.compile()
        return model

    def _study(self, model: mujoco.MjModel) -> None:
        options = self.options
        usual = next(
            (key for key in range(model.nkey) if model.key(key).name in ("home", "stand")), min(model.nkey, 1) - 1
        )
        chosen = options.keyframe
        self.keyframe = usual if chosen is None else -1 if chosen == -1 else anatomy.numbered(model, "key", chosen)
        self.root = anatomy.numbered(model, "body", options.root) if options.root else anatomy.main_body(model)
        self.frame_skip = options.frame_skip or max(1, round(CONTROL_PERIOD / model.opt.timestep))
        start = anatomy.posed(model, self.keyframe)
        self.position_size = anatomy.travel_axes(model, start, self.root)
        self.reset_noise = options.reset_noise
        self.jittered = np.isin(range(model.nq), model.jnt_qposadr[model.jnt_type == anatomy.HINGE])

        ground = (model.body_weldid[model.geom_bodyid] == 0) & ((model.geom_contype | model.geom_conaffinity) != 0)
        planes = start.geom_xpos[model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE), 2]
        lowest, on_wheels = anatomy.lowest_point(model, start, self.root), model.body_dofnum[self.root] <= 3
        self.has_ground = bool(ground.any() or len(planes) or on_wheels)
        self.floor = float(planes.max()) if len(planes) else min(0, lowest)
        self.standing = self.floor + start.xpos[self.root, 2] - lowest
        self.up = start.xmat[self.root, 6:].copy()  # the vertical at the start, in the root's own axes
        usual_height = self.floor + CROUCH * (self.standing - self.floor) if self.position_size else -math.inf
        self.min_height = usual_height if options.min_height is None else options.min_height
        self.max_tilt = options.max_tilt or (60 if self.position_size else 180)

    @property
    def arguments(self) -> dict[str, Any]:
        """As they were given or worked out."""
        model = self.model
        return {
            "root": model.body(self.root).name or self.root,
            "keyframe": (self.keyframe >= 0 and model.key(self.keyframe).name) or self.keyframe,
            "frame_skip": self.frame_skip,
            "min_height": round(self.min_height, 3) if math.isfinite(self.min_height) else None,
            "max_tilt": self.max_tilt,
        }

    def _healthy(self) -> np.ndarray:
        tilt = np.degrees(np.arccos((self.derived["xmat"][:, self.root, 6:] @ self.up).clip(-1, 1)))
        return (tilt <= self.max_tilt) & (self.derived["xpos"][:, self.root, 2] >= self.min_height)

    def _upside_down(self) -> np.ndarray:
        return np.zeros(self.size, bool)

    def _tracked_x(self) -> np.ndarray:
        return self.derived["xpos"][:, self.root, 0].copy()

    def _reward(self, speed: np.ndarray, healthy: np.ndarray) -> np.ndarray:
        return speed

    def risk(self, state: Tensor) -> Tensor:
        if self.orientation is None:
            return torch.zeros_like(state[..., 0])
        height, w, x, y, z = state[..., self.position_columns.stop : self.orientation.quaternion.stop].unbind(-1)
        vertical = torch.stack([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x**2 + y**2)], -1)
        leaning = (1 - vertical @ self._tensor(self.up)) / (1 - math.cos(math.radians(self.max_tilt)))
        sinking = 1 - 2 * (height - self.min_height) / max(self.standing - self.min_height, 1e-6)
        return leaning.square() + sinking.clamp(0, 1).square()

    def working_range(self, swing: float) -> spaces.Box:
        ranges = anatomy.servo_ranges(self.model, anatomy.posed(self.model, self.keyframe), swing)
        return spaces.Box(*ranges.astype(np.float32))

    def _choose_draft(self) -> int | None:
        """The fewest substeps at which random actions shake the body about as much as they really do."""
        low, high = self.model.actuator_ctrlrange.T
        actions = np.random.default_rng(0).uniform(low, high, (12, 8, self.model.nu))

        def shaking(model: mujoco.MjModel, substeps: int) -> float:
            batch, total = Batch(model, actions.shape[1], nthread=1), 0.0
            batch.reset(keyframe=self.keyframe)
            for action in actions:
                batch.bind("ctrl")[:] = action / 2 + (low + high) / 4
                batch.step(nstep=substeps)
                total += np.abs(batch.bind("qvel")).mean()
            return math.inf if batch.warning.any() else total

        real = shaking(self.model, self.frame_skip)
        substeps = math.ceil(self.model.opt.timestep * self.frame_skip / LONGEST_DRAFT_STEP)
        while substeps <= self.frame_skip:
            if abs(shaking(self._drafted(substeps), substeps) - real) < 0.25 * real:
                return substeps
            substeps *= 2
        return None

    def _step(self, action: Tensor) -> Outcome:
        before = self.qpos.copy(), self.qvel.copy()
        try:
            return super()._step(action)
        except DivergedError:
            if not self.drafting:
                raise
        self.draft = None  # the approximation failed, not the model
        self.use_draft_physics(False)
        self.sim.reset(keyframe=self.keyframe)
        self.qpos[:], self.qvel[:] = before
        self.sim.forward()
        return super()._step(action)
