"""The public estimators beside POT, on float32 arrays with 100 projections."""

from functools import partial

import numpy as np
import ot
from common import Table, best_time

from wurl.estimators import projected_wasserstein, sliced_wasserstein


def pot_projected(x: np.ndarray, y: np.ndarray) -> float:
    """POT's sparse one-dimensional plans, costed in the original space."""
    plans = (ot.emd_1d(x @ line, y @ line, dense=False) for line in ot.sliced.get_random_projections(x.shape[1], 100).T)
    return float(np.mean([plan.data @ np.linalg.norm(x[plan.row] - y[plan.col], axis=1) for plan in plans]))


PAIRS = {
    "SWD": (sliced_wasserstein, partial(ot.sliced_wasserstein_distance, n_projections=100, p=1)),
    "PWD": (projected_wasserstein, pot_projected),
}

table, rng = Table("Estimator", "n", "m", "d", "wurl (ms)", "POT (ms)", "Ratio"), np.random.default_rng(0)
for name, estimators in PAIRS.items():
    for n, m, d in ((200, 200, 4), (5000, 5000, 4), (20_000, 13_000, 17)):
        x, y = rng.standard_normal((n, d), np.float32), rng.standard_normal((m, d), np.float32) + 1
        ours, theirs = (1000 * best_time(partial(estimator, x, y)) for estimator in estimators)
        table.row(name, n, m, d, ours, theirs, theirs / ours)
