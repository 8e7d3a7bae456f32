"""What a user's REF points to: NAME, NAME/3, NAME@alias or an exported file."""

import os
from pathlib import Path
from typing import Any

from wurl.errors import WurlError
from wurl.registry.runtime import Library, Model, open_model

MOST_BYTES = 2**30


def load(reference: str | os.PathLike[str]) -> Any:
    """The `Library`, `Controller` or single `Policy` that a registered name or an ONNX file holds."""
    if not is_file(reference):
        from wurl.registry.store import Store  # imports MLflow, which a file never needs

        return Store().load(str(reference))
    try:
        path = Path(reference).expanduser()
        if path.stat().st_size > MOST_BYTES:
            raise WurlError(f"{reference} is larger than {MOST_BYTES // 2**20} MB, the most that wurl loads")
        content = path.read_bytes()
    except OSError as error:
        raise WurlError(f"cannot read {reference}: {error.strerror}") from error
    return open_model(content, str(reference))


def load_scored(reference: str) -> Any:
    model = load(reference)
    if model.kind == "steerable":
        raise WurlError(
            f"{reference} is a steerable network, with no skills or scores; use the library that it is from"
        )
    return model


def load_library(reference: str) -> Library:
    model = load(reference)
    if not isinstance(model, Library):
        raise WurlError(f"{reference} is a {model.kind}, not a library of skills")
    return model


def exact(reference: str) -> str | None:
    """NAME/3 for whatever names a registered version now; None for anything else, such as a file."""
    from wurl.registry.store import Store

    version = None if is_file(reference) else Store().find_or_none(reference)
    return f"{version.name}/{version.version}" if version else None


def check_spaces(model: Model, reference: str, env: Any, env_id: str) -> None:
    if (env.observation_size, env.declared_actions) != (model.observation_size, model.action_space):
        raise WurlError(
            f"{env_id} has {env.observation_size} observation columns and the actions {env.declared_actions}, "
            f"but {reference} needs {model.observation_size} and {model.action_space}"
        )


def is_file(reference: str | os.PathLike[str]) -> bool:
    """Registered names never end in .onnx, so no file in the working folder can hide one."""
    return not isinstance(reference, str) or reference.lower().endswith(".onnx")
