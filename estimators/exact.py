"""Exact optimal transport by POT's network simplex, for costs of any sizes."""

import math

import numpy as np
import torch
from torch import Tensor

LARGEST_EXPONENT = 500  # of coordinates, which leaves the widest range of gaps whose squares fit in float64
LEAST_GAIN = 100  # in precision, for which a problem is solved again


def exact_distance(x: np.ndarray, y: np.ndarray) -> float:
    """W1 between float64 samples [n, d] and [m, d]; NaN unless they are finite."""
    largest = np.maximum(abs(x).max(), abs(y).max())
    if not math.isfinite(largest):
        return math.nan
    shift = LARGEST_EXPONENT - math.frexp(largest)[1]
    x, sources = np.unique(np.ldexp(x, shift), axis=0, return_counts=True)
    y, targets = np.unique(np.ldexp(y, shift), axis=0, return_counts=True)
    cost = torch.cdist(torch.from_numpy(x), torch.from_numpy(y), compute_mode="donot_use_mm_for_euclid_dist")
    return float(np.ldexp(np.vdot(exact_plan(sources, targets, cost).numpy(), cost.numpy()), -shift))


def exact_plan(sources: np.ndarray, targets: np.ndarray, cost: Tensor) -> Tensor:
    """The optimal plan [n, m] between masses in the proportions of the whole numbers `sources` and `targets`.

    The simplex cannot see differences below about 1e-15 (1 + the largest cost). Where that matters, it runs again
    on costs that have the same optimal plans and a narrower range.
    """
    import ot  # takes seconds, and most training never needs it

    costs = cost.double().numpy()
    masses = [counts / counts.sum() for counts in (sources, targets)]
    plan = ot.emd(*masses, costs, numItermax=10**9)
    scale = 1 + costs.max()
    # A constant in a row or a column adds the same to every plan.
    costs = costs - costs.min(1, keepdims=True)
    costs -= costs.min(0)
    # An optimal plan moves whole units of mass, so it uses no entry where one unit costs more than this whole plan.
    units = math.lcm(int(sources.sum()), int(targets.sum()))
    while 0 < (ceiling := min(costs.max(), 2 * units * np.vdot(plan, costs))) < scale / LEAST_GAIN:
        # Whole numbers, since rounding a mass could leave a trace of it on a huge cost.
        whole = [(mass * units).round() for mass in masses]
        plan = ot.emd(*whole, costs.clip(max=ceiling) / ceiling, numItermax=10**9) / units
        scale = ceiling
    return torch.from_numpy(plan)
