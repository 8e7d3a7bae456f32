"""The public estimators. For order 1, sliced <= exact <= projected."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from wurl.estimators import dual
from wurl.estimators.coupling import Coupling, at_ranks, centred, project, random_directions, rank_plan, root, sort
from wurl.estimators.exact import exact_distance
from wurl.estimators.scaling import rescaled, robust_mean

Sample = Tensor | ArrayLike

# Directions go in chunks of about this many numbers, which bounds memory and keeps a CPU's work in its cache.
CPU_CHUNK = 2**19
GPU_CHUNK = 2**27
MAX_PAIRS = 10**8  # for the estimators that build an n-by-m matrix


def sliced_wasserstein(
    x: Sample, y: Sample, projections: int = 100, order: float = 1, generator: torch.Generator | None = None
) -> Tensor:
    """(mean over directions v of sum_ij P_ij |v.x_i - v.y_j|^order)^(1 / order), P being the optimal plan along v."""
    x, y, unit = rescaled(*_samples(x, y, order), order)
    plan = rank_plan(x.shape[-2], y.shape[-2], x.dtype, x.device)
    centre = robust_mean(x.flatten(0, -2))  # far from the origin, float32 projections would lose small gaps
    x, y = x - centre, y - centre

    def total_cost(directions: Tensor) -> Tensor:
        gaps = at_ranks(sort(project(x, directions)), plan.rows) - at_ranks(sort(project(y, directions)), plan.columns)
        return (gaps.abs() ** order * plan.mass).sum((-1, -2))

    return unit * root(_mean_over_directions(total_cost, x, y, projections, 1, generator), order)


def projected_wasserstein(
    x: Sample, y: Sample, projections: int = 100, order: float = 1, generator: torch.Generator | None = None
) -> Tensor:
    """(mean over directions v of sum_ij P_ij |x_i - y_j|^order)^(1 / order), P being the optimal plan along v."""
    x, y, unit = rescaled(*_samples(x, y, order), order)
    keys = [points.detach() - robust_mean(points) for points in (x, y)]

    def total_cost(directions: Tensor) -> Tensor:
        return Coupling(x, y, directions, keys).total_cost(order).sum(-1)

    return unit * root(_mean_over_directions(total_cost, x, y, projections, x.shape[-1], generator), order)


def amortized_credit(x: Sample, y: Sample, projections: int = 100, generator: torch.Generator | None = None) -> Tensor:
    """Each point's share [..., n] of the projected distance: the mean over directions of sum_j P_ij |x_i - y_j|."""
    x, y, unit = rescaled(*_samples(x, y))
    keys = [points.detach() - robust_mean(points) for points in (x, y)]

    def credit(directions: Tensor) -> Tensor:
        return Coupling(x, y, directions, keys).credit()

    return unit * _mean_over_directions(credit, x, y, projections, x.shape[-1], generator)


def smoothed_wasserstein(
    x: Sample,
    y: Sample,
    smoothing: float | None = None,
    bandwidth: float | None = None,
    features: int = 256,
    generator: torch.Generator | None = None,
) -> Tensor:
    """min over plans P of sum_ij P_ij |x_i - y_j| + smoothing KL(P | independence), from below by the damped dual.

    By default the smoothing is a tenth of the mean distance from x to y, and the bandwidth half the samples' spread.
    """
    x, y, unit = rescaled(*_samples(x, y))
    _check_pairs(x, y)
    if x.ndim > 2 or y.ndim > 2:
        raise ValueError(f"x and y must have shape [points, dimensions]; got {list(x.shape)} and {list(y.shape)}")
    for name, value in {"smoothing": smoothing, "bandwidth": bandwidth, "features": features}.items():
        if value is not None and not 0 < value < math.inf:
            raise ValueError(f"{name} must be above 0; got {value}")
    scale = float(unit)
    cost = dual.distances(x, y)
    phi = dual.RandomFeatures(x.shape[-1], features, generator)
    least = (cost.max() - cost.min()).item() / dual.WIDEST_COSTS
    if smoothing and smoothing / scale < least:
        raise ValueError(f"smoothing must be at least {least * scale:.3g} for these samples; got {smoothing:.3g}")
    smoothing = smoothing / scale if smoothing else max(0.1 * cost.mean().item(), least, 1e-300)
    with torch.no_grad():
        sides = [centred(x), centred(y)]
        bandwidth = bandwidth / scale if bandwidth else 0.5 * torch.cat(sides).norm(dim=1).mean().item() or 1
        f, h = dual.fit_potentials(phi(sides[0], bandwidth), phi(sides[1], bandwidth), cost, smoothing, 1e-3)
    return unit * dual.damped_dual(f, h, cost, smoothing).mean().to(x.dtype)


