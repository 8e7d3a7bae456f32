import math
from functools import partial

import numpy as np
import ot
import pytest
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from wurl.estimators import (
    amortized_credit,
    exact_wasserstein,
    projected_wasserstein,
    sliced_wasserstein,
    smoothed_wasserstein,
)
from wurl.estimators.coupling import random_directions
from wurl.estimators.exact import exact_plan

ESTIMATORS = [sliced_wasserstein, projected_wasserstein]


def seeded():
    return torch.Generator().manual_seed(5)


def clouds(n=37, m=23, d=5):
    rng = np.random.default_rng(n)
    return rng.normal(size=(n, d)), rng.normal(1, 2, size=(m, d))


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    ("x", "y"),
    [([0.0, 1.0], [0.0, 1.0, 2.0]), ([0, 1], [0, 1, 2]), ([1, 0], [2, 0, 1]), ([0, 0, 1, 1], [0, 0, 1, 1, 2, 2])],
)
def test_two_points_against_three(estimator, x, y):
    x, y = np.array(x)[:, None], np.array(y)[:, None]
    assert estimator(x, y) == pytest.approx(0.5)
    assert estimator(x, y, order=2) == pytest.approx(0.7071, abs=1e-4)
    assert exact_wasserstein(x, y) == pytest.approx(0.5)


def test_credit_goes_to_the_right_points():
    assert amortized_credit([[0], [1]], [[0], [1], [2]]).tolist() == pytest.approx([1 / 6, 1 / 3])
    assert amortized_credit([[1], [0]], [[2], [0], [1]]).tolist() == pytest.approx([1 / 3, 1 / 6])


def test_a_shifted_cloud():
    x, _ = clouds(d=2)
    shifted = x + np.array([3, 4])
    assert projected_wasserstein(x, shifted) == pytest.approx(5)
    assert sliced_wasserstein(x, shifted, 20_000, 2, seeded()) == pytest.approx(3.54, abs=0.03)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("points", [clouds()[0], np.ones((9, 3))])
def test_a_cloud_against_itself_has_finite_gradients(estimator, order, points):
    x = torch.tensor(points, dtype=torch.float32, requires_grad=True)
    distance = estimator(x, x.detach(), order=order)
    distance.backward()
    assert distance.item() == 0
    assert x.grad.isfinite().all()


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_gradients_match_finite_differences(estimator):
    x, y = (torch.tensor(side, requires_grad=True) for side in clouds(7, 5, 3))
    assert torch.autograd.gradcheck(lambda a, b: estimator(a, b, 4, 2, seeded()), (x, y))


@pytest.mark.parametrize("estimator", [*ESTIMATORS, exact_wasserstein])
def test_float32_far_from_the_origin(estimator):
    assert estimator(torch.full((50, 1), 1000.0), torch.full((40, 1), 1000.01)) == pytest.approx(0.01, rel=0.02)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("sizes", [(37, 23), (16, 16), (1, 9), (8, 24)])
def test_against_pot(order, sizes):
    x, y = clouds(*sizes)
    lines = random_directions(11, torch.tensor(x), seeded()).numpy()
    sliced = ot.sliced_wasserstein_distance(x, y, projections=lines.T, p=order)
    costs = np.array([ot.emd_1d(x @ line, y @ line) * ot.dist(x, y, "euclidean") ** order for line in lines])
    assert sliced_wasserstein(x, y, 11, order, seeded()) == pytest.approx(sliced)
    assert projected_wasserstein(x, y, 11, order, seeded()) == pytest.approx((costs.sum() / 11) ** (1 / order))
    if order == 1:
        np.testing.assert_allclose(amortized_credit(x, y, 11, seeded()), costs.sum(2).mean(0), rtol=1e-6)


def test_the_estimators_bracket_the_exact_distance():
    x, y = clouds()
    assert sliced_wasserstein(x, y) < exact_wasserstein(x, y) < projected_wasserstein(x, y)


@pytest.mark.parametrize("estimator", [*ESTIMATORS, amortized_credit])
def test_batches_broadcast(estimator):
    x, y = torch.randn(2, 1, 13, 4, generator=seeded()), torch.randn(3, 7, 4, generator=seeded()) + 1
    pairs = torch.stack([torch.stack([estimator(a[0], b, generator=seeded()) for b in y]) for a in x])
    torch.testing.assert_close(estimator(x, y, generator=seeded()), pairs)


