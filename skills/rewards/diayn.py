"""DIAYN (Eysenbach et al., 2019): a skill earns log q(z | s') - log p(z), with q a classifier of the features."""

import math

import torch
from torch import Tensor

from wurl.skills.models.normalisers import Normaliser
from wurl.skills.rewards.base import Model, Reward, RewardConfig, Steps, Widths


class DIAYN(Reward):
    saved = ("normalise", "classifier")

    def __init__(self, config: RewardConfig, widths: Widths, generator: torch.Generator) -> None:
        self.normalise = Normaliser(widths.features, generator.device)
        self.classifier = Model(widths.features, config.per_stage, config, generator)

    def __call__(self, steps: Steps) -> Tensor:
        self.normalise.update(steps.after)
        inputs = self.normalise(steps.after)
        with torch.no_grad():
            reward = self._log_probability(inputs) + math.log(len(inputs))
        self.classifier.fit(lambda batch: -self._log_probability(batch).mean(), [inputs])
        return reward

    def _log_probability(self, inputs: Tensor) -> Tensor:
        """Of the skill that each of the states [k, ..., d] came from."""
        return self.classifier(inputs).log_softmax(-1).diagonal(dim1=0, dim2=-1).movedim(-1, 0)
