"""Edits to a finished ONNX model. These need no torch, so that an export starts quickly."""

import base64
import hashlib
import json
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from wurl.registry.runtime import FORMAT_VERSION, STEERABLE, Model, open_model


def finished(proto: onnx.ModelProto, metadata: dict[str, Any]) -> dict[str, Any]:
    """Makes an action that would be NaN the middle of its range. Returns the metadata that the model then has."""
    graph = proto.graph
    bounds = [numpy_helper.to_array(tensor) for tensor in graph.initializer if tensor.name in ("low", "high")]
    graph.initializer.append(numpy_helper.from_array(bounds[0] / 2 + bounds[1] / 2, "middle"))
    next(node for node in graph.node if node.output == ["action"]).output[0] = "clamped"
    graph.node.append(helper.make_node("IsNaN", ["clamped"], ["undefined"]))
    graph.node.append(helper.make_node("Where", ["undefined", "middle", "clamped"], ["action"]))
    if "n" in metadata["action_space"]:  # the networks score each choice
        graph.node[-1].output[0] = "scores"
        graph.initializer.append(
            numpy_helper.from_array(np.array(metadata["action_space"]["start"], np.int64), "first_choice")
        )
        graph.node.append(helper.make_node("ArgMax", ["scores"], ["best"], axis=1, keepdims=0))
        graph.node.append(helper.make_node("Add", ["best", "first_choice"], ["action"]))
        graph.output[0].CopyFrom(helper.make_tensor_value_info("action", onnx.TensorProto.INT64, ["batch"]))
    return metadata | {"format_version": FORMAT_VERSION, "weights_sha256": weights_sha256(proto)}


def weights_sha256(proto: onnx.ModelProto) -> str:
    weights = (numpy_helper.to_array(tensor).tobytes() for tensor in proto.graph.initializer)
    return hashlib.sha256(b"".join(weights)).hexdigest()


def described(proto: onnx.ModelProto, metadata: dict[str, Any], robot: bytes | None = None) -> onnx.ModelProto:
    proto.producer_name = "wurl"
    entries = {entry.key: entry.value for entry in proto.metadata_props if entry.key == STEERABLE}
    entries["wurl"] = json.dumps(metadata, allow_nan=False)
    if robot:
        entries["wurl.robot"] = base64.b64encode(robot).decode()
    helper.set_model_props(proto, entries)
    return proto


def rewritten(model: Model, metadata: dict[str, Any], robot: bytes | None = None, steerable: bytes = b"") -> Any:
    """The same networks in today's format, in a file that holds just this metadata and this robot."""
    proto = onnx.load_from_string(model.content)
    if steerable:
        proto.metadata_props.add(key=STEERABLE, value=base64.b64encode(steerable).decode())
    if model.metadata["format_version"] == 1:
        metadata = finished(proto, metadata)
    return open_model(described(proto, metadata, robot).SerializeToString(), origin=model.origin)
