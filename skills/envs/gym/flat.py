"""One Gymnasium environment, checked and with a flat observation. This imports no torch, so workers start fast."""

import difflib
import importlib
import inspect
import logging
import os
import textwrap
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from wurl.errors import WurlError
from wurl.skills.config.environments import is_stock_mujoco

RESULTS = {"reset": ("observation", "info"), "step": ("observation", "reward", "terminated", "truncated", "info")}


def column_names(space: spaces.Space, name: str = "") -> list[str]:
    """In the order of `gymnasium.spaces.flatten`."""
    if isinstance(space, spaces.Dict):
        return [column for key, part in space.items() for column in column_names(part, f"{name}.{key}".lstrip("."))]
    return [f"{name or 'observation'}[{column}]" for column in range(spaces.flatdim(space))]


def _register_dm_control() -> None:
    chosen = "MUJOCO_GL" in os.environ
    os.environ.setdefault("MUJOCO_GL", "disable")  # or it looks for a display
    try:
        importlib.import_module("shimmy.dm_control_compatibility")
        logging.getLogger("absl").setLevel(logging.ERROR)  # it warns of its own models, for every simulation
    except ImportError as error:
        raise WurlError(
            "for DeepMind Control tasks, run in wurl's folder: "
            "pip install '.[dm-control]' && pip install --no-deps dm_control"
        ) from error
    finally:
        if not chosen:  # a process that renders must be free to choose
            del os.environ["MUJOCO_GL"]


def _has_image(space: spaces.Space) -> bool:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return any(map(_has_image, space.values() if isinstance(space, spaces.Dict) else space))
    return len(space.shape or ()) > (1 if space.dtype == np.uint8 else 2)


def suggestion(name: str) -> str:
    module, colon, bare = name.rpartition(":")
    matches = difflib.get_close_matches(bare, gymnasium.registry, 1)
    return f" Did you mean {module}{colon}{matches[0]}?" if matches else ""


def make_flat(name: str, kwargs: dict[str, Any]) -> gymnasium.Env:
    if name.startswith("dm_control/"):
        _register_dm_control()
    if is_stock_mujoco(name) and "xml_file" in kwargs:  # Gymnasium would look for a relative one among its own models
        kwargs = kwargs | {"xml_file": str(Path(kwargs["xml_file"]).expanduser().absolute())}
    try:
        env = gymnasium.make(name, **{"disable_env_checker": True, **kwargs})
    except (gymnasium.error.Error, ImportError, OSError, TypeError, ValueError) as error:
        unknown = isinstance(error, gymnasium.error.UnregisteredEnv) and suggestion(name)
        cause = f"there is none of that name.{unknown}" if unknown else str(error)
        # Gymnasium goes on to quote every argument, tokens included.
        cause = cause.partition(" was raised from the environment creator")[0]
        raise WurlError(f"cannot make the environment {name!r}: {cause}") from None
    # The wrappers that `make` adds unpack a step's result, so it is checked beneath them.
    top = above = gymnasium.Wrapper[Any, Any, Any, Any](env)
    while isinstance(above.env, TimeLimit | OrderEnforcing | PassiveEnvChecker):
        above = above.env
    above.env = Flat(above.env, name)
    return top.env


class Flat(gymnasium.Wrapper):
    """Flattens observations, and says in one line how an environment departs from Gymnasium's interface."""

    def __init__(self, env: gymnasium.Env, name: str) -> None:
        super().__init__(env)
        _check_interface(env, name)
        self.name = name
        self.declared = env.observation_space
        self.is_flat = isinstance(self.declared, spaces.Box) and len(self.declared.shape) == 1
        self.observation_space = spaces.flatten_space(self.declared)
        parts = self.declared.spaces if isinstance(self.declared, spaces.Dict) else {}
        self.keys = list(parts) if all(isinstance(part, spaces.Box) for part in parts.values()) else []
        self.choices = env.action_space if isinstance(env.action_space, spaces.Discrete) else None
        if self.choices is not None:
            self.action_space = spaces.Box(-1, 1, (int(self.choices.n),))
        self.metadata = env.metadata | {"column_names": column_names(self.declared), "choices": self.choices}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        observation, info = self._unpacked("reset", self.env.reset(seed=seed, options=options))
        return self._flattened(observation), info

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        taken = action if self.choices is None else int(self.choices.start + action.argmax())
        observation, reward, terminated, truncated, info = self._unpacked("step", self.env.step(taken))
        return (
            self._flattened(observation),
            self._number(reward, "reward", "one number, such as 0 where there is no task"),
            bool(self._number(terminated, "terminated", "True or False")),
            bool(self._number(truncated, "truncated", "True or False")),
            info,
        )

    def _unpacked(self, method: str, result: Any) -> Any:
        names = RESULTS[method]
        is_sequence = isinstance(result, tuple | list)
        if not is_sequence or len(result) != len(names):
            came = f"{len(result)} values" if is_sequence else f"one {type(result).__name__}"
            raise WurlError(f"the {method} of {self.name} returned {came}; it must return ({', '.join(names)})")
        if not isinstance(result[-1], Mapping):
            raise WurlError(f"the {method} of {self.name} returned {_brief(result[-1])} as info; it must be a dict")
        return result

    def _number(self, value: Any, what: str, allowed: str) -> float:
        if isinstance(value, float | int):
            return value
        with suppress(TypeError, ValueError):
            array = np.asarray(value)
            if array.dtype.kind in "biuf":
                return float(array.item())
        raise WurlError(f"the step of {self.name} returned {_brief(value)} as {what}; it must be {allowed}")

    def _flattened(self, observation: Any) -> np.ndarray:
        try:
            if self.keys:  # several times quicker than Gymnasium's general way
                observation = np.concatenate([observation[key] for key in self.keys], axis=None)
            elif not self.is_flat:
                observation = spaces.flatten(self.declared, observation)
            flat = np.asarray(observation, np.float32)
        except (LookupError, TypeError, ValueError) as error:
            raise WurlError(
                f"{self.name} declares observations in {_brief(self.declared)}, but returned {_brief(observation)}"
            ) from error
        shape = self.observation_space.shape
        if flat.shape != shape:
            raise WurlError(f"{self.name} declares observations of shape {shape}, but returned {flat.shape}")
        return flat


def _brief(value: Any) -> str:
    return textwrap.shorten(repr(value), 120)


def _check_interface(env: gymnasium.Env, name: str) -> None:
    actions = getattr(env, "action_space", None)
    observations = getattr(env, "observation_space", None)
    continuous = isinstance(actions, spaces.Box) and len(actions.shape) == 1 and actions.dtype.kind == "f"
    if not continuous and not isinstance(actions, spaces.Discrete):
        raise WurlError(
            f"{name} has the action space {actions}; skills need a Discrete one, or a flat Box of floats. "
            "Wrap it in gymnasium.wrappers.TransformAction"
        )
    if isinstance(actions, spaces.Box) and not actions.is_bounded():
        raise WurlError(f"{name} has unbounded actions; give its action space finite bounds")
    if not isinstance(observations, spaces.Space):
        raise WurlError(f"{name} has the observation space {_brief(observations)}; it must be a Gymnasium space")
    if not observations.is_np_flattenable or _has_image(observations):
        raise WurlError(
            f"{name} has the observation space {observations}; skills need state vectors, not images. "
            "Observe positions and velocities, or encode the image in a wrapper"
        )
    try:
        inspect.signature(env.reset).bind(seed=0, options=None)
    except TypeError as error:
        raise WurlError(f"the reset of {name} must take the arguments seed and options: {error}") from error
