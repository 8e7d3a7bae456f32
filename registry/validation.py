"""Whether a file from elsewhere is whole: its metadata, its weights, and the example that ties them together."""

import io
import json
import zipfile
from typing import Any, Literal

import numpy as np
import onnx
from gymnasium import spaces
from onnx import numpy_helper
from pydantic import BaseModel, Field, ValidationError

from wurl.errors import WurlError
from wurl.registry.exports import layout_of
from wurl.registry.protos import KNOWN, weights_sha256
from wurl.registry.runtime import Model
from wurl.skills.config.options import Pretraining
from wurl.skills.config.parsing import Arguments

TOLERANCE = 1e-3  # of an action's range
Table = list[list[float]]


class _Card(BaseModel, strict=True):
    skill: int
    nearest_skill: int
    nearest_wd: float
    twins: list[int]
    after: list[float | None]
    path: Table = Field(min_length=1)
    heading: float | None = None
    distance: float | None = None
    speed: float | None = None
    forward: float | None = None
    sideways: float | None = None
    turn: float | None = None
    repeatability: float | None = None
    fall_rate: float | None = None
    saturation: float | None = None
    smoothness: float | None = None


class _Example(BaseModel, strict=True):
    inputs: dict[Literal["observation", "skill", "state"], list]
    outputs: dict[Literal["action", "next_state"], Table | list[int]]


class _Metadata(BaseModel, strict=True):
    format_version: int = Field(ge=1)
    env: str
    env_kwargs: Arguments = {}
    skills: list[_Card]
    scores: dict[str, float]
    constant_actions: dict[str, float] = {}
    verdict: str = ""
    verdict_reason: str = ""
    axes: list[str]
    example: _Example
    probe: list[float] = []
    route: Table = []
    goals: Table = []


class _Policy(_Metadata):
    method: str


class _Library(_Policy):
    features: str | list[int]
    position: str | list[int] | None = None
    frame: Literal["world", "body"]
    episode_steps: int = Field(ge=1)
    distances: Table
    stages: list[int]


class _Controller(_Metadata):
    horizon: int = Field(ge=1)
    skill_columns: list[int]
    library: str | None
    extras: list[dict[str, Any]] = []


SCHEMAS: dict[str, type[_Metadata]] = {"library": _Library, "policy": _Policy, "controller": _Controller}


def tolerance(actions: spaces.Space) -> Any:
    return TOLERANCE * (actions.high - actions.low) if isinstance(actions, spaces.Box) else 0


def check_whole(model: Model, label: str) -> None:
    try:
        _check_metadata(model)
        _check_weights(model)
        _check_example(model)
    except ValidationError as error:
        problem = error.errors()[0]
        raise WurlError(f"{label} has malformed metadata: {list(problem['loc'])}: {problem['msg']}") from error
    except KeyError as error:
        raise WurlError(f"{label} has malformed metadata: it lacks {error}") from error
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise WurlError(f"{label} is damaged: {' '.join(str(error).split())}") from error


def _check_metadata(model: Model) -> None:
    metadata = model.metadata
    SCHEMAS[model.kind].model_validate(metadata)
    json.dumps(metadata, allow_nan=False)
    if "env_kwargs" not in metadata and "needs_env_kwargs" not in metadata:
        raise KeyError("needs_env_kwargs")
    if model.kind == "library":
        Pretraining.parse(metadata.get("training", {}) | layout_of(metadata))
    if model.robot and zipfile.ZipFile(io.BytesIO(model.robot)).testzip():
        raise ValueError("its robot fails its checksum")


def _check_weights(model: Model) -> None:
    proto = onnx.load_from_string(model.content)
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in proto.graph.initializer}
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise ValueError("its weights hold NaN or infinity")
    if model.metadata["format_version"] > 1 and model.metadata["weights_sha256"] != weights_sha256(proto):
        raise ValueError("its weights differ from those that were exported")
    numbers = [card["skill"] for card in model.metadata["skills"]]
    count = len(weights.get(KNOWN, weights.get("shift", ()))) - len(model.metadata.get("extras", ()))
    if model.kind != "policy" and numbers != list(range(count)):
        raise ValueError(f"it has {count} skills, but cards for {numbers}")


def _check_example(model: Any) -> None:
    example = model.metadata["example"]
    if np.shape(example["inputs"]["observation"])[1:] != (model.observation_size,):
        raise ValueError("its example does not have the shape of its observation_space")
    found = model.outputs(example["inputs"])
    allowed = {"action": tolerance(model.action_space), "next_state": 0}
    for name, output in found.items():
        expected = np.array(example["outputs"][name])
        if output.shape != expected.shape or not output.size or (np.abs(output - expected) > allowed[name]).any():
            raise ValueError("it does not give the outputs of its own example")
