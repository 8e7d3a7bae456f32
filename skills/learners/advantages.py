"""Generalised advantage estimation (Schulman et al., 2016)."""

import torch
from torch import Tensor

from wurl.skills.envs.rollout import Rollout


def advantages(rollout: Rollout, value: Tensor, next_value: Tensor, discount: float, gae_lambda: float) -> Tensor:
    """A_t = r_t + g_t V(s'_t) - V(s_t) + lambda g_t A_(t+1), with g_t = discount^duration.

    Termination zeroes V(s'). A time limit keeps it, and only stops the sum from running into the next episode.
    """
    discounts = discount**rollout.duration
    errors = rollout.reward + discounts * ~rollout.terminated * next_value - value
    decays = gae_lambda * discounts * ~rollout.done
    sums = [torch.zeros_like(errors[:, 0])]
    for error, decay in zip(errors.unbind(1)[::-1], decays.unbind(1)[::-1], strict=True):
        sums.append(torch.addcmul(error, decay, sums[-1]))
    return torch.stack(sums[:0:-1], 1)
