"""METRA (Park et al., 2024): a skill earns (phi(s') - phi(s)) . z, with phi the embedding in `spaces.Temporal`."""

import torch
from torch import Tensor

from wurl.skills.rewards.base import Reward, RewardConfig, Steps, Widths
from wurl.skills.rewards.spaces import skill_codes


def along_codes(steps: Steps, codes: Tensor) -> Tensor:
    return ((steps.after - steps.before) * codes[:, None, None]).sum(-1)


class METRA(Reward):
    def __init__(self, config: RewardConfig, widths: Widths, generator: torch.Generator) -> None:
        self.codes = skill_codes(config, generator.device)

    def __call__(self, steps: Steps) -> Tensor:
        return along_codes(steps, self.codes)

    @staticmethod
    def pays_for_moves(config: RewardConfig) -> bool:
        return True
