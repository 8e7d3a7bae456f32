"""The amortised projected Wasserstein distance as a reward.

Shapes: k new skills, each with g groups of n steps that are measured as one sample; j skills in all; d features.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from wurl.estimators.coupling import Coupling, random_directions
from wurl.skills.options import Pretraining

GOLDEN = (5**0.5 - 1) / 2
SKETCH = 96  # points of each skill that are enough to rank its neighbours


def resample(points: Tensor, count: int) -> Tensor:
    """`count` of the points [..., n, d]: one from each equal run, at offsets that never fall in step with episodes."""
    if count == points.shape[-2]:
        return points
    runs = torch.arange(count, dtype=torch.float64, device=points.device)
    return points.index_select(-2, ((runs + (runs + 1) * GOLDEN % 1) * (points.shape[-2] / count)).long())


def pair_distances(x: Tensor, y: Tensor, directions: Tensor) -> Tensor:
    """The projected distance [k, j, directions] between sketches of each x [k, n, d] and each y [j, m, d]."""
    size = min(SKETCH, max(x.shape[1], y.shape[1]))
    return Coupling(resample(x, size)[:, None], resample(y, size), directions).total_cost()


class APWD:
    """Pays each of a stage's skills for being far from its nearest neighbours, new or frozen."""

    def __init__(
        self,
        frozen: Tensor,
        options: Pretraining,
        generator: torch.Generator,
        tie: Callable[[Tensor], Tensor] = lambda shifts: shifts,
    ) -> None:
        """`frozen` [earlier skills, m, d] holds samples of the features of the skills that no longer change.

        `tie` turns the best shift [k, d] of each skill alone into the best that they can make together.
        """
        self.frozen, self.options, self.generator, self.tie = frozen, options, generator, tie
        self.nearest = frozen.new_zeros(())  # the latest estimate, averaged over the new skills

    def __call__(self, before: Tensor, after: Tensor) -> Tensor:
        """Rewards [k, g, n] for the steps from `before` to `after`, both [k, g, n, d]."""
        (count, groups, steps, _), options = after.shape, self.options
        everyone = torch.cat([resample(side, steps) for side in (after.flatten(1, 2), self.frozen)])
        directions = random_directions(options.projections, after, self.generator)

        # Each direction's matching overestimates W1, so the cheapest is the closest.
        costs = pair_distances(after.flatten(0, 1), everyone, directions).unflatten(0, (count, groups))
        tightest = costs.mean(1, keepdim=True).argmin(-1).expand(-1, groups, -1)
        distances = costs.gather(-1, tightest[..., None])[..., 0]
        distances.diagonal(dim1=0, dim2=2).fill_(torch.inf)  # no skill is its own neighbour
        distances, neighbours = distances.topk(min(options.neighbours, len(everyone) - 1), largest=False)
        weights = (-options.sharpness * (distances + 1e-12).log()).softmax(-1)[..., None]
        self.nearest = distances[..., 0].mean()

        if options.reward == "margin" and groups > 1:
            # An episode far from its own skill's others shows scatter, not difference: twins would be paid for it.
            own = torch.arange(count, device=after.device).view(-1, 1, 1).expand(-1, groups, 1)
            neighbours = torch.cat([neighbours, own], 2)
            weights = torch.cat([weights, torch.full_like(weights[:, :, :1], -0.5)], 2)
        if options.reward != "credit":
            directions = directions[tightest.gather(-1, neighbours)][..., None, :]
        if options.reward != "drift":
            reward = (weights * Coupling(after[:, :, None], everyone[neighbours], directions).credit()).sum(2)
        else:
            points = after.clone().requires_grad_()
            distance = Coupling(points[:, :, None], everyone[neighbours], directions).total_cost()
            (gradient,) = torch.autograd.grad((weights * distance).sum(), points)
            reward = ((after - before) * self.tie(gradient.sum((1, 2)))[:, None, None]).sum(-1)
        # What all of a skill's episodes earn at the same step is no reason to prefer one of them.
        return reward - reward.mean(1, keepdim=True) if groups > 1 else reward
