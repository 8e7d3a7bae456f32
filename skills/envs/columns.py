"""From the names and numbers in options to columns of an environment's state."""

import re
from collections.abc import Sequence

from wurl.errors import WurlError
from wurl.skills.envs.base import BatchEnv, named_columns


def visible_columns(env: BatchEnv, ignore: Sequence[int]) -> list[int]:
    columns = sorted(set(range(env.observation_size)) - set(checked_columns("ignore", ignore, env)))
    if not columns:
        raise WurlError(f"ignore hides all {env.observation_size} columns of the observation; leave at least one")
    return columns


def feature_columns(env: BatchEnv, features: str | Sequence[int]) -> list[int]:
    """The columns of the state in which distance is measured."""
    if features == "learned":  # contact forces flicker, and reading them would slow the physics
        return [column for column in range(env.state.shape[1]) if column not in env.contact_columns]
    if not isinstance(features, str):
        return checked_columns("features", features, env)
    return list(dict.fromkeys(column for name in features.split(",") for column in _named(env, name)))


def _named(env: BatchEnv, name: str) -> Sequence[int]:
    usual = {"position": env.position_columns, "observation": range(env.observation_size)}
    if found := usual.get(name) or named_columns(env, name.removeprefix("key:")):
        return found
    if name == "position":
        raise WurlError("features is 'position', but this environment reports none; give columns such as 0,1")
    groups = dict.fromkeys(re.split(r"[.\[]", own)[0] for own in env.column_names)
    known = ", ".join(dict.fromkeys([*(own for own in usual if usual[own]), *groups]))
    raise WurlError(
        f"features must be columns such as 0,1, or names of this environment's: {known}; or standardised, learned, "
        f"info:KEY, body:NAME or module:function. Got {name!r}"
    )


def checked_columns(option: str, columns: Sequence[int], env: BatchEnv) -> list[int]:
    if columns and max(columns) >= env.observation_size:
        last = env.observation_size - 1
        raise WurlError(f"{option} names column {max(columns)}, but the observation has columns 0 to {last}")
    return list(dict.fromkeys(columns))
