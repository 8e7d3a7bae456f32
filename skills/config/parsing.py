"""The types of options, and the spellings that each accepts."""

import ast
import json
import operator
import os
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    StrictStr,
    ValidationError,
    model_validator,
)

from wurl.errors import WurlError
from wurl.skills.config.arguments import decode, encode
from wurl.skills.config.environments import ROBOT
from wurl.skills.config.functions import PASSED, name_of
from wurl.skills.config.presets import MOST_SKILLS


def _number(value: Any) -> Any:
    """Let 2e6 stand for a whole number."""
    return float(value) if isinstance(value, str) and re.fullmatch(r"[\d.]+[eE]\+?\d+", value) else value


def _numbers(value: Any) -> Any:
    """Let '0,1,5-7', 'none' and a lone number stand for lists."""
    if isinstance(value, int):
        return [value]
    if not isinstance(value, str):
        return value
    parts = [] if value == "none" else value.strip("[]").replace(",", " ").split()
    spans = [re.fullmatch(r"(\d{1,6})(?:-(\d{1,6}))?", part) for part in parts]
    ranges = [range(int(span[1]), int(span[2] or span[1]) + 1) if span else range(0) for span in spans]
    if not all(ranges):
        raise ValueError("must be whole numbers or ranges, such as 0,1,5-7")
    return [number for numbers in ranges for number in numbers]


def _features(value: Any) -> Any:
    if callable(value):
        value = name_of(value)
    if value == "standardized":
        value = "standardised"
    if isinstance(value, list | tuple) and value and all(isinstance(part, str) for part in value):
        value = ",".join(value)
    if isinstance(value, str) and value != "none" and (value in PASSED or re.match(r"\s*[^\W\d]", value)):
        return ",".join(part.strip() for part in value.split(","))  # names, which the environment checks
    try:
        columns = _numbers(value)
    except ValueError:
        columns = None
    if not (columns and isinstance(columns, list | tuple) and all(isinstance(c, int) and c >= 0 for c in columns)):
        raise ValueError("must be 'position', 'observation' or columns such as 0,1; or names such as info:KEY")
    return columns


def feature_names(features: Any) -> list[str]:
    return features.split(",") if isinstance(features, str) else []


def functions_in(features: Any) -> list[str]:
    """The module:function entries."""
    return [name for name in feature_names(features) if not re.fullmatch(r"[^:]*|(info|body|key):.*", name)]


def _position(value: Any) -> Any:
    if functions_in(value) or {"learned", "standardised", "motion"} & set(feature_names(value)):
        raise ValueError("must be columns, a Dict key, info:KEY or body:NAME")
    return value


def _skills(value: Any) -> Any:
    if value != "auto" and not (re.fullmatch(r"\d{1,9}(\.0)?", str(value)) and 1 <= float(value) <= MOST_SKILLS):
        raise ValueError(f"must be a whole number up to {MOST_SKILLS}, or auto")
    return value if value == "auto" else int(float(value))


def _goals(value: Any) -> Any:
    """Let '2,2 -2,2' and '2,2; -2,2' stand for points, and '5' or 'random' for goals drawn at random."""
    if not isinstance(value, str):
        return value
    if value.strip().isdigit() or value == "random":
        return 3 if value == "random" else int(value)
    if value.lstrip().startswith("["):
        return json.loads(value)
    points = re.sub(r"(?<!\))\s*,\s*", ",", value).translate(BRACKETS).split()
    return [point.rstrip(",").split(",") for point in points]


def _same_width(goals: Any) -> Any:
    if not isinstance(goals, int) and len({len(point) for point in goals}) != 1:
        raise ValueError("must be points with as many numbers each, such as '2,2 -2,2'")
    return goals


def unique_keys(pairs: list[tuple[Any, Any]], normalise: Callable[[Any], Any] = lambda key: key) -> dict[Any, Any]:
    spellings: dict[Any, Any] = {}
    for key, _ in pairs:
        if (name := normalise(key)) in spellings:
            raise ValueError(f"the keys {spellings[name]!r} and {key!r} are duplicates; keep one")
        spellings[name] = key
    return {normalise(key): value for key, value in pairs}


