"""The public estimators beside POT, with 100 projections. Each ratio is for float32 arrays, then for tensors."""

import resource
import time
from functools import partial
from typing import Any

import numpy as np
import ot
import torch
from common import Table, best_time

from wurl.estimators import amortized_credit, projected_wasserstein, sliced_wasserstein

SIZES = (200, 200, 4), (200, 150, 4), (5000, 5000, 4), (7000, 5000, 3), (20_000, 13_000, 17), (50_000, 50_000, 8)


def pot_projected(x: Any, y: Any) -> Any:
    return ot.sliced.sliced_plans(x, y, metric="euclidean", n_projections=100)[1].mean()


def pot_credit(x: Any, y: Any) -> Any:
    """Its plans, with each entry's cost added to its point. `expected_sliced_plan` is slower."""
    plans, _ = ot.sliced.sliced_plans(x, y, metric="euclidean", n_projections=100)
    x, y = np.asarray(x), np.asarray(y)
    entries = ([np.asarray(part) for part in plan] for plan in plans)
    return sum(np.bincount(i, mass * np.linalg.norm(x[i] - y[j], axis=1), len(x)) for mass, i, j in entries) / 100


PAIRS = {
    "SWD": (sliced_wasserstein, partial(ot.sliced_wasserstein_distance, n_projections=100, p=1)),
    "PWD": (projected_wasserstein, pot_projected),
    "APWD": (amortized_credit, pot_credit),
}


def samples(n: int, m: int, d: int) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    return [rng.standard_normal((n, d), np.float32), rng.standard_normal((m, d), np.float32) + 1]


if __name__ == "__main__":
    x, y = samples(10**6, 10**6, 8)
    for name, (ours, _) in PAIRS.items():
        start, _ = time.perf_counter(), ours(x, y)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{name} of a million points: {time.perf_counter() - start:.1f} s; the process's peak is {peak:.2f} GB")
    table = Table("n, m, d", *(f"{name} {column}" for name in PAIRS for column in ("ms", "ratio")))
    for size in SIZES:
        cells, inputs = [], (samples(*size), list(map(torch.from_numpy, samples(*size))))
        for ours, theirs in PAIRS.values():
            mine = [best_time(partial(ours, *given), 5) for given in inputs]
            peers = [best_time(partial(theirs, *given), 1 if size[0] > 10_000 else 3) for given in inputs]
            cells += [f"{1000 * mine[0]:.3g}", f"{peers[0] / mine[0]:.1f}, {peers[1] / mine[1]:.1f}"]
        table.row(", ".join(map(str, size)), *cells)
