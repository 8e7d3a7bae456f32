"""DIAYN (Eysenbach et al., 2019): a skill earns log q(z | s') - log p(z), with q a classifier of the features."""

import math

import torch
from torch import Tensor

from wurl.skills.config.options import Pretraining
from wurl.skills.models.networks import Normaliser
from wurl.skills.rewards.base import Model, Steps


class DIAYN:
    def __init__(self, features: int, options: Pretraining, generator: torch.Generator) -> None:
        self.normalise = Normaliser(features, generator.device)
        self.classifier = Model(features, options.per_stage, options, generator)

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
