"""The changing state of a training loop as plain data, to be put back into one built from the same config.

It walks the attributes of wurl's own objects. Those that hold more, such as a simulator, have `saved` and `resume`.
"""

import json
from dataclasses import is_dataclass
from itertools import zip_longest
from typing import IO, Any

import numpy as np
import torch
from torch import Tensor

from wurl.skills.config.parsing import Options


def save(loop: Any, file: IO[bytes], notes: dict[str, Any]) -> None:
    """A loop whose parts come and go has `shape`, which its `take_shape` is given before it is filled."""
    arrays: list[np.ndarray] = []
    tree = _flatten(loop, arrays, {})
    shape = loop.shape() if hasattr(loop, "shape") else None
    np.savez(file, *arrays, plain=np.frombuffer(json.dumps([tree, shape, notes]).encode(), np.uint8))


def load(loop: Any, file: IO[bytes]) -> dict[str, Any]:
    """Fills the loop, and returns the notes."""
    with np.load(file, allow_pickle=False) as found:
        tree, shape, notes = json.loads(found["plain"].tobytes())
        arrays = [torch.tensor(found[f"arr_{n}"], device=loop.generator.device) for n in range(len(found) - 1)]
    if shape:
        loop.take_shape(**shape)
    _fill(loop, tree, arrays)
    return notes


def _flatten(value: Any, arrays: list[np.ndarray], seen: dict[int, tuple[Any, Any]]) -> Any:
    """JSON in which {} stands for whatever needs no saving. What has several names is saved once, and stays one."""
    if id(value) in seen:
        return seen[id(value)][1]
    if isinstance(value, np.ndarray | Tensor | torch.Generator):
        array = value.get_state() if isinstance(value, torch.Generator) else value
        arrays.append(array.detach().cpu().numpy() if isinstance(array, Tensor) else array)
        seen[id(value)] = value, {"array": len(arrays) - 1}
        return seen[id(value)][1]
    if value is None or isinstance(value, int | float | str):
        return value
    if type(value) in (list, tuple):
        return {type(value).__name__: [_flatten(item, arrays, seen) for item in value]}
    if type(value) is dict:
        return {"dict": {name: _flatten(item, arrays, seen) for name, item in value.items()}}
    if isinstance(value, Options) or not type(value).__module__.startswith("wurl."):
        return {}
    if not is_dataclass(value):  # those are values, which a fresh loop need not share in the same way
        seen[id(value)] = value, {}
    fields = value.state_dict() if hasattr(value, "state_dict") else vars(value)
    return {"fields": {name: _flatten(field, arrays, seen) for name, field in fields.items()}}


def _fill(target: Any, tree: Any, arrays: list[Tensor]) -> Any:
    match tree:
        case {"array": number} if isinstance(target, torch.Generator):
            target.set_state(arrays[number].cpu())
        case {"array": number} if isinstance(target, Tensor) and target.requires_grad:
            target.detach().copy_(arrays[number])  # an optimiser holds this very tensor
        case {"array": number}:
            return arrays[number]
        case {"list": items} | {"tuple": items}:
            filled = [_fill(old, item, arrays) for old, item in zip_longest((target or [])[: len(items)], items)]
            return filled if "list" in tree else tuple(filled)
        case {"dict": items}:
            return {name: _fill(None, item, arrays) for name, item in items.items()}
        case {"fields": fields} if hasattr(target, "load_state_dict"):
            target.load_state_dict({name: _fill(None, field, arrays) for name, field in fields.items()})
        case {"fields": fields}:
            filled_fields = {name: _fill(vars(target).get(name), field, arrays) for name, field in fields.items()}
            vars(target).clear()
            vars(target).update(filled_fields)
        case {}:
            pass
        case _:
            return tree
    return target
