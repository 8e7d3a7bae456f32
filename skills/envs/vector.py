"""Any Gymnasium environment, through a vector environment."""

import difflib
import importlib
import logging
import os
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from torch import Tensor

from wurl.errors import WurlError
from wurl.skills.envs.base import CPU, BatchEnv, Outcome, unbounded


class VectorEnv(BatchEnv):
    """Observations are flattened. `x_position` and `y_position` in the info, as MuJoCo tasks give, are the position."""

    def __init__(self, name: str, kwargs: dict[str, Any], size: int, seed: int, device: torch.device = CPU) -> None:
        super().__init__(size, seed, device)
        # By default a vector environment spends the step after an episode on the reset, a jump that is no transition.
        self.envs = SyncVectorEnv([lambda: make_flat(name, kwargs)] * size, autoreset_mode=AutoresetMode.DISABLED)
        observations, info = self.envs.reset(seed=self.rng.integers(2**31, size=size).tolist())
        self.name, self.position_keys = name, [key for key in ("x_position", "y_position") if key in info]
        self.state = self._read(observations, info)

        width, actions = spaces.flatdim(self.envs.single_observation_space), self.envs.single_action_space
        assert isinstance(actions, spaces.Box)
        period = getattr(self.envs.envs[0].unwrapped, "dt", None)
        self.control_period = float(period) if isinstance(period, float) else None
        self.observation_space = unbounded(width)
        self.action_space = spaces.Box(_inward(actions.low, np.inf), _inward(actions.high, -np.inf))
        self.position_columns = range(width, width + len(self.position_keys))

    def _reset(self, rows: Tensor) -> None:
        if rows.any():
            fresh = self._read(*self.envs.reset(options={"reset_mask": rows.cpu().numpy()}))
            self.state = torch.where(rows[:, None], fresh, self.state)

    def reseed(self) -> None:
        self.envs.reset(seed=self.rng.integers(2**31, size=self.size).tolist())

    def reset_in_pairs(self) -> None:
        seeds: list[Any] = self.rng.integers(2**31, size=self.size // 2).repeat(2).tolist()
        self.state, self.age = self._read(*self.envs.reset(seed=seeds)), torch.zeros_like(self.age)

    def _step(self, action: Tensor) -> Outcome:
        actions = action.cpu().numpy().astype(self.envs.action_space.dtype)
        observations, reward, terminated, truncated, info = self.envs.step(actions)
        self.state = self._read(observations, info)
        ended, cut = self._tensor(terminated, torch.bool), self._tensor(truncated, torch.bool)
        return Outcome(self._tensor(reward), ended, cut, ended, self.one_step)

    def _read(self, observations: Any, info: dict[str, Any]) -> Tensor:
        state = np.column_stack([observations, *(info[key] for key in self.position_keys)]).astype(np.float32)
        if not np.isfinite(state).all():
            column = np.flatnonzero(~np.isfinite(state).all(0))[0]
            raise WurlError(f"{self.name} returned NaN or infinity in column {column} of its observation")
        return self._tensor(state)

    def resume(self, **saved: Any) -> None:
        """Gymnasium has no way to restore an episode, so new ones start."""
        super().resume(**saved)
        self.reset()

    def close(self) -> None:
        self.envs.close()


def _inward(bound: np.ndarray, inside: float) -> np.ndarray:
    """The bound in float32, never rounded to outside the range."""
    near = bound.astype(np.float32)
    return np.where(np.sign(bound - near) == np.sign(inside), np.nextafter(near, np.float32(inside)), near)


def _register_dm_control() -> None:
    chosen = "MUJOCO_GL" in os.environ
    os.environ.setdefault("MUJOCO_GL", "disable")  # or it looks for a display
    try:
        importlib.import_module("shimmy.dm_control_compatibility")
        logging.getLogger("absl").setLevel(logging.ERROR)  # it warns of its own models, for every simulation
    except ImportError as error:
        raise WurlError("DeepMind Control tasks need an extra: pip install 'wurl[dm-control]'") from error
    finally:
        if not chosen:  # a process that films must be free to choose
            del os.environ["MUJOCO_GL"]


def _has_image(space: spaces.Space) -> bool:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return any(map(_has_image, space.values() if isinstance(space, spaces.Dict) else space))
    return len(space.shape or ()) > (1 if space.dtype == np.uint8 else 2)


def suggestion(name: str) -> str:
    module, colon, bare = name.rpartition(":")
    return "".join(
        f" Did you mean {module}{colon}{like}?" for like in difflib.get_close_matches(bare, gymnasium.registry, 1)
    )


def make_flat(name: str, kwargs: dict[str, Any]) -> gymnasium.Env:
    if name.startswith("dm_control/"):
        _register_dm_control()
    try:
        env = gymnasium.make(name, **{"disable_env_checker": True, **kwargs})
    except (gymnasium.error.Error, ImportError, OSError, TypeError, ValueError) as error:
        unknown = isinstance(error, gymnasium.error.UnregisteredEnv) and suggestion(name)
        cause = f"there is none of that name.{unknown}" if unknown else error
        raise WurlError(f"cannot make the environment {name!r}: {cause}") from error
    actions, observations = env.action_space, env.observation_space
    if not isinstance(actions, spaces.Box) or len(actions.shape) != 1 or actions.dtype.kind != "f":
        raise WurlError(
            f"{name} has the action space {actions}; skills need a one-dimensional Box of floats. "
            "Wrap it in gymnasium.wrappers.TransformAction, or use a continuous version"
        )
    if not actions.is_bounded():
        raise WurlError(f"{name} has unbounded actions; give its action space finite bounds")
    if not observations.is_np_flattenable or _has_image(observations):
        raise WurlError(
            f"{name} has the observation space {observations}; skills need state vectors, not images. "
            "Observe positions and velocities, or encode the image in a wrapper"
        )
    is_flat = isinstance(observations, spaces.Box) and len(observations.shape) == 1
    flat, shape = env if is_flat else gymnasium.wrappers.FlattenObservation(env), (spaces.flatdim(observations),)

    def checked(observation: Any) -> Any:
        if np.shape(observation) != shape:
            raise WurlError(f"{name} declares observations of shape {shape}, but returned {np.shape(observation)}")
        return observation

    return gymnasium.wrappers.TransformObservation(flat, checked, None)
