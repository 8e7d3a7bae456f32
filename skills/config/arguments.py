"""An environment's arguments as strict JSON and back, with their types.

A value that JSON cannot spell becomes an object with one tagged key, such as {"wurl.float": "inf"}.
"""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

STORABLE = "None, booleans, numbers, text, paths, numpy arrays and scalars, and lists, tuples and dicts of those"
DECODERS: dict[str, Callable[[Any], Any]] = {
    "wurl.float": float,
    "wurl.tuple": tuple,
    "wurl.dict": dict,
    "wurl.path": Path,
    "wurl.array": lambda array: np.array(array["values"], array["dtype"]).reshape(array["shape"]),
    "wurl.scalar": lambda array: np.array(array["values"], array["dtype"])[0],
}


def encode(value: Any, name: str = "") -> Any:
    """Subclasses, such as an enum or a named tuple, are refused: they would come back as their base."""
    kind = type(value)
    if value is None or kind in (bool, int, str):
        return value
    if kind is float:
        return value if math.isfinite(value) else {"wurl.float": str(value)}
    if kind in (list, tuple):
        items = [encode(item, f"{name}[{index}]") for index, item in enumerate(value)]
        return items if kind is list else {"wurl.tuple": items}
    if kind is dict:
        values = {key: encode(item, f"{name}[{key!r}]" if name else str(key)) for key, item in value.items()}
        if all(type(key) is str for key in values):
            return values
        return {"wurl.dict": [[encode(key, f"a key of {name}"), item] for key, item in values.items()]}
    if isinstance(value, Path):
        return {"wurl.path": str(value)}
    if (kind is np.ndarray or isinstance(value, np.generic)) and value.dtype.char in "?bhilqBHILQefdU":
        array = {"dtype": str(value.dtype), "shape": list(value.shape), "values": encode(value.ravel().tolist())}
        return {"wurl.array" if kind is np.ndarray else "wurl.scalar": array}
    raise ValueError(f"{name} has the type {kind.__name__}, which cannot be stored; wurl stores {STORABLE}")


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(decode, value))
    if not isinstance(value, dict):
        return value
    values = {key: decode(item) for key, item in value.items()}
    if len(values) != 1 or (tag := next(iter(values))) not in DECODERS:
        return values
    try:
        return DECODERS[tag](values[tag])
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{tag} cannot be made of {value[tag]!r}") from error


def strings_in(encoded: Any) -> Iterator[str]:
    """Keys and values, at any depth."""
    if isinstance(encoded, str):
        yield encoded
    elif isinstance(encoded, dict | list | tuple):
        for item in encoded.items() if isinstance(encoded, dict) else encoded:
            yield from strings_in(item)
