"""METRA (Park et al., 2024): a skill earns (phi(s') - phi(s)) . z, with phi the embedding in `spaces.Temporal`."""

from torch import Tensor

from wurl.skills.rewards.base import Steps


class METRA:
    def __init__(self, codes: Tensor) -> None:
        self.codes = codes

    def __call__(self, steps: Steps) -> Tensor:
        return ((steps.after - steps.before) * self.codes[:, None, None]).sum(-1)
