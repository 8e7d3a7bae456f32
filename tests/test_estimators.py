import numpy as np
import ot
import pytest
import torch

from wurl.estimators import amortized_credit, exact_wasserstein, projected_wasserstein, sliced_wasserstein
from wurl.estimators.coupling import random_directions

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
