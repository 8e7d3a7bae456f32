"""What ES maximises: the return, plus a distance from earlier generations or less a distance from an expert."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from wurl.estimators.dual import distances
from wurl.skills.config.guided import Exploring, Imitating
from wurl.skills.guided.measure import Measure, spread

BASE, NEIGHBOURS = 300, 10
NOVEL = 0.35  # the cost scale, as a share of the farthest that a generation has been from the first

# For densities p of the population and q of the base, the derivative of each divergence D(p, q) with respect to p.
DIVERGENCES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "kl": lambda p, q: (p / q).log(),
    "js": lambda p, q: (2 * p / (p + q)).log() / 2,
    "hellinger": lambda p, q: (1 - (q / p).sqrt()) / 2,
    "tv": lambda p, q: (p - q).sign() / 2,
}


class Novelty:
    """Pays a member for its share of the distance between its generation and an even sample of all earlier ones."""

    def __init__(self, options: Exploring, generator: torch.Generator) -> None:
        self.options, self.generator, self.generations = options, generator, 0
        self.reach = self.gain = 0.0

    def __call__(self, embeddings: Tensor, returns: Tensor, progress: float) -> Tensor:
        options = self.options
        if options.regulariser == "none" or progress >= options.exploration:
            return returns
        if not self.generations:
            self.origin, self.first_return = embeddings.mean(0), float(returns.mean())
            self.base = self._draw(embeddings, BASE)
        # How far behaviour and return have come since the start gives each its unit.
        self.reach = max(self.reach, spread(embeddings, self.origin))
        self.gain = max(self.gain, float(returns.mean()) - self.first_return, float(returns.std()))
        fading = min(1, 3 * (1 - progress / options.exploration))
        if options.regulariser == "nsr":  # Conti et al. (2018): the mean of the two ranks
            novelty = distances(embeddings, self.base.unique(dim=0)).sort().values[:, :NEIGHBOURS].mean(1)
            fitness = _ranks(returns) + fading * _ranks(novelty)
        else:
            weight = (self.gain or 1) if options.weight is None else options.weight
            fitness = returns + fading * weight * self._credit(embeddings)
        self._remember(embeddings)
        return fitness

    def _credit(self, embeddings: Tensor) -> Tensor:
        # Beyond the cost scale, farther is no more novel: otherwise running away would pay best.
        scale = NOVEL * self.reach
        measure = Measure(self.options, lambda gap: gap.clamp_max(1), scale, embeddings, self.generator)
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


class Likeness:
    """Charges a member for its share of the distance between its generation and the expert's episodes."""

    def __init__(self, options: Imitating, expert: Tensor, generator: torch.Generator) -> None:
        self.options, self.expert, self.generator = options, expert, generator
        self.distance = math.nan  # of the latest generation, in the embedding's units

    def __call__(self, embeddings: Tensor, returns: Tensor, progress: float) -> Tensor:
        scale = float(distances(embeddings, self.expert).mean())
        measure = Measure(self.options, lambda gap: gap, scale, embeddings, self.generator)
        credit, paid = measure.credit(embeddings, self.expert), self.options.task_weight * returns
        self.distance = float(credit.mean()) * measure.scale
        # By default the two terms sway the ranking equally, at a task weight of 1.
        even = float(returns.std() / (credit.std() + 1e-12)) if self.options.task_weight else 1
        return paid - ((even or 1) if self.options.weight is None else self.options.weight) * credit


def _density(points: Tensor, sample: Tensor, width: float) -> Tensor:
    """A Gaussian kernel estimate, up to a factor, floored at a tenth of one sampled point."""
    return (-0.5 * (distances(points, sample) / width).square()).exp().mean(1) + 0.1 / BASE


def _ranks(values: Tensor) -> Tensor:
    """Ties share a rank."""
    return (values[:, None] - values).sign().mean(1)
