"""Frozen policies as ONNX graphs. They are built by hand, which takes a millisecond and embeds no local path."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

from wurl.registry.protos import described, finished
from wurl.skills.models.frozen import Frozen, Terms

FLOAT = TensorProto.FLOAT
INT64 = TensorProto.INT64
BOOL = TensorProto.BOOL
OPSET = 17
IR_VERSION = 8  # onnx's own defaults are newer than onnxruntime accepts
FACTORS = {2: ("left", "right"), 3: ("first", "second", "third")}  # names of the columns that are multiplied

Port = tuple[int, list[int | str]]  # element type and shape
Ports = dict[str, Port]


class Builder:
    """Collects nodes and constants. `builder.Add(a, b)` adds a node and returns the name of its output."""

    def __init__(self, prefix: str = "") -> None:
        self.prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, value: Any, name: str | None = None) -> str:
        name = self.prefix + (name or f"constant{len(self.constants)}")
        array = value.cpu().numpy() if hasattr(value, "cpu") else np.asarray(value)
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def __getattr__(self, operator: str) -> Callable[..., str]:
        def add(*inputs: Any, into: str | None = None, **attributes: Any) -> str:
            names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
            output = into or f"{self.prefix}{operator.lower()}{len(self.nodes)}"
            self.nodes.append(helper.make_node(operator, names, [output], **attributes))
            return output

        return add

    def graph(self, name: str, inputs: Ports, outputs: Ports) -> onnx.GraphProto:
        return helper.make_graph(self.nodes, name, _declared(inputs), _declared(outputs), self.constants)

    def model(self, metadata: dict[str, Any], inputs: Ports, outputs: Ports) -> onnx.ModelProto:
        graph = self.graph(metadata["kind"], inputs, outputs)
        proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
        return described(proto, finished(proto, metadata))


def _declared(ports: Ports) -> list[onnx.ValueInfoProto]:
    return [helper.make_tensor_value_info(name, *port) for name, port in ports.items()]


def library_model(skills: Frozen, metadata: dict[str, Any]) -> onnx.ModelProto:
    builder = Builder()
    _chosen_skills(builder, skills, "skill")
    return builder.model(metadata, _observation(metadata) | {"skill": (INT64, ["batch"])}, {"action": _action(skills)})


def policy_model(policy: Frozen, metadata: dict[str, Any]) -> onnx.ModelProto:
    builder = Builder()
    _clamp(builder, _one_network(builder, policy), policy)
    return builder.model(metadata, _observation(metadata), {"action": _action(policy)})


def steerable_model(policy: Frozen, metadata: dict[str, Any]) -> onnx.ModelProto:
    """A command beyond the range that was learned counts as the nearest one within it."""
    builder = Builder()
    low, high = (np.float32(metadata["command_space"][end]) for end in ("low", "high"))
    inputs = builder.Concat("observation", builder.Min(builder.Max("command", low), high), axis=1)
    stacks = {name: builder.Gather(builder.constant(stack, name), 0) for name, stack in _parameters(policy).items()}
    _clamp(builder, _layers(builder, _terms(builder, policy.terms, inputs), stacks), policy)
    command: Port = FLOAT, ["batch", len(metadata["command_space"]["low"])]
    return builder.model(metadata, _observation(metadata) | {"command": command}, {"action": _action(policy)})


def controller_model(chooser: Frozen, skills: Frozen, metadata: dict[str, Any]) -> onnx.ModelProto:
    """`state` is (the running skill, the steps it has left); at 0 steps left, the best-scored skill starts."""
    builder = Builder("chooser_")
    running, left = (builder.Gather("state", column, axis=1) for column in (0, 1))
    due = builder.LessOrEqual(left, 0)
    skill = builder.Where(due, builder.ArgMax(_one_network(builder, chooser), axis=1, keepdims=0), running)
    left = builder.Sub(builder.Where(due, metadata["horizon"], left), 1)
    builder.Concat(builder.Unsqueeze(skill, [1]), builder.Unsqueeze(left, [1]), axis=1, into="next_state")
    builder.prefix = ""
    _chosen_skills(builder, replace(skills, terms=skills.terms.within(metadata["skill_columns"])), skill)
    state: Port = (INT64, ["batch", 2])
    inputs = _observation(metadata) | {"state": state}
    return builder.model(metadata, inputs, {"action": _action(skills), "next_state": state})


def _chosen_skills(outer: Builder, skills: Frozen, skill: str) -> None:
    """Loops over the skills present in the batch, so the cost does not depend on how many the library has."""
    stacks = {name: outer.constant(stack, name) for name, stack in _parameters(skills).items()}
    terms = _terms(outer, skills.terms)
    batch = outer.Shape("observation", end=1)
    numbers = outer.Reshape(skill, batch, allowzero=1)  # fails unless there is one for each row
    # Gather counts negative numbers from the end; sent past the end instead, they are an error.
    present = outer.Unique(outer.Where(outer.Less(numbers, 0), len(skills), numbers))

    body = Builder("each_")
    number = body.Gather(present, "turn")
    own = {name: body.Gather(stack, number) for name, stack in stacks.items()}
    rows = body.Transpose(body.NonZero(body.Equal(numbers, number)))
    body.ScatterND("before", rows, _layers(body, body.GatherND(terms, rows), own), into="after")
    body.Identity("go_on", into="still_go_on")
    loop = body.graph(
        "each_skill",
        {"turn": (INT64, []), "go_on": (BOOL, []), "before": _action(skills)},
        {"still_go_on": (BOOL, []), "after": _action(skills)},
    )
    zeros = outer.ConstantOfShape(outer.Concat(batch, [len(skills.low)], axis=0))
    _clamp(outer, outer.Loop(outer.Size(present), True, zeros, body=loop), skills)


def _action(policies: Frozen) -> Port:
    return FLOAT, ["batch", len(policies.low)]


def _observation(metadata: dict[str, Any]) -> Ports:
    return {"observation": (FLOAT, ["batch", *metadata["observation_space"]["shape"]])}


def _parameters(policies: Frozen) -> dict[str, Any]:
    layers = {f"weight{i}": weight for i, weight in enumerate(policies.weights)}
    return {"shift": policies.shift} | layers | {f"bias{i}": bias for i, bias in enumerate(policies.biases)}


def _terms(builder: Builder, terms: Terms, source: str = "observation") -> str:
    def pick(columns: Any, name: str) -> str:
        return builder.Gather(source, builder.constant(columns, name), axis=1)

    parts = [pick(terms.columns, "columns")]
    for factors in terms.products:
        parts.append(reduce(builder.Mul, map(pick, factors, FACTORS[len(factors)])))
    return builder.Concat(*parts, axis=1) if terms.products else parts[0]


def _layers(builder: Builder, terms: str, parameters: dict[str, Any], smooth: bool = False) -> str:
    activate = builder.Tanh if smooth else builder.Relu
    hidden = builder.Sub(terms, parameters["shift"])
    for i in range(len(parameters) // 2):
        hidden = builder.Gemm(activate(hidden) if i else hidden, parameters[f"weight{i}"], parameters[f"bias{i}"])
    return hidden


def _one_network(builder: Builder, policy: Frozen) -> str:
    parameters = {name: stack[0] for name, stack in _parameters(policy).items()}
    return _layers(builder, _terms(builder, policy.terms), parameters, policy.smooth)


def _clamp(builder: Builder, output: str, policies: Frozen) -> None:
    low = builder.constant(policies.low, "low")
    high = builder.constant(policies.high, "high")
    if policies.squashed:
        middle = (policies.high + policies.low) / 2
        half = (policies.high - policies.low) / 2
        output = builder.Add(builder.Mul(builder.Tanh(output), half), middle)
    builder.Min(builder.Max(output, low), high, into="action")


def read_skills(library: onnx.ModelProto) -> Frozen:
    """The inverse of `library_model` and of `steerable_model`."""
    found = {tensor.name: torch.tensor(numpy_helper.to_array(tensor)) for tensor in library.graph.initializer}
    depth = sum(name.startswith("weight") for name in found)
    none = found["columns"][:0]
    weights, biases = (tuple(found[f"{kind}{i}"] for i in range(depth)) for kind in ("weight", "bias"))
    terms = Terms(found["columns"], *(torch.stack([found.get(name, none) for name in own]) for own in FACTORS.values()))
    squashed = any(node.op_type == "Tanh" for node in library.graph.node)
    return Frozen(terms, found["shift"], weights, biases, found["low"], found["high"], squashed)
