"""Exported files in other runtimes than the one that wurl uses."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import onnx
import onnxruntime
import openvino
import pytest
import torch
import tract
from conftest import TESTS

import wurl
from wurl.registry import bundles, graphs
from wurl.skills.models.frozen import Frozen, Terms

STORED = TESTS / "stored/format-1"
PLAIN = {"Add", "ArgMax", "Cast", "Concat", "Div", "Gather", "Gemm", "IsNaN", "Less", "LessOrEqual", "MatMul", "Max"}
PLAIN |= {"Min", "Mul", "ReduceSum", "Relu", "Reshape", "Shape", "Squeeze", "Sub", "Tanh", "Unsqueeze", "Where"}
BOX = {"low": [-1, -1, -1], "high": [1, 1, 1]}


def in_onnxruntime(file, inputs):
    return onnxruntime.InferenceSession(file).run(None, inputs)


def in_openvino(file, inputs):
    model = openvino.Core().compile_model(file, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return list(model(inputs).values())


def in_tract(file, inputs):
    model = tract.onnx().load(file).into_model().into_runnable()
    return [output.to_numpy() for output in model.run(list(inputs.values()))]


def skills(sharing, count=7):
    generator = torch.Generator().manual_seed(0)
    widths = [5, 128, 128, 3]
    weights = [torch.randn(count, a, b, generator=generator) / a**0.5 for a, b in pairwise(widths)]
    if sharing == "two versions":
        weights = [weight[torch.arange(count) % 2] for weight in weights]
    elif sharing == "all but a row":
        for weight in weights:
            weight[:, 1:] = weight[0, 1:]
    elif sharing == "all":
        weights = [weight[:1].repeat(count, 1, 1) for weight in weights]
    biases = tuple(torch.randn(count, 1, width, generator=generator) / 4 for width in widths[1:])
    terms = Terms.of([0, 2, 3, 1], [(0, 1)])
    return Frozen(terms, torch.ones(count, 1, 5), tuple(weights), biases, -torch.ones(3), torch.ones(3))


def saved(policies, folder, actions=BOX):
    metadata = {"kind": "library", "observation_space": {"shape": [4]}, "action_space": actions}
    onnx.save(graphs.library_model(policies, metadata), file := str(folder / "library.onnx"))
    return file


@pytest.mark.parametrize("run", [in_onnxruntime, in_openvino, in_tract])
@pytest.mark.parametrize("sharing", ["none", "two versions", "all but a row", "all"])
def test_a_library_acts_as_its_networks_do(run, sharing, tmp_path):
    policies = replace(skills(sharing), squashed=sharing == "all")
    observations = torch.randn(20, 4, generator=torch.Generator().manual_seed(1))
    numbers = np.arange(20) % len(policies)
    file = saved(policies, tmp_path)
    (actions,) = run(file, {"observation": observations.numpy(), "skill": numbers})
    np.testing.assert_allclose(actions, policies[torch.tensor(numbers)].each(observations), atol=1e-4)
    back = graphs.read_skills(onnx.load(file))
    assert all(map(torch.equal, back.weights + back.biases, policies.weights + policies.biases))


@pytest.mark.parametrize("batch", [1, 9])
def test_more_skills_change_no_bit_of_the_first_ones_actions(batch, tmp_path):
    observations = np.random.default_rng(0).normal(size=(batch, 4)).astype(np.float32)
    inputs = {"observation": observations, "skill": np.arange(batch) % 2}
    parent = skills("all", 2)
    actions = [
        in_onnxruntime(saved(parent.followed_by(skills("none", 9)[9 - more :]), tmp_path), inputs) for more in (0, 2, 8)
    ]
    np.testing.assert_array_equal(actions[1:], [actions[0]] * 2)


def test_shared_weights_are_stored_once(tmp_path):
    few, many = (len(onnx.load(saved(skills("all", count), tmp_path)).SerializeToString()) for count in (2, 20))
    assert many < 1.5 * few


@pytest.mark.parametrize("run", [in_onnxruntime, in_openvino, in_tract])
@pytest.mark.parametrize("name", ["library", "controller", "policy", "pendulum", "rover"])
def test_a_released_file_is_exported_with_plain_operators(run, name, tmp_path):
    old = str(STORED / f"{name}.onnx")
    wurl.export(old, new := str(tmp_path / "new.onnx"))
    assert {node.op_type for node in onnx.load(new).graph.node} <= PLAIN
    model = wurl.load(new)
    rng = np.random.default_rng(0)
    inputs = {"observation": rng.normal(size=(6, model.observation_size)).astype(np.float32)}
    if model.kind == "library":
        inputs["skill"] = rng.integers(len(model), size=6)
        assert all(map(torch.equal, bundles.skills_of(model).weights, bundles.skills_of(wurl.load(old)).weights))
    elif model.kind == "controller":
        inputs["state"] = rng.integers(3, size=(6, 2))
    for now, before in zip(run(new, inputs), in_onnxruntime(old, inputs), strict=True):
        np.testing.assert_allclose(now, before, atol=1e-3)


@pytest.mark.parametrize("number", [-1, 7, 10**6])
def test_a_bad_skill_number_never_gives_an_action(number, tmp_path):
    inputs = {"observation": np.zeros((2, 4), np.float32), "skill": np.array([0, number])}
    file = saved(skills("all"), tmp_path)
    with pytest.raises(Exception, match="out of data bounds"):
        in_onnxruntime(file, inputs)
    assert np.isnan(in_openvino(file, inputs)[0]).tolist() == [[False] * 3, [True] * 3]
    (choices,) = in_openvino(saved(skills("all"), tmp_path, {"n": 3, "start": 0}), inputs)
    assert choices[0] >= 0 > choices[1]
