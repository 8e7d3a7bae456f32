"""Identities that hold for any input, tried on seeded random ones."""

from itertools import pairwise

import numpy as np
import onnx
import pytest
import torch

from wurl import estimators
from wurl.registry import graphs
from wurl.registry.runtime import open_model
from wurl.skills.models.frozen import Frozen, Terms

SEEDS = range(25)


def fixed():
    return torch.Generator().manual_seed(0)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_estimators_identities(seed):
    rng = np.random.default_rng(seed)
    width, scale = rng.integers(1, 7), 10 ** rng.uniform(-3, 3)
    x, y = (rng.normal(rng.normal(size=width), 1, (rng.integers(1, 60), width)).round(seed % 3 * 4) for _ in "xy")
    x, y, shift = x + rng.normal(0, 1e-6, x.shape), y + rng.normal(0, 1e-6, y.shape), rng.normal(size=width)
    exact = estimators.exact_wasserstein(x, y).item()
    sliced, projected = (
        lambda *pair, own=own: own(*pair, 20, generator=fixed()).item()
        for own in (estimators.sliced_wasserstein, estimators.projected_wasserstein)
    )
    assert sliced(x, y) - 1e-9 <= exact <= projected(x, y) + 1e-9
    assert estimators.amortized_credit(x, y, 20, fixed()).sum().item() == pytest.approx(projected(x, y))
    for distance in (sliced, projected):
        value = pytest.approx(distance(x, y), rel=1e-6)
        assert distance(y, x) == value
        assert distance(rng.permutation(x), y.repeat(3, 0)) == value
        assert distance(scale * (x + shift), scale * (y + shift)) / scale == value
        assert distance(x, x) == 0
    assert projected(x, x + shift) == pytest.approx(np.linalg.norm(shift))


@pytest.mark.parametrize("seed", SEEDS)
def test_any_library_survives_export(seed):
    rng = np.random.default_rng(seed)
    count, width, actions, products = rng.integers(1, 9, 4) - [0, 0, 0, 1]

    def normal(*shape):
        return torch.tensor(rng.normal(size=shape), dtype=torch.float32)

    columns = torch.tensor(rng.permutation(width)[: rng.integers(1, width + 1)])
    terms = Terms(columns, *(torch.tensor(rng.integers(width, size=(factors, products))) for factors in (2, 3)))
    widths = [len(columns) + 2 * products, *rng.integers(1, 20, seed % 4), actions]
    weights = tuple(normal(count, a, b) / a**0.5 for a, b in pairwise(widths))
    low = normal(actions)
    high = low + normal(actions).abs()
    biases = tuple(normal(count, 1, size) for size in widths[1:])
    skills = Frozen(terms, normal(count, 1, widths[0]), weights, biases, low, high, squashed=bool(seed % 2))
    spaces = {
        "observation_space": {"shape": [int(width)]},
        "action_space": {"low": low.tolist(), "high": high.tolist()},
    }
    model = graphs.library_model(skills, {"kind": "library", "format_version": 1, "skills": [{}] * count} | spaces)

    observations, numbers = 3 * normal(40, width), rng.integers(count, size=40)
    expected = skills(observations.expand(count, -1, -1))
    acted = open_model(model.SerializeToString()).act(observations, numbers)
    np.testing.assert_allclose(acted, expected[numbers, range(40)], atol=1e-4)
    assert ((acted >= low.numpy()) & (acted <= high.numpy())).all()
    back = graphs.read_skills(onnx.load_from_string(model.SerializeToString()))
    assert torch.equal(back(observations.expand(count, -1, -1)), expected)
