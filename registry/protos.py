"""Edits to a finished ONNX model. These need no torch, so that an export starts quickly."""

import base64
import hashlib
import json
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from wurl.registry.runtime import FORMAT_VERSION, STEERABLE, Model, open_model

KNOWN = "known"  # a 1 for each skill
IS_KNOWN = "is_known"  # that for each row's skill; or 0, in a runtime that lets a bad number pass


def finished(proto: onnx.ModelProto, metadata: dict[str, Any]) -> dict[str, Any]:
    """Makes an action that would be NaN the middle of its range, and that of a bad skill number invalid.

    Returns the metadata that the model then has.
    """
    graph = proto.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}

    def then(operator: str, *inputs: Any, **attributes: Any) -> str:
        name = f"{operator.lower()}_{len(graph.node)}"
        for value in inputs:
            if not isinstance(value, str):
                graph.initializer.append(numpy_helper.from_array(np.asarray(value), f"{name}_constant"))
        names = [value if isinstance(value, str) else f"{name}_constant" for value in inputs]
        graph.node.append(helper.make_node(operator, names, [name], **attributes))
        return name

    low, high = (numpy_helper.to_array(constants[name]) for name in ("low", "high"))
    next(node for node in graph.node if node.output == ["action"]).output[0] = "clamped"
    action = then("Where", then("IsNaN", "clamped"), low / 2 + high / 2, "clamped")
    if "n" in metadata["action_space"]:  # the networks score each choice
        place = then("Add", then("ArgMax", action, axis=1, keepdims=0), 1)
        if KNOWN in constants:
            place = then("Mul", place, then("Cast", then("Squeeze", IS_KNOWN, [1]), to=onnx.TensorProto.INT64))
        then("Add", place, metadata["action_space"]["start"] - 1)
        graph.output[0].CopyFrom(helper.make_tensor_value_info("action", onnx.TensorProto.INT64, ["batch"]))
    elif KNOWN in constants:
        then("Div", then("Mul", action, IS_KNOWN), IS_KNOWN)
    graph.node[-1].output[0] = "action"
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
    if any(node.op_type == "Loop" for node in proto.graph.node):
        from wurl.registry.graphs import without_loop

        metadata = without_loop(proto, metadata)
    elif model.metadata["format_version"] == 1:
        metadata = finished(proto, metadata)
    return open_model(described(proto, metadata, robot).SerializeToString(), origin=model.origin)
