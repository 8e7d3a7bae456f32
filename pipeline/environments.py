"""The environment of a stored model. A file never gets to name code that runs: only the user does."""

from typing import Any

from wurl.errors import WurlError
from wurl.pipeline.progress import stderr
from wurl.registry.references import check_spaces
from wurl.registry.runtime import Model
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.probe import has_changed


def chosen_env(model: Model, reference: str, env: str | None, kwargs: dict | None) -> tuple[str, dict[str, Any]]:
    """The id and the arguments that the user gave, or else the stored ones, checked against the model's spaces."""
    stored = model.metadata["env"]
    if ":" in stored and not env:
        raise WurlError(f"{reference} names the module of its environment; to import it, add --env {stored}")
    env, kwargs = env or stored, model.metadata["env_kwargs"] if kwargs is None else kwargs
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
