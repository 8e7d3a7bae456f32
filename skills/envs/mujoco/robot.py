"""A MuJoCo model stepped on all cores by `mujoco.batch`."""

import copy
from abc import abstractmethod
from collections.abc import Collection
from functools import cached_property
from typing import Any

import mujoco
import numpy as np
import torch
from gymnasium import spaces
from mujoco.batch import Batch
from torch import Tensor

from wurl.errors import WurlError
from wurl.processes import usable_cores
from wurl.skills.envs.base import BatchEnv, Orientation, Outcome, unbounded
from wurl.skills.envs.mujoco import anatomy

PHYSICS = "time", "qpos", "qvel", "act", "ctrl", "qacc_warmstart"  # all that a step depends on


class DivergedError(WurlError):
    pass


class Robot(BatchEnv):
    """Stepping, resets and contact forces. A subclass gives the model, the observation and the reward."""

    releases_gil = True
    frame_skip: int
    root = 1  # the body that moves about
    draft_substeps: int | None = None  # in place of frame_skip
    draft_integrator = mujoco.mjtIntegrator.mjINT_EULER  # one evaluation a substep in place of Runge-Kutta's four
    keyframe = -1
    reset_noise: float
    jittered: np.ndarray | bool = True  # the entries of qpos that get that noise
    normal_velocity_noise = False
    position_size: int  # the root's leading entries of qpos, which say where the body is
    observes_position = False
    derived_fields: tuple[str, ...] = ()  # of MjData, beyond the state
    contact_bodies = slice(0)  # whose contact forces end the observation
    pays_for_contacts = False

    def __init__(self, size: int, seed: int) -> None:
        super().__init__(size, seed)
        self.model = self._load_model()
        self.watched: list[int] = []  # bodies whose positions end the state
        self.control_period = self.model.opt.timestep * self.frame_skip
        self.contacts = np.zeros((size, self.model.nbody, 6))
        contact_size = self.contacts[0, self.contact_bodies].size
        self.scratch = mujoco.MjData(self.model)
        self._start_batch(computes_contacts=contact_size > 0)

        model, hidden = self.model, 0 if self.observes_position else self.position_size
        tree = model.body_rootid[model.jnt_bodyid] == model.body_rootid[self.root]
        joints = np.flatnonzero(tree & (model.jnt_bodyid >= self.root))
        ends = [joints[0], joints[-1] + 1] if len(joints) else [0, 0]
        self.own_qpos = slice(*np.append(model.jnt_qposadr, model.nq)[ends].tolist())
        self.own_qvel = slice(*np.append(model.jnt_dofadr, model.nv)[ends].tolist())
        width = self.state.shape[1] - hidden
        self.observation_space = unbounded(width)
        self.action_space = spaces.Box(*self.model.actuator_ctrlrange.T.astype(np.float32))
        self.position_columns = range(first := width if hidden else self.own_qpos.start, first + self.position_size)
        self.contact_columns = range(width - contact_size, width)
        if len(joints) and model.jnt_type[joints[0]] == anatomy.FREE:
            turn, velocity = self.own_qpos.start + 3 - hidden, model.nq + self.own_qvel.start - hidden
            radius = anatomy.radius(model, anatomy.posed(model, self.keyframe), self.root)
            self.orientation = Orientation(range(turn, turn + 4), range(velocity, velocity + 2), radius)
        self.action_names, qpos = anatomy.control_names(model), anatomy.joint_names(model, "qpos")
        self.column_names = [*qpos[hidden:], *self._names_after_qpos()]
        self.column_names += [
            *(f"observation[{rest}]" for rest in range(len(self.column_names), width)),
            *qpos[:hidden],
        ]

    def watch(self, body: str) -> None:
        """Add this body's position to the state."""
        self.watched.append(anatomy.numbered(self.model, "body", body))
        self.column_names += [f"body:{body}[{axis}]" for axis in range(3)]
        self.derived_fields = (*self.derived_fields, "xpos")
        self._start_batch(self.computes_contacts)

    def _start_batch(self, computes_contacts: bool) -> None:
        self.computes_contacts, self.substeps, self.drafting = computes_contacts, self.frame_skip, False
        self.sim = Batch(
            self.model, self.size, nthread=len(usable_cores()), persistent=computes_contacts
        )  # which costs a tenth
        self.qpos, self.qvel, self.ctrl = (self.sim.bind(name) for name in ("qpos", "qvel", "ctrl"))
        self.derived = {name: self.sim.bind(name) for name in self.derived_fields}
        self._read_state()

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"physics": [torch.tensor(self.sim.bind(name)) for name in PHYSICS]}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for name, values in zip(PHYSICS, saved["physics"], strict=True):
            self.sim.bind(name)[:] = values.cpu().numpy()
        super().load_state_dict(saved)

    @cached_property
    def draft(self) -> int | None:
        """Substeps of the draft physics, or None if it will not do."""
        return self._choose_draft()

    def _choose_draft(self) -> int | None:
        return self.draft_substeps or self.frame_skip

    def _drafted(self, substeps: int) -> mujoco.MjModel:
        model = copy.copy(self.model)
        model.opt.integrator = self.draft_integrator
        model.opt.timestep *= self.frame_skip / substeps
        model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_ISLAND)
        return model

    @abstractmethod
    def _load_model(self) -> mujoco.MjModel: ...

    def _reward(self, speed: np.ndarray, healthy: np.ndarray) -> np.ndarray:
        return np.zeros(self.size)

    def _observed_after_qpos(self) -> list[np.ndarray]:
        return [self.qvel]

    def _names_after_qpos(self) -> list[str]:
        return anatomy.joint_names(self.model, "qvel")

    def _tracked_x(self) -> np.ndarray:
        """The coordinate whose speed the task rewards."""
        return self.qpos[:, 0].copy()

    def _healthy(self) -> np.ndarray:
        return np.ones(self.size, bool)

    def _upside_down(self) -> np.ndarray:
        if self.orientation is None:
            return np.zeros(self.size, bool)
        return self.qpos[:, 4] ** 2 + self.qpos[:, 5] ** 2 > 0.5  # the body's own z axis points below the horizon

    def _reset(self, rows: Tensor) -> None:
        ids = np.flatnonzero(rows.cpu().numpy())
        if not len(ids):
            return
        self.sim.reset(ids, keyframe=self.keyframe, stage=mujoco.mjtStage.mjSTAGE_NONE.value)
        noise, shape = self.reset_noise, (len(ids), self.model.nv)
        self.qpos[ids] += self.rng.uniform(-noise, noise, (len(ids), self.model.nq)) * self.jittered
        normal = self.normal_velocity_noise
        self.qvel[ids] = noise * self.rng.standard_normal(shape) if normal else self.rng.uniform(-noise, noise, shape)
        self.contacts[ids] = 0
        self.sim.forward(ids)
        self._read_state()

    def reset_like(self, leaders: np.ndarray) -> None:
        self.reset()
        self.qpos[:] = self.qpos[leaders]
        self.qvel[:] = self.qvel[leaders]
        self.sim.forward()
        self._read_state()

    def _step(self, action: Tensor) -> Outcome:
        self.ctrl[:] = action.cpu().numpy()
        before = self._tracked_x()
        self.sim.step(nstep=self.substeps)
        if self.sim.warning.any():  # MuJoCo has reset that simulation, and the jump would earn a huge reward
            raise DivergedError("the MuJoCo simulation diverged, or an action was not finite")
        if self.computes_contacts:
            self._read_contacts()
        self._read_state()
        speed = (self._tracked_x() - before) / self.control_period
        healthy = self._healthy()
        terminated, fallen = (self._tensor(flags, torch.bool) for flags in (~healthy, ~healthy | self._upside_down()))
        return Outcome(self._tensor(self._reward(speed, healthy)), terminated, self.never, fallen, self.one_step)

    def _read_contacts(self) -> None:
        # A batch never fills cfrc_ext, and adding a sensor to force it gives other values than Gymnasium's.
        for row in range(self.size):
            self.sim.get_data(row, self.scratch)
            mujoco.mj_rnePostConstraint(self.model, self.scratch)
            self.contacts[row] = self.scratch.cfrc_ext

    def _read_state(self) -> None:
        hidden = 0 if self.observes_position else self.position_size
        parts = [self.qpos[:, hidden:], *self._observed_after_qpos(), self.qpos[:, :hidden]]
        parts += [self.derived["xpos"][:, body] for body in self.watched]
        self.state = self._tensor(np.concatenate([part.reshape(self.size, -1) for part in parts], 1, dtype=np.float32))

    def risk(self, state: Tensor) -> Tensor:
        if self.orientation is None:
            return super().risk(state)
        _, x, y, _ = state[..., self.orientation.quaternion].unbind(-1)
        return (2 * (x**2 + y**2)).square()  # (1 - cos tilt)², so that leaning a little is nearly free

    def hand_over(self, rows: Tensor) -> None:
        ids = np.flatnonzero(rows.cpu().numpy())
        donors = self.rng.integers(self.size, size=len(ids))
        qpos, qvel = self.qpos[:, self.own_qpos], self.qvel[:, self.own_qvel]
        qpos[ids, self.position_size :], qvel[ids] = qpos[donors, self.position_size :], qvel[donors]
        if self.orientation is not None:  # the skill before may have had any heading, even one not yet learned
            half_turn = np.exp(1j * self.rng.uniform(0, 2 * np.pi, len(ids)))
            _rotate(qpos, ids, (3, 6), half_turn)
            _rotate(qpos, ids, (4, 5), half_turn)
            _rotate(qvel, ids, (0, 1), half_turn**2)
        if self.watched and len(ids):
            self.sim.forward(ids)
        self._read_state()

    def observe_only(self, columns: Collection[int], rewarded: bool) -> None:
        needed = (rewarded and self.pays_for_contacts) or any(column in self.contact_columns for column in columns)
        if self.computes_contacts and not needed:
            self._start_batch(computes_contacts=False)
            self.reset()

    def use_draft_physics(self, draft: bool) -> None:
        substeps = self.draft if draft else None
        if bool(substeps) != self.drafting:
            self.drafting, self.substeps = bool(substeps), substeps or self.frame_skip
            self.sim.set_models(self._drafted(substeps) if substeps else None)


def _rotate(values: np.ndarray, rows: np.ndarray, plane: tuple[int, int], turn: np.ndarray) -> None:
    turned = (values[rows, plane[0]] + 1j * values[rows, plane[1]]) * turn
    values[rows, plane[0]], values[rows, plane[1]] = turned.real, turned.imag
