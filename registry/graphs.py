"""Frozen policies as ONNX graphs. They are built by hand, which takes a millisecond and embeds no local path."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor

from wurl.registry.protos import IS_KNOWN, KNOWN, described, finished
from wurl.skills.models.frozen import Frozen, Terms

FLOAT = TensorProto.FLOAT
INT64 = TensorProto.INT64
OPSET = 17
IR_VERSION = 8  # onnx's own defaults are newer than onnxruntime accepts
CHOOSER = "chooser_"
FEW_ROWS = 4  # of a matrix, which are cheap to look up for each row of a batch
FEW_MULTIPLICATIONS = 70_000  # which take no longer than looking up a whole matrix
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

    def model(self, metadata: dict[str, Any], inputs: Ports, outputs: Ports) -> onnx.ModelProto:
        graph = helper.make_graph(self.nodes, metadata["kind"], _declared(inputs), _declared(outputs), self.constants)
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
    builder = Builder(CHOOSER)
    running, left = (builder.Gather("state", column, axis=1) for column in (0, 1))
    due = builder.LessOrEqual(left, 0)
    skill = builder.Where(due, builder.ArgMax(_one_network(builder, chooser), axis=1, keepdims=0), running)
    left = builder.Sub(builder.Where(due, metadata["horizon"], left), 1)
    builder.Concat(builder.Unsqueeze(skill, [1]), builder.Unsqueeze(left, [1]), axis=1, into="next_state")
    builder.prefix = ""
    _chosen_skills(builder, skills, skill)
    state: Port = (INT64, ["batch", 2])
    inputs = _observation(metadata) | {"state": state}
    return builder.model(metadata, inputs, {"action": _action(skills), "next_state": state})


def _chosen_skills(builder: Builder, skills: Frozen, skill: str) -> None:
    """With plain operators alone. What the skills have in common is stored once, and multiplies the whole batch."""
    numbers = builder.Reshape(skill, builder.Shape("observation", end=1), allowzero=1)  # one for each row, or it fails
    # Gather counts negative numbers from the end. Sent past the end instead, they are an error or pick a 0.
    numbers = builder.Where(builder.Less(numbers, 0), len(skills), numbers)
    builder.Gather(builder.constant(torch.ones(len(skills), 1), KNOWN), numbers, into=IS_KNOWN)

    def own(stack: Tensor, name: str) -> str:
        is_shared = (stack == stack[0]).all()
        return (
            builder.constant(stack[0], name)
            if is_shared
            else builder.Gather(builder.constant(stack[:, 0], name), numbers)
        )

    hidden = builder.Sub(_terms(builder, skills.terms), own(skills.shift, "shift"))
    for layer, (weight, bias) in enumerate(zip(skills.weights, skills.biases, strict=True)):
        product = _product(builder, builder.Relu(hidden) if layer else hidden, weight.cpu(), numbers, layer)
        hidden = builder.Add(product, own(bias, f"bias{layer}"))
    _clamp(builder, hidden, skills)


def _product(builder: Builder, inputs: str, weight: Tensor, numbers: str, layer: int) -> str:
    """Each row times its skill's matrix, of `weight` [k, in, out].

    More skills may change the way, so onnxruntime must add up the same terms in the same order in each.
    """
    differs = (weight != weight[0]).any(2).any(0)
    differs |= differs.sum() > FEW_ROWS
    versions, which = _distinct(weight)
    if differs.sum() > FEW_ROWS and versions.numel() <= FEW_MULTIPLICATIONS:  # then all of them are worked out
        side_by_side = builder.constant(versions.transpose(0, 1).flatten(1), f"common{layer}")
        picks = builder.constant(torch.eye(len(versions))[which, :, None], f"picks{layer}")
        products = builder.Reshape(builder.MatMul(inputs, side_by_side), [-1, len(versions), weight.shape[2]])
        return builder.ReduceSum(builder.Mul(products, builder.Gather(picks, numbers)), [1], keepdims=0)
    parts = []
    if not differs.all():
        parts.append(builder.MatMul(inputs, builder.constant(weight[0] * ~differs[:, None], f"common{layer}")))
        if differs.any():
            inputs = builder.Gather(inputs, builder.constant(differs.nonzero()[:, 0], f"rows{layer}"), axis=1)
    if differs.any():
        matrices = builder.Gather(builder.constant(weight[:, differs], f"weight{layer}"), numbers)
        row = builder.Unsqueeze(inputs, [1])
        twice = builder.Concat(row, row, axis=1)  # a lone row has a kernel of its own, which rounds differently
        parts.append(builder.Gather(builder.MatMul(twice, matrices), 0, axis=1))
    return reduce(builder.Add, parts)


def _distinct(stack: Tensor) -> tuple[Tensor, list[int]]:
    """Its different matrices, and which of them each one is."""
    places: dict[bytes, int] = {}
    which = [places.setdefault(matrix.numpy().tobytes(), len(places)) for matrix in stack]
    return stack[[which.index(place) for place in range(len(places))]], which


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


def read_skills(model: onnx.ModelProto) -> Frozen:
    """The inverse of `library_model` and of `steerable_model`, in any format. Of a controller, its policies."""
    found = {tensor.name: torch.tensor(numpy_helper.to_array(tensor)) for tensor in model.graph.initializer}
    count = len(found.get(KNOWN, found["shift"]))
    layers = range(sum(name.startswith("bias") for name in found))
    shift, *biases = (
        found[name].reshape(len(found[name]), 1, -1).expand(count, -1, -1).clone()
        for name in ("shift", *(f"bias{layer}" for layer in layers))
    )
    weights = tuple(_read_weight(found, layer, count) for layer in layers)
    none = found["columns"][:0]
    terms = Terms(found["columns"], *(torch.stack([found.get(name, none) for name in own]) for own in FACTORS.values()))
    squashed = any(node.op_type == "Tanh" for node in model.graph.node)
    return Frozen(terms, shift, weights, tuple(biases), found["low"], found["high"], squashed)


def _read_weight(found: dict[str, Tensor], layer: int, count: int) -> Tensor:
    common, picks, rows = (found.get(f"{part}{layer}") for part in ("common", "picks", "rows"))
    if common is None:
        return found[f"weight{layer}"]
    if picks is not None:
        return common.unflatten(1, (picks.shape[1], -1)).transpose(0, 1)[picks[..., 0].argmax(1)].contiguous()
    weight = common.repeat(count, 1, 1)
    if rows is not None:
        weight[:, rows] = found[f"weight{layer}"]
    return weight


def without_loop(model: onnx.ModelProto, metadata: dict[str, Any]) -> dict[str, Any]:
    """Rebuilds the skills of a library or a controller of format 1 or 2. Returns the metadata that it then has."""
    graph = model.graph
    builder = Builder()
    builder.nodes = [node for node in graph.node if node.output[0].startswith((CHOOSER, "next_state"))]
    builder.constants = [tensor for tensor in graph.initializer if tensor.name.startswith(CHOOSER)]
    skill = next(node.input[0] for node in graph.node if node.op_type == "Reshape")
    _chosen_skills(builder, read_skills(model), skill)
    graph.CopyFrom(helper.make_graph(builder.nodes, graph.name, graph.input, graph.output, builder.constants))
    return finished(model, metadata)
