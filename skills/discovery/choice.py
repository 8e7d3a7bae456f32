"""APWD's choice among samples of many behaviours."""

from collections.abc import Sequence

import torch
from torch import Tensor

from wurl.estimators.coupling import project
from wurl.skills.rewards.sketches import pair_distances, resample

DIRECTIONS = 96  # for the sliced bound
MATCHINGS = 8, 24  # the fewest and the most of them, for the projected one
RESTARTS = 24
MOST_POINTS = 192  # of each sample
MOST_MATCHES = 6e7  # of two points, in one table of distances


def bracketed(rows: Tensor, points: Tensor, directions: Tensor, among: int) -> Tensor:
    """From samples [k, m, d] to samples [n, m, d]: halfway between the tightest projected and sliced bounds on W1.

    It is the rougher, the more samples are compared in all.
    """
    affordable = MOST_MATCHES / among**2
    size = int(min(MOST_POINTS, max(32, affordable / 8)))
    rows, points = resample(rows, size), resample(points, size)
    above = pair_distances(
        rows, points, directions[: min(max(MATCHINGS[0], int(affordable / size)), MATCHINGS[1])], size
    ).amin(2)
    centre = points.mean((0, 1))
    first, second = (project(side - centre, directions).sort().values.transpose(0, 1) for side in (rows, points))
    return (above + torch.cdist(first, second, p=1).amax(0) / size) / 2


def utilities(distances: Tensor, sharpness: float) -> Tensor:
    """What a pair is worth: its slope is distance^-sharpness, so that near neighbours count the most."""
    scaled = (distances.double() / distances.max().clamp_min(1e-30)).clamp_min(1e-4)
    return scaled.log() if sharpness == 1 else scaled ** (1 - sharpness) / (1 - sharpness)


def choose(worth: Tensor, taken: list[int], count: int, start: Sequence[int] = ()) -> list[int]:
    """`count` rows of the utilities [n, n] to join those `taken`: each the best so far, then all swapped in turn.

    Swaps soon get stuck, so that is done from several first rows, and from any `start`.
    """
    if not count:
        return []
    firsts = _gains(worth, taken).topk(min(RESTARTS if count > 1 else 1, len(worth) - len(taken))).indices.tolist()
    tries = [_improved(worth, taken, rows, count) for rows in (list(start), *([first] for first in firsts))]
    return max(tries, key=lambda rows: _total(worth, taken + rows))


def _improved(worth: Tensor, taken: list[int], rows: list[int], count: int) -> list[int]:
    while len(rows) < count:
        rows.append(int(_gains(worth, taken + rows).argmax()))
    improved = count > 1
    while improved:
        improved = False
        for slot in range(count):
            gains = _gains(worth, taken + rows[:slot] + rows[slot + 1 :])
            if gains.max() > gains[rows[slot]] + 1e-6 * gains.max().abs():
                rows[slot] = int(gains.argmax())
                improved = True
    return rows


def _gains(worth: Tensor, others: list[int]) -> Tensor:
    """What each row would add to the others."""
    gains = worth[:, others].sum(1) if others else worth.amax(1)
    gains[others] = -torch.inf
    return gains


def _total(worth: Tensor, rows: list[int]) -> float:
    return float(worth[rows][:, rows].triu(1).sum())


def choose_versions(worth: Tensor, taken: list[int], versions: list[tuple[int, int]]) -> list[int]:
    """One row of each pair, to join those `taken`. It starts from the better set, all first or all second."""

    def total(rows: list[int]) -> float:
        return _total(worth, taken + rows)

    chosen = max((list(side) for side in zip(*versions, strict=True)), key=total)
    for slot, pair in enumerate(versions):
        chosen = max(([*chosen[:slot], row, *chosen[slot + 1 :]] for row in pair), key=total)
    return chosen