def _json(value: Any) -> Any:
    """Text is JSON, or else a Python literal, which can spell a tuple or a number as a key."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value, object_pairs_hook=unique_keys)
    except json.JSONDecodeError:
        with suppress(SyntaxError, TypeError, ValueError):
            return ast.literal_eval(value)
        raise


def _name(value: str) -> str:
    value = unicodedata.normalize("NFC", value.strip())
    if not re.fullmatch(r"\w[\w.-]{0,99}", value) or value.lower().endswith(".onnx"):
        raise ValueError("must be 1 to 100 letters, digits, '_', '-' or '.', not ending in .onnx")
    return value


BRACKETS = str.maketrans("();", "   ")
COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


def requirements(text: str | None) -> list[tuple[str, str, float]]:
    """'a>=1, b<2' as [('a', '>=', 1.0), ('b', '<', 2.0)]."""
    pattern = r"\s*(\w+)\s*([<>]=?)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*"
    found = [re.fullmatch(pattern, part.lower()) for part in ([] if text is None else text.split(","))]
    if not all(found):
        raise ValueError("must be conditions such as nearest_wd>=3,fall_rate<0.05")
    return [(part[1], part[2], float(part[3])) for part in found if part]


def _alias(value: str) -> str:
    if not re.fullmatch(r"(?!latest$|v\d+$)[\w-]{1,100}", value, re.ASCII | re.IGNORECASE):
        raise ValueError("must be up to 100 of a-z, digits, '_' or '-'; MLflow reserves latest and v1, v2, ...")
    return value


Count = Annotated[int, BeforeValidator(_number), Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Columns = Annotated[tuple[Annotated[int, Field(ge=0)], ...], BeforeValidator(_numbers)]
Widths = Annotated[tuple[Annotated[int, Field(ge=1, le=4096)], ...], BeforeValidator(_numbers)]
Features = Annotated[str | tuple[int, ...], BeforeValidator(_features)]
Position = Annotated[Features, AfterValidator(_position)]
Arguments = Annotated[
    dict[StrictStr, Any],
    BeforeValidator(_json),
    AfterValidator(lambda value: decode(encode(value))),  # refuses what could not be stored
    PlainSerializer(lambda value: encode(value), when_used="json"),
]
Skills = Annotated[int | Literal["auto"], BeforeValidator(_skills)]
Goals = Annotated[
    Annotated[int, Field(ge=1, le=1000)] | Annotated[tuple[tuple[float, ...], ...], Field(max_length=1000)],
    BeforeValidator(_goals),
    AfterValidator(_same_width),
]
Alias = Annotated[str, AfterValidator(_alias)]
Requirements = Annotated[
    str,
    BeforeValidator(lambda value: ",".join(map(str, value)) if isinstance(value, list | tuple) else value),
    AfterValidator(lambda value: requirements(value) and value),
]
Name = Annotated[str, AfterValidator(_name)]


class Options(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _model_file(cls, given: Any) -> Any:
        """Let robot.xml stand for wurl/Robot-v0 with that xml_file."""
        if "env" not in cls.model_fields or not isinstance(given.get("env"), str | os.PathLike):
            return given
        if not (file := os.fspath(given["env"])).lower().endswith((".xml", ".mjz", ".mjcf", ".urdf")):
            return given
        if not isinstance(kwargs := _json(given.get("env_kwargs") or {}), dict) or "xml_file" in kwargs:
            raise ValueError("env names the model's file, so env_kwargs must be a JSON object with no xml_file")
        return given | {"env": ROBOT, "env_kwargs": {"xml_file": file} | kwargs}

    @classmethod
    def parse(cls, given: dict[str, Any]) -> Self:
        """Validate what a user gave. None means not given."""
        try:
            return cls(**{key: value for key, value in given.items() if value is not None})
        except ValidationError as error:
            raise WurlError("; ".join(map(_explain, error.errors()))) from None

    def given(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)


def _explain(problem: Any) -> str:
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if not problem["loc"]:
        return message
    option = problem["loc"][0]
    return {
        "extra_forbidden": f"there is no option {option!r}",
        "missing": f"{option} is required",
    }.get(problem["type"], f"{option}: {message} (got {problem['input']!r})")


def spelled(value: Any) -> str:
    """A value as a flag takes it."""
    if isinstance(value, tuple):
        return ",".join(map(str, value)) or "none"
    return str(value).removesuffix(".0")
