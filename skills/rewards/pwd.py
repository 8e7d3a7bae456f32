"""The projected Wasserstein distance, paid at an episode's last step (WURL's Algorithm 2)."""

import torch
from torch import Tensor

from wurl.skills.config.options import Pretraining
from wurl.skills.rewards.apwd import APWD
from wurl.skills.rewards.base import Steps


class PWD:
    """The credits of an episode's states add up to its distance, so they are held back until it ends."""

    def __init__(self, options: Pretraining, generator: torch.Generator) -> None:
        self.credit = APWD(options.model_copy(update={"reward": "credit"}), generator)
        self.owed = torch.zeros((), device=generator.device)

    def __call__(self, steps: Steps) -> Tensor:
        credit, paid = self.credit(steps), []
        for earned, ended in zip(credit.view_as(steps.ended).T, steps.ended.T, strict=True):
            self.owed = self.owed + earned
            paid.append(self.owed * ended)
            self.owed = self.owed * ~ended
        return torch.stack(paid, 1).view_as(credit)
