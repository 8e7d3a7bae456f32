"""Edits to a finished ONNX model. These need no torch, so that an export starts quickly."""

import base64
import hashlib
import json
from typing import Any

import onnx
from onnx import helper, numpy_helper

from wurl.registry.runtime import FORMAT_VERSION, Model, open_model


def finished(proto: onnx.ModelProto, metadata: dict[str, Any]) -> dict[str, Any]:
    """Makes an action that would be NaN the middle of its range. Returns the metadata that the model then has."""
    graph = proto.graph
    bounds = [numpy_helper.to_array(tensor) for tensor in graph.initializer if tensor.name in ("low", "high")]
    graph.initializer.append(numpy_helper.from_array(bounds[0] / 2 + bounds[1] / 2, "middle"))
    next(node for node in graph.node if node.output == ["action"]).output[0] = "clamped"
    graph.node.append(helper.make_node("IsNaN", ["clamped"], ["undefined"]))
    graph.node.append(helper.make_node("Where", ["undefined", "middle", "clamped"], ["action"]))
    return metadata | {"format_version": FORMAT_VERSION, "weights_sha256": weights_sha256(proto)}


def weights_sha256(proto: onnx.ModelProto) -> str:
    weights = (numpy_helper.to_array(tensor).tobytes() for tensor in proto.graph.initializer)
    return hashlib.sha256(b"".join(weights)).hexdigest()


def described(proto: onnx.ModelProto, metadata: dict[str, Any], robot: bytes | None = None) -> onnx.ModelProto:
    proto.producer_name = "wurl"
    entries = {"wurl": json.dumps(metadata, allow_nan=False)}
    if robot:
        entries["wurl.robot"] = base64.b64encode(robot).decode()
    helper.set_model_props(proto, entries)
    return proto


def rewritten(model: Model, metadata: dict[str, Any], robot: bytes | None = None) -> Any:
    """The same networks in today's format, in a file that holds just this metadata and this robot."""
    proto = onnx.load_from_string(model.content)
    if model.metadata["format_version"] == 1:
        metadata = finished(proto, metadata)
    return open_model(described(proto, metadata, robot).SerializeToString(), origin=model.origin)
