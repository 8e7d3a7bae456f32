"""One Gymnasium environment, checked and with a flat observation. This imports no torch, so workers start fast."""

import difflib
import importlib
import logging
import os
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from wurl.errors import WurlError


def is_stock_mujoco(name: str) -> bool:
    spec = gymnasium.registry.get(name) or gymnasium.registry.get(f"{name}-v5")
    return bool(spec and str(spec.entry_point).startswith("gymnasium.envs.mujoco"))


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
    if is_stock_mujoco(name) and "xml_file" in kwargs:  # Gymnasium would look for a relative one among its own models
        kwargs = kwargs | {"xml_file": str(Path(kwargs["xml_file"]).expanduser().absolute())}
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

    flat = gymnasium.wrappers.TransformObservation(flat, checked, None)
    flat.metadata = flat.metadata | {"column_names": column_names(observations)}
    return flat
