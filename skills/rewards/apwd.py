"""The amortised projected Wasserstein distance as a reward. Each group of steps is measured as one sample."""

import torch
from torch import Tensor

from wurl.estimators.coupling import Coupling, random_directions
from wurl.skills.rewards.base import Reward, RewardConfig, Steps, Widths
from wurl.skills.rewards.sketches import pair_distances, resample, soft_minimum


class APWD(Reward):
    """Pays each of a stage's skills for being far from its nearest neighbours, new or earlier."""

    def __init__(self, config: RewardConfig, widths: Widths, generator: torch.Generator) -> None:
        super().__init__(config, widths, generator)
        self.neighbours, self.sharpness = soft_minimum(config)

    @staticmethod
    def pays_for_moves(config: RewardConfig) -> bool:
        return config.reward == "drift"

    def __call__(self, steps: Steps) -> Tensor:
        after = steps.after
        count, groups, size, _ = after.shape
        everyone = torch.cat([resample(side, size) for side in (after.flatten(1, 2), steps.earlier)])
        directions = random_directions(self.config.projections, after, self.generator)

        # Each direction's matching overestimates W1, so the cheapest is the closest.
        costs = pair_distances(after.flatten(0, 1), everyone, directions).unflatten(0, (count, groups))
        tightest = costs.mean(1, keepdim=True).argmin(-1).expand(-1, groups, -1)
        distances = costs.gather(-1, tightest[..., None])[..., 0]
        distances.diagonal(dim1=0, dim2=2).fill_(torch.inf)  # no skill is its own neighbour
        distances, neighbours = distances.topk(min(self.neighbours, len(everyone) - 1), largest=False)
        weights = (-self.sharpness * (distances + 1e-12).log()).softmax(-1)[..., None]

        if self.config.reward == "margin" and groups > 1:
            # An episode far from its own skill's others shows scatter, not difference: twins would be paid for it.
            own = torch.arange(count, device=after.device).view(-1, 1, 1).expand(-1, groups, 1)
            neighbours = torch.cat([neighbours, own], 2)
            weights = torch.cat([weights, torch.full_like(weights[:, :, :1], -0.5)], 2)
        if self.config.reward != "credit":
            directions = directions[tightest.gather(-1, neighbours)][..., None, :]
        if self.config.reward != "drift":
            return (weights * Coupling(after[:, :, None], everyone[neighbours], directions).credit()).sum(2)
        points = after.clone().requires_grad_()
        distance = Coupling(points[:, :, None], everyone[neighbours], directions).total_cost()
        (gradient,) = torch.autograd.grad((weights * distance).sum(), points)
        return ((after - steps.before) * gradient.sum((1, 2))[:, None, None]).sum(-1)
