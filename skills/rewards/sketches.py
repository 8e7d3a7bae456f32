"""Cheap distances between skills, from small even samples of their features."""

from typing import Any

import torch
from torch import Tensor

from wurl.estimators.coupling import Coupling

GOLDEN = (5**0.5 - 1) / 2
SKETCH = 96  # points of each skill that are enough to rank its neighbours
DIRECTIONS = 12  # where a choice hangs on one estimate
CPU_CHUNK = 2**21  # numbers held at once
GPU_CHUNK = 2**27
HARDLY = 0.02  # of the widest distance


def soft_minimum(options: Any) -> tuple[int, float]:
    """How many neighbours count, and the power by which their weights fall with distance."""
    soft = options.neighbours, options.sharpness
    return {"soft": soft, "min": (1, 50), "mean": (2**31, 0)}[options.aggregate]


def resample(points: Tensor, count: int) -> Tensor:
    """`count` of the points [..., n, d]: one from each equal run, at offsets that never fall in step with episodes."""
    if count == points.shape[-2]:
        return points
    runs = torch.arange(count, dtype=torch.float64, device=points.device)
    return points.index_select(-2, ((runs + (runs + 1) * GOLDEN % 1) * (points.shape[-2] / count)).long())


def pair_distances(x: Tensor, y: Tensor, directions: Tensor, points: int = SKETCH) -> Tensor:
    """The projected distance [k, j, directions] between sketches of each x [k, n, d] and each y [j, m, d]."""
    size = min(points, max(x.shape[1], y.shape[1]))
    x, y = resample(x, size), resample(y, size)
    rows = max(1, (CPU_CHUNK if x.is_cpu else GPU_CHUNK) // max(1, y.numel() * len(directions)))
    return torch.cat([Coupling(part[:, None], y, directions).total_cost() for part in x.split(rows)])


def distances_to_all(new: Tensor, earlier: Tensor, directions: Tensor) -> Tensor:
    """[k, k + j]: from each new skill to the new and then the earlier ones; infinite to itself."""
    everyone = torch.cat([resample(new, SKETCH), resample(earlier, SKETCH)])
    return pair_distances(new, everyone, directions).amin(2).fill_diagonal_(torch.inf)


def halves_of(paths: Tensor) -> list[Tensor]:
    """Episodes [k, episodes, time, d] as two samples [k, n, d] of each skill; a lone episode serves for both."""
    return [half.flatten(1, 2) for half in (paths[:, ::2], paths[:, paths.shape[1] > 1 :: 2])]


def scatter(halves: list[Tensor], directions: Tensor) -> Tensor:
    """Each skill's distance [k, 1] from itself, which is what noise and random starts add."""
    first, second = (resample(half, SKETCH) for half in halves)
    return Coupling(first, second, directions).total_cost().amin(1, keepdim=True)


def twins(halves: list[Tensor], earlier: Tensor, directions: Tensor) -> Tensor:
    """Which skills [k, k + j] are no farther apart than two halves [k, n, d] of one's own episodes, or hardly so."""
    distances = distances_to_all(torch.cat(halves, 1), earlier, directions)
    return distances <= scatter(halves, directions) + HARDLY * distances.nan_to_num(posinf=0).max()


def nearest_estimate(paths: Tensor, earlier: Tensor, directions: Tensor) -> Tensor:
    """The mean distance from skills [k, episodes, time, d] to their nearest, less their scatter in quadrature."""
    nearest = distances_to_all(paths.flatten(1, 2), earlier, directions).amin(1)
    return (nearest.square() - scatter(halves_of(paths), directions)[:, 0].square()).relu().sqrt().mean()
