"""Proximal policy optimisation (Schulman et al., 2017) of k policies as one batch."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from wurl.skills.envs.rollout import Rollout, by_skill
from wurl.skills.learners.actor_critic import ActorCritic, Architecture, Snapshot, annealed
from wurl.skills.learners.advantages import advantages
from wurl.skills.learners.base import Diagnostics, explained_variance
from wurl.skills.learners.distributions import Likelihood
from wurl.skills.models.frozen import Frozen
from wurl.skills.models.networks import Adam, StackedMLP

CLIP = 0.2


class PPOConfig(NamedTuple):
    hidden: tuple[int, ...]
    learning_rate: float
    epochs: int
    minibatches: int
    discount: float
    gae_lambda: float


class PPO(ActorCritic):
    distribution: Likelihood
    overlaps = True

    def __init__(
        self,
        shape: Architecture,
        distribution: Likelihood,
        config: PPOConfig,
        generator: torch.Generator,
        start: Sequence[Tensor] = (),
    ) -> None:
        """`start` holds the actor's weights and then its biases, if it is not new."""
        super().__init__(shape, distribution, generator)
        self.config = config
        self.actor = StackedMLP(
            [self.actor_inputs.width, *config.hidden, shape.outputs], *shape.copies, 0.01, generator
        )
        if start:
            self.actor.weights = list(start[: len(start) // 2])
            self.actor.biases = list(start[len(start) // 2 :])
        self.critic = StackedMLP([self.critic_inputs.width, *config.hidden, 1], *shape.copies, 0.1, generator)
        self.networks = [self.actor, self.critic]
        self.optimiser = Adam([*self.actor.parameters(), *self.critic.parameters()])

    def scores(self) -> Frozen:
        """The network that gives a categorical policy's logits."""
        return self.actor_inputs.freeze(self.actor, 1)

    def update(self, rollout: Rollout, behaviour: Snapshot, progress: float) -> Diagnostics:
        """The losses, the KL and the clip fraction are those of the last minibatch."""
        batch, explained = self._prepare(rollout, behaviour, progress)
        for _ in range(self.config.epochs):
            order = torch.randperm(batch[0].shape[1], generator=self.shuffler, device=self.shuffler.device)
            for rows in order.chunk(self.config.minibatches):
                value_loss, gain, ratio = self._step([field.index_select(1, rows) for field in batch], progress)
        self.update_normalisers(rollout)
        return {
            "policy_loss": -gain,
            "value_loss": value_loss,
            "kl": (ratio - 1 - ratio.clamp_min(1e-9).log()).mean(),
            "clip_fraction": ((ratio - 1).abs() > CLIP).float().mean(),
            "explained_variance": explained,
        }

    @torch.no_grad()
    def _prepare(self, rollout: Rollout, behaviour: Snapshot, progress: float) -> tuple[list[Tensor], Tensor]:
        state, action, next_state = (by_skill(field, self.count) for field in rollout[:3])
        critic_input = self.critic_inputs(state)
        value = self.critic(critic_input).view_as(rollout.reward)
        next_value = self.critic(self.critic_inputs(next_state)).view_as(value)
        advantage = advantages(rollout, value, next_value, self.config.discount, self.config.gae_lambda)
        target = advantage + value
        pooled = advantage.view(len(self.actor.biases[0]), -1)  # policies that share everything are one
        pooled = pooled - pooled.mean(1, keepdim=True)
        advantage = (pooled / (pooled.square().mean(1, keepdim=True).sqrt() + 1e-8)).view(self.count, -1)
        old = self.distribution.log_probability(behaviour.actor(behaviour.inputs(state)), action, progress)
        batch = [self.actor_inputs(state), critic_input, action, old, advantage, by_skill(target, self.count)]
        return batch, explained_variance(value, target)

    def _step(self, batch: list[Tensor], progress: float) -> tuple[Tensor, Tensor, Tensor]:
        actor_input, critic_input, action, old_log_probability, advantage, target = batch
        output = self.actor(actor_input)
        ratio = (self.distribution.log_probability(output, action, progress) - old_log_probability).clamp_max(2).exp()
        gain = torch.minimum(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage).mean()
        value_loss = torch.nn.functional.mse_loss(self.critic(critic_input).squeeze(-1), target)
        loss = value_loss - gain + self.distribution.penalty(output, progress)
        self.optimiser.minimise(loss, annealed(self.config.learning_rate, progress))
        return value_loss.detach(), gain.detach(), ratio.detach()
