"""The environment of a stored model. A file never gets to name code that runs: only the user does."""

from pathlib import Path
from typing import Any

from wurl.errors import WurlError
from wurl.pipeline.jobs.progress import stderr
from wurl.registry import robots
from wurl.registry.references import check_spaces
from wurl.registry.runtime import Model
from wurl.skills.config.environments import NAVIGATION, ROBOT
from wurl.skills.config.options import Route, named_modules, with_model_file
from wurl.skills.config.parsing import functions_in
from wurl.skills.envs.catalog import make_env
from wurl.skills.evaluation.probe import has_changed


def pinned(config: dict[str, Any]) -> dict[str, Any]:
    """A run's config, with any MuJoCo model replaced by a copy that cannot change."""
    keys = [key for key in ("env", "task") if config.get(key) and config.get(f"{key}_kwargs")]
    return config | {
        f"{key}_kwargs": with_model_file(config[key], config[f"{key}_kwargs"], robots.pinned) for key in keys
    }


def portable(metadata: dict[str, Any]) -> dict[str, Any]:
    """What to annotate a model with so that it carries its robot, and names no folder of this machine."""
    files: list[str] = []

    def bare(file: str) -> str:
        files.append(file)
        return Path(file).name

    kwargs = {"env_kwargs": with_model_file(metadata["env"], metadata["env_kwargs"], bare)}
    training = {"training": metadata["training"] | kwargs} if "training" in metadata else {}
    return kwargs | training | {"archive": robots.archive_of(files[0]), "robot": Path(files[0]).name} if files else {}


def stored_env(model: Model) -> tuple[str, dict[str, Any]]:
    """With the robot that the model carries, whatever has become of the user's file."""
    env, kwargs, robot = model.metadata["env"], model.metadata["env_kwargs"], model.robot
    return env, with_model_file(env, kwargs, lambda name: robots.unpacked(robot)) if robot else kwargs


def check_functions(features: list[Any], allowed: Any, reference: str) -> None:
    if unnamed := [name for own in features for name in functions_in(own) if name not in functions_in(allowed)]:
        raise WurlError(f"{reference} names a function for its features; to import it, add --features {unnamed[0]}")


def chosen_env(model: Model, reference: str, env: str | None, kwargs: dict | None) -> tuple[str, dict[str, Any]]:
    """The id and the arguments that the user gave, or else the stored ones, checked against the model's spaces."""
    stored, stored_kwargs = stored_env(model)
    named = named_modules(env or "", (kwargs or {}) if env == NAVIGATION else {})
    if stored == NAVIGATION and env != NAVIGATION:  # the same route, on the body that the user names
        route = Route.parse(stored_kwargs)
        body = _changed(route.env, route.env_kwargs, env, kwargs)
        env, kwargs = stored, stored_kwargs | dict(zip(("env", "env_kwargs"), body, strict=True))
    env, kwargs = _changed(stored, stored_kwargs, env, kwargs)
    if not named_modules(env, kwargs) <= named:
        own = kwargs.get("env") if env == NAVIGATION else env
        raise WurlError(f"{reference} names the module of its environment; to import it, add --env {own}")
    one = make_env(env, kwargs, 1, 0)
    one.close()
    check_spaces(model, reference, one, env)
    return env, kwargs


def _changed(stored: str, before: dict, env: str | None, kwargs: dict | None) -> tuple[str, dict[str, Any]]:
    """New arguments replace the stored ones, but never drop a user's model for the stock one."""
    env = env or stored
    if kwargs is None:
        return env, {} if stored == ROBOT != env else before
    kept = {name: value for name, value in before.items() if env == stored and (env == ROBOT or name == "xml_file")}
    return env, kept | kwargs


def report_change(model: Model, reference: str, env: str, kwargs: dict[str, Any]) -> bool:
    changed = has_changed(env, kwargs, model.metadata.get("probe", []))
    if changed and (env, reference) not in _reported:
        _reported.add((env, reference))
        stderr.print(f"{env} behaves differently from the environment that {reference} was trained in.")
    return changed


_reported: set[tuple[str, str]] = set()  # options are checked once before a flow and again within it