def exact_wasserstein(x: Sample, y: Sample) -> Tensor:
    """W1 with Euclidean cost, by POT's network simplex on the CPU. It builds an n-by-m matrix and has no gradient."""
    x, y = _samples(x, y)
    _check_pairs(x, y)
    batch = torch.broadcast_shapes(x.shape[:-2], y.shape[:-2])
    xs, ys = (points.detach().cpu().double().expand(*batch, -1, -1).numpy() for points in (x, y))
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        distances = list(pool.map(lambda index: exact_distance(xs[index], ys[index]), np.ndindex(*batch)))
    return x.new_tensor(distances).reshape(batch)


def _samples(x: Sample, y: Sample, order: float = 1) -> tuple[Tensor, Tensor]:
    """Both samples as tensors of one float type on one device."""
    x, y = (side if isinstance(side, Tensor) else torch.from_numpy(np.array(side, order="C")) for side in (x, y))
    for name, points in (("x", x), ("y", y)):
        if points.ndim < 2 or points.numel() == 0:
            raise ValueError(f"{name} must have shape [..., points, dimensions], none 0; got {list(points.shape)}")
    if x.shape[-1] != y.shape[-1]:
        raise ValueError(f"x and y must have the same last dimension; got {x.shape[-1]} and {y.shape[-1]}")
    if not 1 <= order < math.inf:
        raise ValueError(f"order must be a finite number of at least 1; got {order}")
    narrow = all(side.is_floating_point() and side.dtype != torch.float64 for side in (x, y))
    dtype = torch.float32 if narrow else torch.float64
    device = y.device if x.is_cpu else x.device
    return x.to(device, dtype), y.to(device, dtype)


def _check_pairs(x: Tensor, y: Tensor) -> None:
    if x.shape[-2] * y.shape[-2] > MAX_PAIRS:
        raise ValueError(f"x and y have {x.shape[-2]} and {y.shape[-2]} points; n * m may be at most {MAX_PAIRS}")


def _mean_over_directions(
    total: Callable[[Tensor], Tensor],
    x: Tensor,
    y: Tensor,
    projections: int,
    width: int,
    generator: torch.Generator | None,
) -> Tensor:
    """`total` sums over some directions, and holds `width` numbers for each point and each of them."""
    if projections < 1:
        raise ValueError(f"projections must be at least 1; got {projections}")
    pairs = math.prod(np.broadcast_shapes(x.shape[:-2], y.shape[:-2]))
    per_direction = pairs * (x.shape[-2] + y.shape[-2]) * width
    chunk = max(1, (CPU_CHUNK if x.is_cpu else GPU_CHUNK) // per_direction)
    chunks = random_directions(projections, x, generator).split(chunk)
    threads = torch.get_num_threads()
    workers = min(threads, len(chunks), max(1, GPU_CHUNK // per_direction))
    if workers == 1 or not x.is_cpu or x.requires_grad or y.requires_grad:
        return sum(map(total, chunks), x.new_zeros(())) / projections
    try:  # numpy sorts on one core, so each chunk gets a thread
        with ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            return sum(pool.map(total, chunks), x.new_zeros(())) / projections
    finally:
        torch.set_num_threads(threads)  # the workers' setting is also that of threads to come
