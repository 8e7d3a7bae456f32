"""The Wasserstein distance between two samples of embeddings, split among the first sample's points."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from wurl.estimators import amortized_credit, dual
from wurl.estimators.coupling import project, random_directions
from wurl.estimators.exact import exact_plan

FEATURES = 64
TOLERANCE = 0.05
PROJECTIONS = 16


class MeasureConfig(NamedTuple):
    estimator: str
    cost_scale: float | None
    bandwidth: float | None
    smoothing: float


class Measure:
    """Its random features and directions stay fixed, so that differences between its estimates are not noise."""

    def __init__(
        self,
        config: MeasureConfig,
        cost: Callable[[Tensor], Tensor],
        scale: float,
        like: Tensor,
        generator: torch.Generator,
    ) -> None:
        """`cost` is of a distance in units of `scale`, which the data suggest and the options may override."""
        self.config = config
        self.shape = cost
        self.scale = config.cost_scale or scale or 1
        if config.estimator == "dual":
            self.phi = dual.RandomFeatures(like.shape[-1], FEATURES, generator)
        self.seed = int(torch.randint(2**62, (), generator=generator))

    def credit(self, x: Tensor, y: Tensor) -> Tensor:
        """How much each x [n, d] adds to the distance from y [m, d]. The mean of these [n] is the distance."""
        estimator = self.config.estimator
        smoothing = self.config.smoothing
        if estimator in ("projected", "sliced"):
            generator = torch.Generator().manual_seed(self.seed)
            if estimator == "projected":
                return self._cost(len(x) * amortized_credit(x, y, PROJECTIONS, generator))
            directions = random_directions(PROJECTIONS, x, generator)
            lines = (project(side, directions)[..., None] for side in (x, y))
            gaps = len(x) * amortized_credit(next(lines), next(lines), 1, generator).mean(0)
            return self._cost(gaps * x.shape[1] ** 0.5)  # projecting shortens by about that much
        cost = self._cost(dual.distances(x, y))
        if estimator == "exact":
            return len(x) * (exact_plan(np.ones(len(x)), np.ones(len(y)), cost) * cost).sum(1)
        if estimator == "particle":  # Zhang et al. (2018): each pair weighs exp(-cost / smoothing)
            return ((-cost / smoothing).softmax(1) * cost).sum(1)
        cost = cost.clamp_max(cost.min() + dual.WIDEST_COSTS * smoothing)
        phi_x, phi_y = (self.phi(side - y[0], self.config.bandwidth or self.scale) for side in (x, y))
        return dual.damped_dual(*dual.fit_potentials(phi_x, phi_y, cost, smoothing, TOLERANCE), cost, smoothing)

    def _cost(self, distance: Tensor) -> Tensor:
        return self.shape(distance / self.scale)


def spread(points: Tensor, centre: Tensor | None = None) -> float:
    """The root mean square distance of points [n, d] from their mean, or from `centre`."""
    return float((points - (points.mean(0) if centre is None else centre)).square().sum(1).mean().sqrt())
