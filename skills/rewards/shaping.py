"""Terms beside the intrinsic reward. Their weights are in steps of that reward's typical size."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor

from wurl.skills.envs.base import BatchEnv
from wurl.skills.envs.rollout import Rollout
from wurl.skills.models.normalisers import RewardScale
from wurl.skills.models.state import Stateful


class CostConfig(NamedTuple):
    fall_penalty: float
    caution: float
    smoothness: float
    task_weight: float


class Term(Stateful, ABC):
    name: str

    def __init__(self, weight: float, env: BatchEnv) -> None:
        self.weight = weight
        self.env = env

    @abstractmethod
    def __call__(self, rollout: Rollout) -> Tensor:
        """Each step's value [simulations, time], before the weight."""


class Fall(Term):
    name = "fall_penalty"

    def __call__(self, rollout: Rollout) -> Tensor:
        return (rollout.terminated & rollout.fallen).float()


class Tilt(Term):
    name = "tilt_penalty"

    def __call__(self, rollout: Rollout) -> Tensor:
        return self.env.risk(rollout.next_state)


class ActionRate(Term):
    name = "action_rate_penalty"
    saved = ("last",)
    last: Tensor | None = None

    def __call__(self, rollout: Rollout) -> Tensor:
        actions = rollout.action.clamp(-1, 1)
        changes = actions.diff(dim=1, prepend=0 * actions[:, :1] if self.last is None else self.last)
        self.last = actions[:, -1:]
        return changes.square().mean(-1)


class Task(Term):
    name = "task"
    saved = ("scale",)

    def __init__(self, weight: float, env: BatchEnv) -> None:
        super().__init__(weight, env)
        self.scale = RewardScale()

    def __call__(self, rollout: Rollout) -> Tensor:
        reward = rollout.checked().reward
        return self.scale(reward - reward.mean())


def shaping_terms(costs: CostConfig, env: BatchEnv) -> list[Term]:
    terms = [
        Fall(-costs.fall_penalty, env),
        Tilt(-costs.caution, env),
        ActionRate(-costs.smoothness, env),
        Task(costs.task_weight, env),
    ]
    return [term for term in terms if term.weight]
