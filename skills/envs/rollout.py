"""What a batch of simulations did."""

from typing import NamedTuple, Self

from torch import Tensor

from wurl.errors import WurlError


class Rollout(NamedTuple):
    """Transitions [simulations, time, ...]. `next_state` is where a step led, never the start of another episode."""

    state: Tensor
    action: Tensor
    next_state: Tensor
    reward: Tensor
    terminated: Tensor
    truncated: Tensor
    fallen: Tensor
    duration: Tensor
    success: Tensor

    @property
    def done(self) -> Tensor:
        return self.terminated | self.truncated

    @property
    def in_first_episode(self) -> Tensor:
        return self.done.cumsum(1) - self.done.long() == 0

    def checked(self) -> Self:
        """For whatever learns from the environment's own reward."""
        if not self.reward.isfinite().all():
            raise WurlError("the environment returned a reward of NaN or infinity")
        return self


def by_skill(values: Tensor, skills: int) -> Tensor:
    """[simulations, time, ...] as [skills, samples, ...], each skill owning an equal run of simulations."""
    return values.reshape(skills, -1, *values.shape[2:])
