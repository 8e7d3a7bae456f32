"""DADS (Sharma et al., 2020): a skill earns log q(s' | s, z), less the log of its mean over the skills."""

import math

import torch
from torch import Tensor

from wurl.skills.config.options import Pretraining
from wurl.skills.models.networks import Normaliser
from wurl.skills.rewards.base import Model, Steps


class DADS:
    """q is a unit Gaussian over the standardised change in the features, given what the skill sees."""

    def __init__(self, features: int, seen: int, options: Pretraining, generator: torch.Generator) -> None:
        self.inputs, self.changes = Normaliser(seen, generator.device), Normaliser(features, generator.device)
        self.dynamics = Model(seen, features, options, generator, options.per_stage)

    def __call__(self, steps: Steps) -> Tensor:
        self.inputs.update(steps.seen)
        self.changes.update(steps.after - steps.before)
        seen, change = self.inputs(steps.seen), self.changes(steps.after - steps.before)
        with torch.no_grad():
            under_each = torch.stack(  # [whose step, whose model, g, n]
                [self._log_density(own.expand_as(seen), moved) for own, moved in zip(seen, change, strict=True)]
            )
        self.dynamics.fit(lambda *batch: -self._log_density(*batch).mean(), [seen, change])
        return under_each.log_softmax(1).diagonal().movedim(-1, 0) + math.log(len(seen))

    def _log_density(self, seen: Tensor, change: Tensor) -> Tensor:
        return -0.5 * (self.dynamics(seen) - change).square().sum(-1)
