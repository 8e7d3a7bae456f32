"""Options as the parameters of a flow, typed so that Prefect's form and its command line both take what users type."""

import inspect
from functools import reduce
from operator import or_
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from wurl.skills.config.options import EVERYDAY
from wurl.skills.config.parsing import Options

FIRST = ["library", "reference", "env", "demos", "task", "skills", "name", "minutes", "steps", "seed"]
# A form sends every default that it shows, and that would win over a survey. No survey changes these.
FIXED = {"env", "seed", "experiment", "resume", "device"}


def parameters_of(model: type[Options]) -> list[inspect.Parameter]:
    """The required ones, then the everyday ones, then the rest."""
    fields = model.model_fields

    def rank(name: str) -> tuple[bool, int, bool]:
        return not fields[name].is_required(), FIRST.index(name) if name in FIRST else len(FIRST), name not in EVERYDAY

    return [_parameter(name, fields[name]) for name in sorted(fields, key=rank)]


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    kinds = _spellings(field.annotation)
    if kinds == [str] and name not in FIXED | {"library", "reference", "demos"}:
        kinds.append(int)  # Prefect's command line reads name=3 as a number
    default = inspect.Parameter.empty if field.is_required() else field.default if name in FIXED else None
    kinds += [NoneType] * (default is None)  # the form sends None for a field that was left alone
    annotation = reduce(or_, kinds)
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _spellings(annotation: Any) -> list[Any]:
    """The JSON types that may stand for a value."""
    origin = get_origin(annotation) or annotation
    if origin is Annotated:
        return _spellings(get_args(annotation)[0])
    if origin in (Union, UnionType):
        return list(dict.fromkeys(kind for part in get_args(annotation) for kind in _spellings(part)))
    several: dict[Any, list[Any]] = {tuple: [str, int, list], list: [str, list], dict: [dict, str], NoneType: []}
    return [annotation] if origin is Literal else several.get(origin, [annotation])
