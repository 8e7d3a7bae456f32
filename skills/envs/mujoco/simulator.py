"""Simulations of one MuJoCo model, stepped on all cores by `mujoco.batch`. They know nothing of a task."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch, SimulationError

from wurl.errors import WurlError
from wurl.processes import usable_cores
from wurl.skills.envs.mujoco.anatomy import FREE, SLIDE
from wurl.skills.envs.mujoco.loading import silence_log

# MuJoCo notices a blow-up only at 1e10. No robot gains so much speed in one control step.
LINEAR_JUMP = 100  # m/s
ANGULAR_JUMP = 2000  # rad/s


class Simulator:
    """`qpos`, `qvel`, `act` and `ctrl` are live arrays [size, ...]. `derived` has other fields of MjData, by name."""

    def __init__(
        self,
        model: mujoco.MjModel,
        size: int,
        frame_skip: int,
        keyframe: int = -1,
        contact_forces: bool = False,
        coarsen: Callable[["Simulator"], mujoco.MjModel | None] = lambda simulator: None,
    ) -> None:
        silence_log()
        self.model = model
        self.size = size
        self.keyframe = keyframe
        self.frame_skip = self.substeps = frame_skip
        self.control_period = model.opt.timestep * frame_skip
        self.coarsen = coarsen
        self.is_coarse = self.coarse_failed = False

        # An MjData for each simulation costs a tenth of the speed. Plugins and flexes may keep state there.
        persistent = contact_forces or model.nplugin > 0 or model.nflex > 0
        self.batch = Batch(model, size, nthread=len(usable_cores()), persistent=persistent)
        self.qpos, self.qvel, self.act, self.ctrl = (self.batch.bind(name) for name in ("qpos", "qvel", "act", "ctrl"))
        self.derived: dict[str, np.ndarray] = {}
        self.has_contact_forces = contact_forces
        self.contacts = np.zeros((size, model.nbody, 6))  # cfrc_ext
        self.scratch = mujoco.MjData(model)

        kinds = model.jnt_type[model.dof_jntid]
        places = np.arange(model.nv) - model.jnt_dofadr[model.dof_jntid]
        self.largest_jump = np.where((kinds == SLIDE) | ((kinds == FREE) & (places < 3)), LINEAR_JUMP, ANGULAR_JUMP)

    def bind(self, field: str) -> None:
        """Keep this field in `derived`. After a step it is one substep behind, as it is after mj_step."""
        self.derived[field] = self.batch.bind(field).view()
        self.derived[field].flags.writeable = True  # for load_state_dict

    def reset(self, rows: np.ndarray, qpos_offset: np.ndarray, qvel: np.ndarray) -> None:
        self.batch.reset(rows, keyframe=self.keyframe, stage=mujoco.mjtStage.mjSTAGE_NONE.value)
        self.qpos[rows] += qpos_offset
        self.qvel[rows] = qvel
        self.contacts[rows] = 0
        self.forward(rows)

    def copy_rows(self, sources: np.ndarray) -> None:
        """Make row i the same as row `sources[i]`, in all that a step depends on."""
        for array in self._arrays().values():
            array[:] = array[sources]

    def forward(self, rows: np.ndarray | None = None) -> None:
        """Bring `derived` up to date."""
        with suppress(SimulationError):  # the next step meets the same error, and reports it
            self.batch.forward(rows)

    def step(self, ctrl: np.ndarray) -> np.ndarray:
        """One control step. Returns the mask of the simulations that diverged, which are left as they were."""
        before = self.batch.state.copy()
        velocity = self.qvel.copy()
        self.ctrl[:] = ctrl
        diverged = np.zeros(self.size, bool)
        try:
            self.batch.step(nstep=self.substeps)
        except SimulationError as error:
            diverged[error.ids] = True
        if self.has_contact_forces:
            self._read_contacts()
        is_smooth = np.abs(self.qvel - velocity) < self.largest_jump
        is_bounded = np.abs(self.act) < mujoco.mjMAXVAL
        if is_smooth.all() and is_bounded.all() and not self.batch.warning.any() and not diverged.any():
            return diverged

        diverged |= ~is_smooth.all(1) | ~is_bounded.all(1) | self.batch.warning.any((1, 2))
        self.batch.warning[:] = 0
        if not np.isfinite(ctrl).all():
            raise WurlError("an action was not finite")
        if self.is_coarse:  # the approximation may be at fault, so the model's own physics takes over for good
            self.coarse_failed = True
            self.use_coarse(False)
            self.batch.state[:] = before
            return self.step(ctrl)
        self.batch.state[diverged] = before[diverged]
        self.contacts[diverged] = 0
        self.forward(diverged)
        return diverged

    def _read_contacts(self) -> None:
        # A batch never fills cfrc_ext, and adding a sensor to force it gives other values than Gymnasium's.
        for row in range(self.size):
            self.batch.get_data(row, self.scratch)
            mujoco.mj_rnePostConstraint(self.model, self.scratch)
            self.contacts[row] = self.scratch.cfrc_ext

    @cached_property
    def coarse_model(self) -> mujoco.MjModel | None:
        return self.coarsen(self)

    def use_coarse(self, wanted: bool) -> None:
        """Switch to or from the cheaper physics, where there is one."""
        coarse = self.coarse_model if wanted and not self.coarse_failed else None
        if self.is_coarse != (coarse is not None):
            self.is_coarse = coarse is not None
            self.substeps = round(self.control_period / (coarse or self.model).opt.timestep)
            self.batch.set_models(coarse)

    def state_dict(self) -> dict[str, Any]:
        arrays = {name: torch.tensor(array) for name, array in self._arrays().items()}
        return arrays | {"is_coarse": self.is_coarse, "coarse_failed": self.coarse_failed}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.coarse_failed = saved["coarse_failed"]
        self.use_coarse(saved["is_coarse"])
        for name, array in self._arrays().items():
            array[:] = saved[name].cpu().numpy()

    def _arrays(self) -> dict[str, np.ndarray]:
        # The batch's state is mjSTATE_INTEGRATION, with warm starts, delays' history, plugins, mocap and user data.
        return {"integration": self.batch.state, "contacts": self.contacts} | self.derived
