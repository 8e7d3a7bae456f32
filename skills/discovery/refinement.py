"""APWD's own reward trains on the skills that it chose among a steerable network's commands."""

import torch
from torch import Tensor

from wurl.skills.config.options import Pretraining
from wurl.skills.config.parts import part_of
from wurl.skills.discovery.stage import Stage
from wurl.skills.learners.actor_critic import Architecture
from wurl.skills.learners.distributions import Gaussian
from wurl.skills.learners.ppo import PPO, PPOConfig
from wurl.skills.models.frozen import Frozen
from wurl.skills.models.inputs import FixedInputs, Inputs
from wurl.skills.rewards.spaces import Space
from wurl.skills.training.collector import Collector
from wurl.skills.training.loop import Log

GENTLE = 0.25  # of the learning rate
SHORT_EPISODE = 100  # steps
NOISE = 2  # times the steerable network's last


class Refinement(Stage):
    """Each skill has a first layer and biases of its own, and they go on sharing the other weights."""

    def __init__(
        self,
        config: Pretraining,
        skills: Frozen,
        states: Tensor,
        share: float,
        collector: Collector,
        space: Space,
        earlier: Tensor,
        rests: bool,
        generator: torch.Generator,
    ) -> None:
        """`states` are typical ones, and `share` is of the budget that is left."""
        changes = {"learning_rate": GENTLE * config.learning_rate, "epochs": 3, "draft": 0}
        if config.steering == "places" or config.episode_steps <= SHORT_EPISODE:  # then each answers for itself
            changes["rollout_steps"] = collector.env.time_limit
        config = config.model_copy(update=changes)
        actor = FixedInputs(skills.terms, states)
        critic = actor if config.reward == "drift" else Inputs(collector.used, collector.device)
        critic.update(states[None])
        shape = Architecture(actor, critic, len(skills.low), len(skills), (1, len(skills)))
        noise = Gaussian(NOISE * config.last_noise, config.last_noise, config.noise_memory, skills.squashed)
        learner = PPO(shape, noise, part_of(config, PPOConfig), generator, actor.thaw(skills))
        super().__init__(config, learner, collector, space, earlier, rests)
        self.skills = skills
        self._plan(share)

    def run(self, log: Log) -> Frozen:
        self._learn(log)
        skills = self.skills
        trained = self.learner.actor_inputs.freeze(self.learner.actor, self.count)
        return (trained.squashing if skills.squashed else trained.spanning)(skills.low, skills.high)