def test_large_samples_need_no_matrix():
    line = torch.linspace(0, 1, 300_001)[:, None]  # the matrix would take 240 GB
    assert amortized_credit(line, line[::3] + 2, projections=2).sum() == pytest.approx(2, rel=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones(4), np.ones((4, 1))), "x must have shape"),
        ((np.ones((4, 1)), np.ones((0, 1))), "y must have shape"),
        ((np.ones((4, 2)), np.ones((4, 3))), "got 2 and 3"),
        ((np.ones((4, 2)), np.ones((4, 2)), 0), "projections"),
        ((np.ones((4, 2)), np.ones((4, 2)), 5, 0.5), "order"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        projected_wasserstein(*arguments)


@pytest.mark.cuda
@pytest.mark.parametrize("estimator", [*ESTIMATORS, amortized_credit])
def test_cuda_agrees_with_float64_on_the_cpu(estimator):
    x, y = map(torch.tensor, clouds())
    found = estimator(x.float().cuda(), y.float().cuda(), generator=seeded())
    assert found.is_cuda
    torch.testing.assert_close(found.cpu().double(), estimator(x, y, generator=seeded()), rtol=1e-3, atol=1e-4)


def assignment(x, y):
    """The distance of each x from its share of y, by SciPy's assignment solver on equal numbers of copies."""
    count = math.lcm(len(x), len(y))
    cost = cdist(x.repeat(count // len(x), 0), y.repeat(count // len(y), 0))
    return cost[linear_sum_assignment(cost)].reshape(len(x), -1).mean(1)


def close_to(value, rel=1e-9):
    return pytest.approx(value, rel=rel, abs=0)


@pytest.mark.parametrize("scale", [1e-300, 1e-160, 1e-15, 1, 1e15, 1e160, 1e300])
def test_the_exact_distance_at_any_scale(scale):
    x, y = clouds(30, 20)
    assert exact_wasserstein(scale * x, scale * y).item() / scale == close_to(assignment(x, y).mean())


@pytest.mark.parametrize("outliers", [[1e9], [1e12], [1e16], [1e250], [1e16, -1e40, 1e100], [1e16] * 50])
@pytest.mark.parametrize("copies", [1, 3])
def test_outliers_on_both_sides_add_nothing_to_the_exact_distance(outliers, copies):
    x, y = clouds(30, 30 * copies)
    far = np.outer(outliers, np.ones(5))
    found = exact_wasserstein(np.vstack([x, far]), np.vstack([y, far.repeat(copies, 0)]))
    assert found.item() == close_to(assignment(x, y).mean() * 30 / (30 + len(far)))


def test_two_clusters_of_unlike_scales():
    x, y = clouds(30, 30)
    found = exact_wasserstein(np.vstack([1e-20 * x, x + 9]), np.vstack([1e-20 * y, x + 9]))
    assert found.item() == close_to(1e-20 * assignment(x, y).mean() / 2)


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
@pytest.mark.parametrize("shared", [False, True])
def test_the_exact_plan_matches_the_other_points_beside_an_outlier(scale, shared):
    x, y = clouds(30, 30)
    cost = np.pad(cdist(x, y), (0, 1), constant_values=1e16)
    cost[-1, -1] = 0 if shared else 1e16
    cost[-1, :-1] = 2e16
    plan = exact_plan(np.ones(31), np.ones(31), torch.tensor(scale * cost)).numpy()
    np.testing.assert_allclose(31 * (plan * cost).sum(1)[:-1], assignment(x, y))


SCALED = {
    "sliced": sliced_wasserstein,
    "sliced, order 2": partial(sliced_wasserstein, order=2),
    "projected": projected_wasserstein,
    "projected, order 3": partial(projected_wasserstein, order=3),
    "credit": amortized_credit,
    "smoothed": smoothed_wasserstein,
}


@pytest.mark.parametrize("name", SCALED)
@pytest.mark.parametrize(("dtype", "power"), [(np.float32, 120), (np.float32, 70), (np.float64, 1000)])
@pytest.mark.parametrize("sign", [-1, 1])
def test_estimates_scale_with_their_samples(name, dtype, power, sign):
    x, y = (side.astype(dtype) for side in clouds())
    scale = 2.0 ** (sign * power)
    found = SCALED[name](scale * x, scale * y, generator=seeded())
    np.testing.assert_allclose(found.double() / scale, SCALED[name](x, y, generator=seeded()), rtol=1e-4)


def test_a_given_smoothing_is_in_the_samples_units():
    x, y = clouds()
    found = smoothed_wasserstein(1e200 * x, 1e200 * y, 1e200, 3e200, generator=seeded())
    assert found.item() / 1e200 == close_to(smoothed_wasserstein(x, y, 1, 3, generator=seeded()).item(), 1e-6)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_high_order_does_not_overflow(estimator):
    x = torch.arange(10.0)[:, None]
    assert estimator(x, x + 50, order=40).item() == close_to(50, 1e-5)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(("dtype", "far"), [(torch.float32, 1e9), (torch.float32, 1e30), (torch.float64, 1e18)])
def test_an_outlier_on_both_sides_leaves_the_other_points_apart(estimator, dtype, far):
    x, y = clouds(40, 40)
    found = estimator(*(torch.tensor([[far] * 5, *side.tolist()], dtype=dtype) for side in (x, y)), generator=seeded())
    assert found.item() == close_to(estimator(x, y, generator=seeded()).item() * 40 / 41, 1e-4)
