"""The environment of a stored model. A file never gets to name code that runs: only the user does."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from wurl.errors import WurlError
from wurl.pipeline.jobs.progress import stderr
from wurl.registry import robots
from wurl.registry.exports import WITHHELD
from wurl.registry.references import check_spaces
from wurl.registry.runtime import Model
from wurl.registry.text import printable
from wurl.skills.config.arguments import decode, encode, strings_in
from wurl.skills.config.environments import NAVIGATION, ROBOT
from wurl.skills.config.options import Elsewhere, Route, named_modules, with_model_file
from wurl.skills.config.parsing import functions_in
from wurl.skills.envs.catalog import make_env
from wurl.skills.evaluation.probe import has_changed

UNKNOWN = "*"  # stands for the names of arguments that a file left out


def body_of(env: str, kwargs: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The body that a navigation task moves. Any other environment is its own."""
    if env != NAVIGATION:
        return env, kwargs
    route = Route.parse(kwargs)
    return route.env, route.env_kwargs


def with_model_files(config: dict[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    """A config or metadata, as JSON, with the file of any MuJoCo model replaced."""
    changed = dict(config)
    for key in ("env", "task"):
        if config.get(key) and (kwargs := config.get(f"{key}_kwargs")):
            changed[f"{key}_kwargs"] = encode(with_model_file(config[key], decode(kwargs), change))
    return changed


def relocated(config: dict[str, Any]) -> dict[str, Any]:
    """A version's config.json names its robot's copy in wurl's home, which may have moved since."""
    return with_model_files(config, lambda file: file if Path(file).expanduser().is_file() else robots.pinned(file))


def carry_robot(model: Model) -> None:
    """Give a new model its robot's archive, in place of a path on this machine."""

    def carry(file: str) -> str:
        model.robot = robots.archive_of(file)
        model.metadata["robot"] = Path(file).name
        return Path(file).name

    model.metadata |= with_model_files(model.metadata, carry)


def stored_env(model: Model) -> tuple[str, dict[str, Any]]:
    """With the robot that the model carries, whatever has become of the user's file. Values may be WITHHELD."""
    metadata = model.metadata
    env = metadata["env"]
    if "env_kwargs" not in metadata:
        unknown = {UNKNOWN: WITHHELD} if metadata["needs_env_kwargs"] else {}
        return env, metadata["navigation"] | {"env_kwargs": unknown} if "navigation" in metadata else unknown
    kwargs = Elsewhere.parse({"env_kwargs": metadata["env_kwargs"]}).env_kwargs or {}
    robot = model.robot
    if robot:
        kwargs = with_model_file(env, kwargs, lambda name: robots.unpacked(robot))
        kwargs = robots.as_trained(env, kwargs, metadata)
    return env, kwargs


def withheld(kwargs: dict[str, Any]) -> list[str]:
    """The names of the arguments that an export left out."""
    return [name for name, value in kwargs.items() if WITHHELD in strings_in(value)]


def check_functions(features: list[Any], allowed: Any, reference: str) -> None:
    if unnamed := [name for own in features for name in functions_in(own) if name not in functions_in(allowed)]:
        raise WurlError(f"{reference} names a function for its features; to import it, add --features {unnamed[0]}")


def chosen_env(model: Model, reference: str, env: str | None, kwargs: dict | None) -> tuple[str, dict[str, Any]]:
    """The id and the arguments that the user gave, or else the stored ones, checked against the model's spaces."""
    stored, stored_kwargs = stored_env(model)
    named = named_modules(env or "", (kwargs or {}) if env == NAVIGATION else {})
    if stored == NAVIGATION and env != NAVIGATION and UNKNOWN not in stored_kwargs:  # the same route, another body
        body, body_kwargs = _changed(*body_of(stored, stored_kwargs), env, kwargs, reference)
        env = stored
        kwargs = stored_kwargs | {"env": body, "env_kwargs": body_kwargs}
    env, kwargs = _changed(stored, stored_kwargs, env, kwargs, reference)
    if not named_modules(env, kwargs) <= named:
        own, _ = body_of(env, kwargs)
        raise WurlError(f"{reference} names the module of its environment; to import it, add --env {own}")
    kwargs = robots.as_trained(env, kwargs, model.metadata)
    one = make_env(env, kwargs, 1, 0)
    one.close()
    check_spaces(model, reference, one, env)
    return env, kwargs


def _changed(stored: str, before: dict, env: str | None, given: dict | None, reference: str) -> tuple[str, dict]:
    """New arguments replace the stored ones, but only add to those of a user's model or of an incomplete set."""
    env = env or stored
    if given is None:
        kwargs = {} if stored == ROBOT != env else before
    elif env != stored or UNKNOWN in before:
        kwargs = given
    elif env == ROBOT or withheld(before):
        kwargs = before | given
    else:
        kwargs = {name: value for name, value in before.items() if name == "xml_file"} | given
    if UNKNOWN in kwargs:
        flag = "its model with --env FILE.xml" if env == ROBOT else "them with --env-kwargs"
        raise WurlError(
            f"{reference} does not hold the arguments of {stored}; give {flag}, or export it --with-environment"
        )
    if missing := withheld(kwargs):
        raise WurlError(
            f"{reference} was exported without the paths in {', '.join(missing)}; give them with --env-kwargs"
        )
    return env, kwargs


def report_change(model: Model, reference: str, env: str, kwargs: dict[str, Any]) -> bool:
    changed = has_changed(env, kwargs, model.metadata.get("probe", []))
    if changed and (env, reference) not in _reported:
        _reported.add((env, reference))
        stderr.print(printable(f"{env} behaves differently from the environment that {reference} was trained in."))
    return changed


_reported: set[tuple[str, str]] = set()  # options are checked once before a flow and again within it
