"""How far apart skills are, which of those distances are only noise, and which skills are twins."""

from collections.abc import Callable
from typing import NamedTuple, Self

import torch
from torch import Tensor

from wurl.estimators import exact_wasserstein
from wurl.skills.envs.rollout import Rollout
from wurl.skills.models.normalisers import Normaliser
from wurl.skills.rewards.sketches import GOLDEN, HARDLY, SKETCH, resample

WD_STATES = 500  # of each skill
FULL_PAIRS = 300  # with more, only each skill's NEAR nearest get all those states
NEAR = 3
BEYOND_NOISE = 2.5  # times the distance that noise alone gives


class Visits(NamedTuple):
    """The features of each skill's episodes."""

    starts: Tensor  # [skills, episodes, d]
    features: Tensor  # [skills, episodes, time, d]
    live: Tensor  # [skills, episodes, time]

    @classmethod
    def of(cls, rollout: Rollout, skills: int, columns: list[int]) -> Self:
        fields = rollout.state[:, 0, columns], rollout.next_state[..., columns], rollout.in_first_episode
        return cls(*(field.unflatten(0, (skills, -1)) for field in fields))

    def pooled(self, count: int = WD_STATES) -> Tensor:
        """Each skill's states [skills, count, d], spread evenly over its steps.

        All skills prefer the same steps of the same episodes, so one that ends sooner shifts no other choice.
        """
        features, live = (field.transpose(1, 2).flatten(1, 2) for field in (self.features, self.live))
        steps = torch.arange(live.shape[1])
        rank = steps.double() * GOLDEN % 1
        rank[resample(steps[:, None], count).unique()] -= 1
        preferred = rank.argsort()
        kept = [preferred[alive[preferred]] for alive in live]
        return torch.stack([own[at[torch.arange(count) % len(at)]] for own, at in zip(features, kept, strict=True)])

    def halves(self) -> list[Tensor]:
        return [Visits(*(field[:, first::2] for field in self)).pooled(SKETCH) for first in (0, 1)]

    def reach(self) -> float:
        """The mean distance from the start, of the skill that goes farthest."""
        away = (self.features - self.starts[:, :, None]).norm(dim=3) * self.live
        return (away.sum((1, 2)) / self.live.sum((1, 2))).max().item()


def distances(visits: Visits, nudged: Callable[[], Visits] | None = None) -> Tensor:
    """Exact W1 [skills, skills], or 0 where noise explains it. `nudged` plays near copies from the same starts."""
    samples = visits.pooled()
    joint = _exact(visits)
    marginals = _marginals(samples)
    by_column = torch.cdist(marginals(samples), marginals(samples), p=1)

    def explained_by(one: Tensor, other: Tensor) -> Tensor:
        """Pairs that are hardly farther apart than these two samples [skills, n, d] of each skill."""
        column_noise = (marginals(one) - marginals(other)).abs().sum(1)
        return _within(joint, exact_wasserstein(one, other)) & _within(by_column, column_noise)

    noise = explained_by(*visits.halves())
    if (visits.starts == visits.starts[0]).all():  # then the halves differ by starts, and the skills do not
        if not nudged or not joint[noise].any():
            return joint
        noise = explained_by(samples, nudged().pooled())
    return joint.masked_fill(noise, 0)


def twins(visits: Visits, apart: Tensor, control: Visits, control_apart: Tensor) -> Tensor:
    """Pairs [skills, skills] that hardly differ, next to the widest pair among them or among the control's."""
    samples = [own.pooled(SKETCH) for own in (visits, control)]
    by_column, control_by_column = (torch.cdist(own, own, p=1) for own in map(_marginals(torch.cat(samples)), samples))
    alike = apart <= HARDLY * max(apart.max(), control_apart.max())
    alike &= by_column <= HARDLY * max(by_column.max(), control_by_column.max())
    return (alike | (apart == 0)).fill_diagonal_(False)


def _exact(visits: Visits) -> Tensor:
    count = len(visits.live)
    found = torch.zeros(count, count)
    wanted = torch.ones(count, count, dtype=torch.bool)

    def measure(points: Tensor) -> None:
        for pairs in (wanted | wanted.T).triu(1).nonzero().split(256):
            a, b = pairs.T
            found[a, b] = found[b, a] = exact_wasserstein(points[a], points[b])

    if count * (count - 1) / 2 > FULL_PAIRS:
        measure(visits.pooled(SKETCH))
        wanted = torch.zeros_like(wanted).scatter(1, found.topk(NEAR + 1, largest=False).indices, True)
    measure(visits.pooled())
    return found


def _marginals(points: Tensor) -> Callable[[Tensor], Tensor]:
    """A map from samples [k, n, d] to vectors whose L1 distance is the sum of each column's own W1.

    Columns are in units of their spread among `points`, so that no wide one hides a narrow one.
    """
    standardise = Normaliser(points.shape[-1], points.device)
    standardise.update(points)
    return lambda samples: standardise(samples).sort(1).values.flatten(1) / samples.shape[1]


def _within(gaps: Tensor, noise: Tensor) -> Tensor:
    """Each skill's `noise` is one rough measurement, so a pair gets at least the library's median."""
    return gaps <= BEYOND_NOISE * ((noise[:, None] + noise) / 2).clamp_min(noise.quantile(0.5))
