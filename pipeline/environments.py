"""The environment of a stored model. A file never gets to name code that runs: only the user does."""

from typing import Any

from wurl.errors import WurlError
from wurl.pipeline.progress import stderr
from wurl.registry.references import check_spaces
from wurl.registry.runtime import Model
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.probe import has_changed
from wurl.skills.options import NAVIGATION, named_modules


def chosen_env(model: Model, reference: str, env: str | None, kwargs: dict | None) -> tuple[str, dict[str, Any]]:
    """The id and the arguments that the user gave, or else the stored ones, checked against the model's spaces."""
    stored, stored_kwargs = model.metadata["env"], model.metadata["env_kwargs"]
    named = named_modules(env or "", (kwargs or {}) if env == NAVIGATION else {})
    if stored == NAVIGATION and env != NAVIGATION:  # the same route, on the body that the user names
        body = {"env": env, "env_kwargs": kwargs}
        env, kwargs = stored, stored_kwargs | {key: value for key, value in body.items() if value is not None}
    env, kwargs = env or stored, stored_kwargs if kwargs is None else kwargs
    if not named_modules(env, kwargs) <= named:
        own = kwargs.get("env") if env == NAVIGATION else env
        raise WurlError(f"{reference} names the module of its environment; to import it, add --env {own}")
    one = make_env(env, kwargs, 1, 0)
    one.close()
    check_spaces(model, reference, one, env)
    return env, kwargs


def report_change(model: Model, reference: str, env: str, kwargs: dict[str, Any]) -> bool:
    changed = has_changed(env, kwargs, model.metadata.get("probe", []))
    if changed and (env, reference) not in _reported:
        _reported.add((env, reference))
        stderr.print(f"{env} behaves differently from the environment that {reference} was trained in.")
    return changed


_reported: set[tuple[str, str]] = set()  # options are checked once before a flow and again within it
