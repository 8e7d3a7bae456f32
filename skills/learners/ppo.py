"""Proximal policy optimisation (Schulman et al., 2017) of k policies as one batch."""

import torch
from torch import Tensor

from wurl.skills.config.options import OnPolicy
from wurl.skills.envs.rollout import Rollout, by_skill
from wurl.skills.learners.base import Behaviour, Learner
from wurl.skills.learners.policies import Likelihood
from wurl.skills.models.inputs import View
from wurl.skills.models.networks import Adam, StackedMLP

CLIP = 0.2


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


class PPO(Learner):
    policy: Likelihood

    def __init__(
        self,
        count: int,
        copies: tuple[int, int],
        views: tuple[View, View],
        outputs: int,
        policy: Likelihood,
        options: OnPolicy,
        generator: torch.Generator,
    ) -> None:
        """`copies` of the weights and of the biases: `count`, or 1 to share."""
        super().__init__(count, views, options, generator)
        self.policy = policy
        self.actor = StackedMLP([self.actor_view.width, *options.hidden, outputs], *copies, 0.01, generator)
        self.critic = StackedMLP([self.critic_view.width, *options.hidden, 1], *copies, 0.1, generator)
        self.networks = [self.actor, self.critic]
        self.optimiser = Adam([*self.actor.parameters(), *self.critic.parameters()])

    def update(self, rollout: Rollout, behaviour: Behaviour) -> None:
        learning_rate = self.learning_rate(behaviour.progress)
        batch = self._prepare(rollout, behaviour)
        for _ in range(self.options.epochs):
            order = torch.randperm(batch[0].shape[1], generator=self.shuffler, device=self.shuffler.device)
            for rows in order.chunk(self.options.minibatches):
                loss = self._loss([field.index_select(1, rows) for field in batch], behaviour.progress)
                self.optimiser.minimise(loss, learning_rate)
        self.watch(rollout)

    @torch.no_grad()
    def _prepare(self, rollout: Rollout, behaviour: Behaviour) -> list[Tensor]:
        state, action, next_state = (by_skill(field, self.count) for field in rollout[:3])
        judged = self.critic_view(state)
        value, next_value = (self.critic(x).view_as(rollout.reward) for x in (judged, self.critic_view(next_state)))
        advantage = advantages(rollout, value, next_value, self.options.discount, self.options.gae_lambda)
        target, advantage = by_skill(advantage + value, self.count), by_skill(advantage, self.count)
        pooled = advantage.view(len(self.actor.biases[0]), -1)  # policies that share everything are one
        pooled = pooled - pooled.mean(1, keepdim=True)
        advantage = (pooled / (pooled.square().mean(1, keepdim=True).sqrt() + 1e-8)).view_as(advantage)
        old = self.policy.log_probability(behaviour.actor(behaviour.view(state)), action, behaviour.progress)
        return [self.actor_view(state), judged, action, old, advantage, target]

    def _loss(self, batch: list[Tensor], progress: float) -> Tensor:
        seen, judged, action, old_log_probability, advantage, target = batch
        output = self.actor(seen)
        ratio = (self.policy.log_probability(output, action, progress) - old_log_probability).clamp_max(2).exp()
        gain = torch.minimum(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage).mean()
        error = torch.nn.functional.mse_loss(self.critic(judged).squeeze(-1), target)
        return error - gain + self.policy.penalty(output, progress)
