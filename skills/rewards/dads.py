"""DADS (Sharma et al., 2020): a skill earns log q(s' | s, z), less the log of its mean over the skills."""

import math

import torch
from torch import Tensor

from wurl.skills.models.normalisers import Normaliser
from wurl.skills.rewards.base import Model, Reward, RewardConfig, Steps, Widths


class DADS(Reward):
    """q is a unit Gaussian over the standardised change in the features, given what the skill sees."""

    saved = ("inputs", "changes", "dynamics")

    def __init__(self, config: RewardConfig, widths: Widths, generator: torch.Generator) -> None:
        self.inputs = Normaliser(widths.observed, generator.device)
        self.changes = Normaliser(widths.features, generator.device)
        self.dynamics = Model(widths.observed, widths.features, config, generator, config.per_stage)

    def __call__(self, steps: Steps) -> Tensor:
        self.inputs.update(steps.observed)
        self.changes.update(steps.after - steps.before)
        seen = self.inputs(steps.observed)
        change = self.changes(steps.after - steps.before)
        with torch.no_grad():
            under_each = torch.stack(  # [whose step, whose model, g, n]
                [self._log_density(own.expand_as(seen), moved) for own, moved in zip(seen, change, strict=True)]
            )
        self.dynamics.fit(lambda *batch: -self._log_density(*batch).mean(), [seen, change])
        return under_each.log_softmax(1).diagonal().movedim(-1, 0) + math.log(len(seen))

    def _log_density(self, seen: Tensor, change: Tensor) -> Tensor:
        return -0.5 * (self.dynamics(seen) - change).square().sum(-1)
