"""Whether an episode that terminated has succeeded or failed. docs/environments.md states the rule."""

from collections.abc import Sequence
from typing import Any

import numpy as np

BONUS = 4  # times the size of the rewards before it
RESTING_COST = 0.1  # of the usual cost of a step; less is a body settling, and no price on time


def is_success(rewards: Sequence[float], info: dict[str, Any]) -> bool:
    """`rewards` are that of a step at rest, which shows any pay for staying up, and then the episode's."""
    for key in ("is_success", "success"):
        if info.get(key) is not None:
            return bool(np.all(info[key]))
    *earlier, last = rewards
    usual = np.abs(earlier).mean()
    ends_with_bonus = last > BONUS * max(usual, abs(earlier[-1]))
    time_costs = max(earlier) < 0 and earlier[0] < -RESTING_COST * usual
    return bool(ends_with_bonus or (time_costs and last >= min(earlier)))
