"""Optimal transport along lines. Shapes: n and m points, d dimensions, p directions, e entries of the plan."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class Plan(NamedTuple):
    """The optimal plan between two sorted samples: entry k moves `mass[k]` from rank `rows[k]` to `columns[k]`."""

    rows: Tensor
    columns: Tensor
    mass: Tensor


@lru_cache(maxsize=8)
def rank_plan(n: int, m: int, dtype: torch.dtype, device: torch.device) -> Plan:
    """The plan's at most n + m - 1 entries, found in whole units of 1 / (n m) so that no mass is rounded away."""
    starts = np.union1d(np.arange(n) * m, np.arange(m) * n)
    mass = np.diff(starts, append=n * m) / (n * m)
    rows, columns = (torch.as_tensor(ranks, device=device) for ranks in (starts // m, starts // n))
    return Plan(rows, columns, torch.as_tensor(mass, dtype=dtype, device=device))


def random_directions(count: int, like: Tensor, generator: torch.Generator | None) -> Tensor:
    """Unit vectors [count, d] in the space of the points `like`."""
    device = like.device if generator is None else generator.device
    normal = torch.randn(count, like.shape[-1], generator=generator, device=device).to(like)
    return torch.nn.functional.normalize(normal, dim=-1)


def project(points: Tensor, directions: Tensor) -> Tensor:
    """Points [..., n, d] along directions [..., p, d], as [..., p, n]."""
    return directions @ points.mT


def argsort(values: Tensor) -> Tensor:
    """Order along the last axis. On a CPU, numpy's vectorised sorts are several times faster than torch's."""
    if not values.is_cpu:
        return values.argsort()
    if values.dtype != torch.float32:
        return torch.from_numpy(values.detach().numpy().argsort())
    # Faster still is to sort whole numbers: the value's bits, flipped if negative, above its index.
    bits = values.detach().numpy().view(np.int32)
    keys = np.left_shift(bits ^ (bits >> 31 & 0x7FFFFFFF), 32, dtype=np.int64)
    keys |= np.arange(values.shape[-1])
    keys.sort()
    keys &= 0xFFFFFFFF
    return torch.from_numpy(keys)


def centred(points: Tensor) -> Tensor:
    """Far from the origin, float32 projections would tie; a shift does not change their order."""
    return points.detach() - points.detach().mean(-2, keepdim=True)


def sort(values: Tensor) -> Tensor:
    if _is_plain(values):
        return torch.from_numpy(np.sort(values.numpy()))
    return values.gather(-1, argsort(values))


def at_ranks(ranked: Tensor, ranks: Tensor) -> Tensor:
    """Sorted values [..., n] repeated for each entry of a plan, as [..., e]."""
    return ranked if len(ranks) == ranked.shape[-1] else ranked.gather(-1, ranks.expand(*ranked.shape[:-1], -1))


def root(power: Tensor, order: float) -> Tensor:
    """power^(1 / order), with a finite gradient at 0, which is where training starts."""
    if order == 1:
        return power
    if not power.requires_grad:
        return power ** (1 / order)
    positive = power > 0
    return power.where(positive, 1) ** (1 / order) * positive


class Coupling:
    """x and y matched by rank along each direction, with the Euclidean cost of each match in the original space.

    Leading axes broadcast after sorting, so x [k, 1, n, d] against y [k, m, d] sorts each sample once for all pairs.
    """

    def __init__(self, x: Tensor, y: Tensor, directions: Tensor, sorted_by: Sequence[Tensor] = ()) -> None:
        """`sorted_by` is x and y less a centre of each, which by default is its mean."""
        keys = sorted_by or (centred(x), centred(y))
        self.size = x.shape[-2]
        plan = rank_plan(self.size, y.shape[-2], x.dtype, x.device)
        self.mass = plan.mass
        self.sources, matched_x = _matched(x, project(keys[0], directions), plan.rows)
        _, matched_y = _matched(y, project(keys[1], directions), plan.columns)
        self.costs = _lengths(matched_x - matched_y)  # [..., p, e]

    def total_cost(self, order: float = 1) -> Tensor:
        """sum_ij P_ij |x_i - y_j|^order for each direction, as [..., p]."""
        return ((self.costs if order == 1 else self.costs**order) * self.mass).sum(-1)

    def credit(self) -> Tensor:
        """sum_j P_ij |x_i - y_j| for each point of x, summed over the directions, as [..., n]."""
        shares = (self.costs * self.mass).flatten(-2)
        sources = self.sources.expand_as(self.costs).flatten(-2)
        return shares.new_zeros(*shares.shape[:-1], self.size).scatter_add(-1, sources, shares)


def _matched(points: Tensor, projections: Tensor, ranks: Tensor) -> tuple[Tensor, Tensor]:
    """The index [..., p, e] and the coordinates [..., p, e, d] of the point in each entry of the plan."""
    index = at_ranks(argsort(projections), ranks)
    rows = points.flatten(0, -2)
    flat = index
    if points.ndim > 2:
        flat = index + torch.arange(0, len(rows), points.shape[-2], device=rows.device).view(*points.shape[:-2], 1, 1)
    if _is_plain(rows):
        return index, torch.from_numpy(rows.numpy().take(flat.numpy(), 0))
    return index, rows.index_select(0, flat.flatten()).unflatten(0, flat.shape)


def _lengths(vectors: Tensor) -> Tensor:
    if _is_plain(vectors):  # a sum along a short last axis is twice as slow as this product
        return (vectors.square_() @ vectors.new_ones(vectors.shape[-1])).sqrt_()
    return torch.linalg.vector_norm(vectors, dim=-1)


def _is_plain(values: Tensor) -> bool:
    return values.is_cpu and not values.requires_grad
