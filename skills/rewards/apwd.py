"""The amortised projected Wasserstein distance as a reward. Shapes: k new skills, j skills in all, n steps each."""

import torch
from torch import Tensor

from wurl.estimators.coupling import Coupling, random_directions
from wurl.skills.options import Pretraining

SKETCH = 96  # points of each skill that are enough to rank its neighbours


def resample(points: Tensor, count: int) -> Tensor:
    """`count` of the points [..., n, d]. Golden-ratio steps spread evenly and never fall in step with episodes."""
    if count == points.shape[-2]:
        return points
    steps = torch.arange(count, dtype=torch.float64, device=points.device) * 0.6180339887498949 % 1
    return points.index_select(-2, (steps * points.shape[-2]).long())


def pair_distances(x: Tensor, y: Tensor, directions: Tensor) -> Tensor:
    """The projected distance [k, j, directions] between sketches of each x [k, n, d] and each y [j, m, d]."""
    return Coupling(resample(x, SKETCH)[:, None], resample(y, SKETCH), directions).total_cost()


class APWD:
    """Pays each of a stage's skills for being far from its nearest neighbours, new or frozen."""

    def __init__(self, frozen: Tensor, options: Pretraining, generator: torch.Generator) -> None:
        """`frozen` [earlier skills, m, d] holds samples of the features of the skills that no longer change."""
        self.frozen, self.options, self.generator = frozen, options, generator
        self.nearest = frozen.new_zeros(())  # the latest estimate, averaged over the new skills

    def __call__(self, before: Tensor, after: Tensor) -> Tensor:
        """Rewards [k, n] for the steps from `before` to `after`, both [k, n, d]."""
        plain = self.options.reward == "credit"
        # Judged at its midpoint, a step and its reverse cancel, so jitter earns nothing.
        points = after if plain else (before + after) / 2
        everyone = torch.cat([points, resample(self.frozen, points.shape[1])])
        directions = random_directions(self.options.projections, points, self.generator)

        # Each direction's matching overestimates W1, so the cheapest is the closest.
        distances, tightest = pair_distances(points, everyone, directions).min(-1)
        distances.diagonal().fill_(torch.inf)
        distances, neighbours = distances.topk(min(self.options.neighbours, len(everyone) - 1), largest=False)
        weights = (-self.options.sharpness * (distances + 1e-12).log()).softmax(1)
        self.nearest = distances[:, 0].mean()

        if plain:
            credit = Coupling(points[:, None], everyone[neighbours], directions).credit()
            return (weights[..., None] * credit).sum(1) * points.shape[1] / len(directions)
        with torch.enable_grad():
            directions = directions[tightest.gather(1, neighbours)][:, :, None]
            cost = Coupling(points.requires_grad_()[:, None], everyone[neighbours], directions).total_cost()
            (slope,) = torch.autograd.grad((weights[..., None] * cost).sum() * points.shape[1], points)
        if self.options.reward == "drift":
            slope = slope.mean(1, keepdim=True)
        return (slope * (after - before)).sum(-1)
