"""The task on top of a simulator: what is observed, what is rewarded, and when an episode ends."""

from collections.abc import Callable, Collection
from functools import cached_property, partial
from typing import Any

import mujoco
import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from wurl.errors import WurlError
from wurl.skills.envs.base import BatchEnv, Orientation, Outcome, unbounded
from wurl.skills.envs.mujoco import trials
from wurl.skills.envs.mujoco.anatomy import Anatomy, anatomy_of
from wurl.skills.envs.mujoco.names import entry_names, id_of
from wurl.skills.envs.mujoco.simulator import Simulator

SPIN = 3  # of a bumped body's rim, over the speed that it had


class Robot(BatchEnv):
    """A subclass gives the model, and overrides what it observes, rewards and counts as healthy."""

    releases_gil = True
    frame_skip: int
    coarse_substeps: int | None = None  # if not the fewest that are short enough
    reset_noise: float
    noisy_qpos: np.ndarray | bool = True  # the entries that get that noise
    normal_velocity_noise = False
    observes_position = True  # if not, it comes first in qpos and follows the observation in the state
    derived_fields: tuple[str, ...] = ()  # of MjData
    contact_bodies = slice(0)  # whose contact forces end the observation
    has_contact_cost = False

    def __init__(self, model: mujoco.MjModel, size: int, seed: int, anatomy: Anatomy | None = None) -> None:
        super().__init__(size, seed)
        self.model = model
        self.anatomy = anatomy = anatomy or anatomy_of(model)
        self.position_size = len(anatomy.position)
        self.hidden = hidden = 0 if self.observes_position else self.position_size
        self.watched: list[int] = []  # bodies whose positions end the state
        contact_size = 6 * len(range(model.nbody)[self.contact_bodies])
        self._start_simulator(contact_forces=contact_size > 0)
        self.control_period = self.simulator.control_period

        width = self.state.shape[1] - hidden
        self.observation_space = unbounded(width)
        self.action_space = spaces.Box(*model.actuator_ctrlrange.T.astype(np.float32))
        self.position_columns = range(width, width + hidden) if hidden else anatomy.position
        self.contact_columns = range(width - contact_size, width)
        # Its own pose and speeds, from which the rest of it follows.
        own = [*anatomy.qpos, *(model.nq + entry for entry in anatomy.qvel)]
        self.own_columns = [entry - hidden for entry in own if entry >= hidden]
        if anatomy.is_free:
            turn = anatomy.qpos[3] - hidden
            velocity = model.nq + anatomy.qvel[0] - hidden
            self.orientation = Orientation(range(turn, turn + 4), range(velocity, velocity + 2), anatomy.radius)

        qpos_names = entry_names(model, "qpos")
        named = [*qpos_names[hidden:], *self._names_after_qpos()]
        unnamed = [f"observation[{column}]" for column in range(len(named), width)]
        self.column_names = [*named, *unnamed, *qpos_names[:hidden]]
        self.action_names = entry_names(model, "ctrl")

    def _start_simulator(self, contact_forces: bool) -> None:
        keyframe = self.anatomy.keyframe
        self.simulator = Simulator(self.model, self.size, self.frame_skip, keyframe, contact_forces, self._coarsen)
        self.qpos, self.qvel = self.simulator.qpos, self.simulator.qvel
        for field in self.derived_fields:
            self.simulator.bind(field)
        self._observe()

    def watch(self, body: str) -> None:
        """Add this body's position to the state."""
        self.watched.append(id_of(self.model, "body", body))
        self.column_names += [f"body:{body}[{axis}]" for axis in range(3)]
        self.derived_fields += ("xpos",)
        self.simulator.bind("xpos")
        self.simulator.forward()
        self._observe()

    def _observed_after_qpos(self) -> list[np.ndarray]:
        return [self.qvel]

    def _names_after_qpos(self) -> list[str]:
        return entry_names(self.model, "qvel")

    def _tracked_x(self) -> np.ndarray:
        """The coordinate whose speed the task rewards."""
        return self.qpos[:, 0]

    def _reward(self, speed: np.ndarray, healthy: np.ndarray) -> np.ndarray:
        return np.zeros(self.size)

    def _healthy(self) -> np.ndarray:
        return np.ones(self.size, bool)

    def _upside_down(self) -> np.ndarray:
        """A fall that does not end the episode."""
        return np.zeros(self.size, bool)

    @property
    def _coarsen(self) -> Callable[[Simulator], mujoco.MjModel | None]:
        return partial(trials.coarsened, substeps=self.coarse_substeps)

    def _observe(self) -> None:
        parts = [self.qpos[:, self.hidden :], *self._observed_after_qpos(), self.qpos[:, : self.hidden]]
        parts += [self.simulator.derived["xpos"][:, body] for body in self.watched]
        self.state = self._tensor(np.concatenate([part.reshape(self.size, -1) for part in parts], 1, dtype=np.float32))

    def _reset(self, rows: Tensor) -> None:
        ids = np.flatnonzero(rows.numpy())
        noise = self.reset_noise
        offset = self.rng.uniform(-noise, noise, (len(ids), self.model.nq)) * self.noisy_qpos
        shape = len(ids), self.model.nv
        is_normal = self.normal_velocity_noise
        velocity = noise * self.rng.standard_normal(shape) if is_normal else self.rng.uniform(-noise, noise, shape)
        self.simulator.reset(ids, offset, velocity)
        self._observe()

    def reset_like(self, leaders: np.ndarray) -> None:
        self.reset()
        self.simulator.copy_rows(leaders)
        self._observe()

    def _step(self, action: Tensor) -> Outcome:
        state_before = self.state
        x_before = self._tracked_x().copy()
        diverged = self.simulator.step(action.numpy())
        self._observe()
        speed = (self._tracked_x() - x_before) / self.simulator.control_period
        if diverged.any():  # a fall on the spot, since a jump would earn a distance reward
            if self._always_diverges:
                raise WurlError(
                    "the model is unstable: every simulation diverges within 50 steps, even under gentle actions. "
                    'Try a smaller timestep, integrator="implicitfast", lower gains, more armature or more memory'
                )
            self.state = torch.where(torch.from_numpy(diverged)[:, None], state_before, self.state)
            speed[diverged] = 0
        healthy = self._healthy() & ~diverged
        terminated = torch.from_numpy(~healthy)
        fallen = torch.from_numpy(~healthy | self._upside_down())
        reward = self._tensor(self._reward(speed, healthy))
        return Outcome(reward, terminated, self.never, fallen, self.one_step, self.unknown)

    @cached_property
    def _always_diverges(self) -> bool:
        return trials.always_diverges(self.simulator)

    def hand_over(self, rows: Tensor) -> None:
        ids = np.flatnonzero(rows.numpy())
        self._move_like(ids, self.rng.integers(self.size, size=len(ids)))
        if self.watched and len(ids):
            self.simulator.forward(ids)
        self._observe()

    def bump(self, rows: Tensor) -> None:
        """A free body loses most of its speed, and the rest of the blow sets it spinning."""
        if not self.anatomy.is_free:
            return
        ids = np.flatnonzero(rows.numpy())
        velocity = self.qvel[ids[:, None], self.anatomy.qvel[:6]]
        speed = np.linalg.norm(velocity[:, :2], axis=1, keepdims=True)
        velocity[:, :2] *= self.rng.uniform(-0.3, 0.5, (len(ids), 2))
        velocity[:, 3:] += SPIN * speed / self.anatomy.radius * self.rng.normal(size=(len(ids), 3))
        self.qvel[ids[:, None], self.anatomy.qvel[:6]] = velocity
        self._observe()

    def _move_like(self, ids: np.ndarray, donors: np.ndarray) -> None:
        own = self.anatomy
        pose = [entry for entry in own.qpos if entry not in own.position]
        for values, entries in (self.qpos, pose), (self.qvel, own.qvel), (self.simulator.act, own.act):
            values[ids[:, None], entries] = values[donors[:, None], entries]
        if own.is_free:  # the skill before may have had any heading, even one not yet learned
            half_turn = np.exp(1j * self.rng.uniform(0, 2 * np.pi, len(ids)))
            w, x, y, z = own.qpos[3:7]
            _rotate(self.qpos, ids, w, z, half_turn)
            _rotate(self.qpos, ids, x, y, half_turn)
            _rotate(self.qvel, ids, own.qvel[0], own.qvel[1], half_turn**2)

    def observe_only(self, columns: Collection[int], rewarded: bool) -> None:
        is_needed = (rewarded and self.has_contact_cost) or any(column in self.contact_columns for column in columns)
        if self.simulator.has_contact_forces and not is_needed:
            self._start_simulator(contact_forces=False)
            self.reset()

    def use_draft_physics(self, draft: bool) -> None:
        self.simulator.use_coarse(draft)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"simulator": self.simulator.state_dict()}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.simulator.load_state_dict(saved["simulator"])
        super().load_state_dict(saved)


def _rotate(values: np.ndarray, rows: np.ndarray, real: int, imaginary: int, turn: np.ndarray) -> None:
    turned = (values[rows, real] + 1j * values[rows, imaginary]) * turn
    values[rows, real] = turned.real
    values[rows, imaginary] = turned.imag
