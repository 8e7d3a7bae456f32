"""What skills share while they train, within a stage and from one stage to the next."""

import torch

from wurl.skills.arena import Arena
from wurl.skills.gaits import make_gait
from wurl.skills.learners.policies import Gaussian
from wurl.skills.learners.ppo import PPO
from wurl.skills.options import Pretraining
from wurl.skills.views import View


class Sharing:
    def __init__(self, config: Pretraining, arena: Arena, generator: torch.Generator) -> None:
        self.config, self.generator, self.actions = config, generator, len(arena.low)
        self.last: PPO | None = None
        self.gait = make_gait(config, arena) if config.sharing == "gait" else None
        self.actor_view = self.gait.view if self.gait else View(arena.visible, generator.device)
        # The drift reward is the same wherever the body is, so its critic can do without the features.
        same = self.gait or config.reward == "drift"
        self.critic_view = self.actor_view if same else View(arena.used, generator.device)

    @torch.no_grad()
    def next_learner(self, stage: range) -> PPO:
        config, count = self.config, len(stage)
        if self.gait:
            self.gait.enter(stage)
        has_gait = self.last is not None and config.sharing == "gait"
        policy = Gaussian(config.last_noise if has_gait else config.first_noise, config.last_noise, config.noise_memory)
        copies = {"none": (count, count), "weights": (1, count), "gait": (1, 1)}[config.sharing]
        learner = PPO(count, copies, (self.actor_view, self.critic_view), self.actions, policy, config, self.generator)
        for network in (learner.actor, learner.critic):
            if self.gait:
                network.weights[0][:, -1] *= self.gait.emphasis
            elif config.sharing == "weights":  # a skill's first biases are its code, which must differ from the start
                network.biases[0].normal_(generator=self.generator)
        if self.last is not None and config.sharing != "none":
            # What was shared carries over. A skill's own biases do not, or each new skill would start as a twin.
            for new, old in ((learner.actor, self.last.actor), (learner.critic, self.last.critic)):
                new.load(old.parameters() if has_gait else old.weights + new.biases)
        self.last = learner
        return learner
