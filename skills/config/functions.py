"""A user's own functions. Options are stored as JSON, so a function travels by its name."""

import inspect
import pkgutil
from collections.abc import Callable
from typing import Any

from wurl.errors import WurlError

PASSED: dict[str, Callable[..., Any]] = {}  # those given from Python, which may not be importable


def name_of(function: Callable[..., Any]) -> str:
    named = function if hasattr(function, "__qualname__") else type(function)
    PASSED[name := f"{named.__module__}:{named.__qualname__}"] = function
    return name


def function_named(name: str, role: str, *parameters: str) -> Callable[..., Any]:
    try:
        function = PASSED[name] if name in PASSED else pkgutil.resolve_name(name)
    except (AttributeError, ImportError, ValueError) as error:
        raise WurlError(f"cannot import the {role} {name}: {error}") from error
    try:
        inspect.signature(function).bind(*parameters)
    except (TypeError, ValueError) as error:
        raise WurlError(f"the {role} {name} must be a function of ({', '.join(parameters)})") from error
    return function
