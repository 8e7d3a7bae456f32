"""What skills share while they train, within a stage and from one stage to the next."""

import math

import torch

from wurl.skills.arena import Arena
from wurl.skills.learners.policies import Gaussian
from wurl.skills.learners.ppo import PPO
from wurl.skills.options import Pretraining
from wurl.skills.views import TurnedView, View

RING = 6  # with more headings than this, the centre is a wider gap than any between two of them


class Sharing:
    def __init__(self, config: Pretraining, arena: Arena, generator: torch.Generator) -> None:
        self.config, self.generator, self.actions = config, generator, len(arena.low)
        self.last: PPO | None = None
        self.headings: list[float | None] = []
        if config.sharing == "gait":
            self.actor_view: View = TurnedView(arena.visible, arena.env.orientation, generator.device)
            self.headings = _headings(config.skills, math.ceil(config.skills / config.per_stage))
        else:
            self.actor_view = View(arena.visible, generator.device)
        # The drift reward is the same wherever the body is, so its critic can do without the features.
        same = self.headings or config.reward == "drift"
        self.critic_view = self.actor_view if same else View(arena.used, generator.device)

    def ends_with_rest(self, stage: range) -> bool:
        return None in self.headings[stage.start : stage.stop]

    @torch.no_grad()
    def next_learner(self, stage: range) -> PPO:
        config, count = self.config, len(stage)
        if isinstance(self.actor_view, TurnedView):
            self.actor_view.face(self.headings[stage.start : stage.stop])
        has_gait = self.last is not None and config.sharing == "gait"
        policy = Gaussian(config.last_noise if has_gait else config.first_noise, config.last_noise, config.noise_memory)
        copies = {"none": (count, count), "weights": (1, count), "gait": (1, 1)}[config.sharing]
        learner = PPO(count, copies, (self.actor_view, self.critic_view), self.actions, policy, config, self.generator)
        if config.sharing == "weights":  # a skill's first biases are its code, which must differ from the start
            for network in (learner.actor, learner.critic):
                network.biases[0].normal_(generator=self.generator)
        if self.last is not None and config.sharing != "none":
            # What was shared carries over. A skill's own biases do not, or each new skill would start as a twin.
            for new, old in ((learner.actor, self.last.actor), (learner.critic, self.last.critic)):
                new.load(old.parameters() if has_gait else old.weights + new.biases)
        self.last = learner
        return learner


def _headings(skills: int, stages: int) -> list[float | None]:
    """Evenly spaced in the end and spread out within each stage. None, last, is a skill that stops and stands."""
    moving = skills - (skills > RING)
    slots = sorted(range(moving), key=lambda slot: slot % stages)
    return [*(2 * math.pi * slot / moving for slot in slots), *[None] * (skills - moving)]
