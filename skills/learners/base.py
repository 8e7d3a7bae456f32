"""What the learners of k policies at once have in common. None knows where a reward comes from."""

from abc import ABC, abstractmethod
from copy import deepcopy
from dataclasses import dataclass

import torch
from torch import Tensor

from wurl.skills.config.options import OnPolicy
from wurl.skills.envs.rollout import Rollout, by_skill
from wurl.skills.learners.policies import Policy, Sampler
from wurl.skills.models.frozen import Frozen
from wurl.skills.models.inputs import View
from wurl.skills.models.networks import StackedMLP


@dataclass(frozen=True)
class Behaviour:
    """A snapshot of k random policies, which can go on acting while the learner changes."""

    actor: StackedMLP
    view: View
    count: int
    progress: float
    sample: Sampler

    def __call__(self, state: Tensor) -> Tensor:
        output = self.actor(self.view(state.unflatten(0, (self.count, -1))))
        return self.sample(output).flatten(0, 1)


class Learner(ABC):
    """Rewards should be scaled so that returns are of order 1."""

    actor: StackedMLP
    policy: Policy
    networks: list[StackedMLP]  # all that it learns, the actor first
    beside_rollouts = True  # whether an update is light enough to leave the cores to the next rollout

    def __init__(self, count: int, views: tuple[View, View], options: OnPolicy, generator: torch.Generator) -> None:
        """`views` are the actor's and the critic's."""
        self.count, self.options, self.generator = count, options, generator
        self.actor_view, self.critic_view = views
        # Updates may run beside the rollouts, so they draw from a stream of their own.
        seed = int(torch.randint(2**62, (), generator=generator, device=generator.device))
        self.shuffler = torch.Generator(generator.device).manual_seed(seed)

    def behaviour(self, progress: float) -> Behaviour:
        actor, view = deepcopy((self.actor, self.actor_view))
        return Behaviour(actor, view, self.count, progress, self.policy.sampler(progress, self.generator))

    def watch(self, rollout: Rollout) -> None:
        """Fit the normalisers to these states too."""
        for view in {self.actor_view, self.critic_view}:
            view.update(by_skill(rollout.next_state[:, ::4], self.count))

    def learning_rate(self, progress: float) -> float:
        return self.options.learning_rate * (1 - 0.95 * progress)

    def freeze(self, low: Tensor, high: Tensor) -> Frozen:
        """The noiseless policies, acting within these bounds."""
        return self.actor_view.freeze(self.actor, self.count).spanning(low, high)

    @abstractmethod
    def update(self, rollout: Rollout, behaviour: Behaviour) -> None: ...
