"""The projected Wasserstein distance, paid at an episode's last step (WURL's Algorithm 2)."""

import torch
from torch import Tensor

from wurl.skills.rewards.apwd import APWD
from wurl.skills.rewards.base import Reward, RewardConfig, Steps, Widths


class PWD(Reward):
    """The credits of an episode's states add up to its distance, so they are held back until it ends."""

    saved = ("owed",)

    def __init__(self, config: RewardConfig, widths: Widths, generator: torch.Generator) -> None:
        self.credit = APWD(config._replace(reward="credit"), widths, generator)
        self.owed = torch.zeros((), device=generator.device)

    def __call__(self, steps: Steps) -> Tensor:
        credit = self.credit(steps)
        paid = []
        for earned, ended in zip(credit.view_as(steps.ended).T, steps.ended.T, strict=True):
            self.owed = self.owed + earned
            paid.append(self.owed * ended)
            self.owed = self.owed * ~ended
        return torch.stack(paid, 1).view_as(credit)
