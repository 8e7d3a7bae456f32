"""What ES maximises: the return, plus a distance from earlier generations or less a distance from an expert."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from wurl.estimators.dual import distances
from wurl.skills.config.guided import Exploring, Imitating
from wurl.skills.config.parts import part_of
from wurl.skills.guided.measure import Measure, MeasureConfig, spread
from wurl.skills.models.state import Stateful

Terms = dict[str, Tensor]  # each member's fitness is their sum

BASE = 300
NEIGHBOURS = 10
NOVEL = 0.35  # the cost scale, as a share of the farthest that a generation has been from the first

# For densities p of the population and q of the base, the derivative of each divergence D(p, q) with respect to p.
DIVERGENCES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "kl": lambda p, q: (p / q).log(),
    "js": lambda p, q: (2 * p / (p + q)).log() / 2,
    "hellinger": lambda p, q: (1 - (q / p).sqrt()) / 2,
    "tv": lambda p, q: (p - q).sign() / 2,
}


class Novelty(Stateful):
    """Pays a member for its share of the distance between its generation and an even sample of all earlier ones."""

    saved = ("generations", "reach", "gain", "first_return", "origin", "base")

    def __init__(self, options: Exploring, generator: torch.Generator) -> None:
        self.options = options
        self.generator = generator
        self.generations = 0
        self.reach = self.gain = self.first_return = 0.0
        self.origin = self.base = torch.empty(0)

    def __call__(self, embeddings: Tensor, returns: Tensor, progress: float) -> Terms:
        options = self.options
        if options.regulariser == "none" or progress >= options.exploration:
            return {"task": returns}
        if not self.generations:
            self.origin = embeddings.mean(0)
            self.first_return = float(returns.mean())
            self.base = self._draw(embeddings, BASE)
        # How far behaviour and return have come since the start gives each its unit.
        self.reach = max(self.reach, spread(embeddings, self.origin))
        self.gain = max(self.gain, float(returns.mean()) - self.first_return, float(returns.std()))
        fading = min(1, 3 * (1 - progress / options.exploration))
        if options.regulariser == "nsr":  # Conti et al. (2018): the mean of the two ranks
            novelty = distances(embeddings, self.base.unique(dim=0)).sort().values[:, :NEIGHBOURS].mean(1)
            terms = {"task": _ranks(returns), "nsr": fading * _ranks(novelty)}
        else:
            weight = (self.gain or 1) if options.weight is None else options.weight
            terms = {"task": returns, options.regulariser: fading * weight * self._credit(embeddings)}
        self._remember(embeddings)
        return terms

    def _credit(self, embeddings: Tensor) -> Tensor:
        # Beyond the cost scale, farther is no more novel: otherwise running away would pay best.
        scale = NOVEL * self.reach
        measure = Measure(
            part_of(self.options, MeasureConfig), lambda gap: gap.clamp_max(1), scale, embeddings, self.generator
        )
        if self.options.regulariser == "wasserstein":
            return measure.credit(embeddings, self.base)
        width = self.options.bandwidth or measure.scale / 2
        p, q = (_density(embeddings, sample, width) for sample in (embeddings, self.base))
        return DIVERGENCES[self.options.regulariser](p, q)

    def _remember(self, embeddings: Tensor) -> None:
        """Reservoir sampling."""
        self.generations += 1
        replaced = torch.rand(BASE, 1, generator=self.generator) < 1 / self.generations
        self.base = torch.where(replaced, self._draw(embeddings, BASE), self.base)

    def _draw(self, embeddings: Tensor, count: int) -> Tensor:
        return embeddings[torch.randint(len(embeddings), (count,), generator=self.generator)]


class ImitationCost(Stateful):
    """Charges a member for its share of the distance between its generation and the expert's episodes."""

    def __init__(self, options: Imitating, expert: Tensor, generator: torch.Generator) -> None:
        self.options = options
        self.expert = expert
        self.generator = generator
        self.distance = math.nan  # of the latest generation, in the embedding's units

    def __call__(self, embeddings: Tensor, returns: Tensor, progress: float) -> Terms:
        scale = float(distances(embeddings, self.expert).mean())
        measure = Measure(part_of(self.options, MeasureConfig), lambda gap: gap, scale, embeddings, self.generator)
        credit = measure.credit(embeddings, self.expert)
        self.distance = float(credit.mean()) * measure.scale
        # By default the two terms sway the ranking equally, at a task weight of 1.
        even = float(returns.std() / (credit.std() + 1e-12)) if self.options.task_weight else 1
        weight = (even or 1) if self.options.weight is None else self.options.weight
        return {"task": self.options.task_weight * returns, "imitation": -weight * credit}


def _density(points: Tensor, sample: Tensor, width: float) -> Tensor:
    """A Gaussian kernel estimate, up to a factor, floored at a tenth of one sampled point."""
    return (-0.5 * (distances(points, sample) / width).square()).exp().mean(1) + 0.1 / BASE


def _ranks(values: Tensor) -> Tensor:
    """Ties share a rank."""
    return (values[:, None] - values).sign().mean(1)
