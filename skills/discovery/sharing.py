"""What skills share while they train: within a stage, from one stage to the next, and with a child version."""

import numpy as np
import torch
from torch import Tensor

from wurl.skills.config.options import Pretraining
from wurl.skills.discovery.gaits import make_gait
from wurl.skills.learners.base import Learner
from wurl.skills.learners.policies import Gaussian, Squashed
from wurl.skills.learners.ppo import PPO
from wurl.skills.learners.sac import SAC
from wurl.skills.models.inputs import View, heading_frame
from wurl.skills.rewards.spaces import skill_codes
from wurl.skills.training.sampler import Arena

MOMENTS = ("count", "exact_mean", "variance", "mean", "scale")


class Sharing:
    def __init__(
        self,
        config: Pretraining,
        arena: Arena,
        generator: torch.Generator,
        earlier: Tensor,
        kept: dict[str, np.ndarray],
    ) -> None:
        """`earlier` holds samples of a parent library's skills, and `kept` what `arrays` gave for it."""
        self.config, self.generator, self.actions = config, generator, len(arena.low)
        self.gait = make_gait(config, arena, earlier) if config.sharing == "gait" else None
        self.codes = skill_codes(config, generator.device) if config.sharing == "code" else None
        self.actor_view = self.gait.view if self.gait else self._view(arena, arena.visible)
        # A reward for moving is the same wherever the body is, so its critic can do without the features.
        anywhere = self.gait or config.method == "metra" or (config.method, config.reward) == ("apwd", "drift")
        self.critic_view = self.actor_view if anywhere else self._view(arena, arena.used)
        self.carried: list[Tensor] = []
        if kept:
            self._inherit({name: torch.tensor(array, device=generator.device) for name, array in kept.items()})

    @property
    def starts_cold(self) -> bool:
        return self.config.sharing != "none" and not self.carried

    @torch.no_grad()
    def next_learner(self, stage: range) -> Learner:
        if self.gait:
            self.gait.enter(stage)
        for view in (self.actor_view, self.critic_view):
            if self.codes is not None:
                view.tell(self.codes[stage.start : stage.stop, None])
        learner = self._new_learner(len(stage))
        for own, carried in zip(self._shared(learner), self.carried, strict=False):
            own.copy_(carried)
        return learner

    @torch.no_grad()
    def start_again(self, learner: Learner, which: Tensor) -> None:
        """Give the skills in the mask `which` new parameters, apart from those that they share."""
        fresh = self._new_learner(learner.count).actor.parameters()
        first = len(learner.actor.weights) if self.config.sharing == "weights" else 0
        for own, new in zip(learner.actor.parameters()[first:], fresh[first:], strict=True):
            own[which] = new[which]

    def keep(self, learner: Learner) -> None:
        self.carried = [own.detach() for own in self._shared(learner)]

    def arrays(self) -> dict[str, np.ndarray]:
        """What lets a child version's skills start warm. Codes change with the number of skills, so they do not."""
        if self.codes is not None or not self.carried:
            return {}
        found = {f"parameter_{number}": own for number, own in enumerate(self.carried)}
        for role, view in (("actor", self.actor_view), ("critic", self.critic_view)):
            found |= {f"{role}_{name}": torch.as_tensor(getattr(view.normaliser, name)) for name in MOMENTS}
        return {name: tensor.cpu().numpy() for name, tensor in found.items()}

    def _inherit(self, kept: dict[str, Tensor]) -> None:
        self.carried = [kept[f"parameter_{number}"] for number in range(len(kept) - 2 * len(MOMENTS))]
        for role, view in (("actor", self.actor_view), ("critic", self.critic_view)):
            vars(view.normaliser).update({name: kept[f"{role}_{name}"] for name in MOMENTS})
            view.normaliser.count = int(view.normaliser.count)

    def _view(self, arena: Arena, columns: list[int]) -> View:
        columns, frame = heading_frame(arena.env, columns) if self.config.frame == "body" else (columns, None)
        return View(columns, self.generator.device, frame, 0 if self.codes is None else self.codes.shape[1])

    def _shared(self, learner: Learner) -> list[Tensor]:
        """A skill's own biases are not among them, or each new skill would start as a twin."""
        if self.config.sharing == "none":
            return []
        own_biases = self.config.sharing == "weights"
        return [own for net in learner.networks for own in (net.weights if own_biases else net.parameters())]

    def _new_learner(self, count: int) -> Learner:
        config, views = self.config, (self.actor_view, self.critic_view)
        copies = {"none": (count, count), "weights": (1, count)}.get(config.sharing, (1, 1))
        learner: Learner
        if config.learner == "sac":
            learner = SAC(count, copies, views, self.actions, Squashed(config.noise_memory), config, self.generator)
        else:
            first_noise = config.last_noise if self.gait and self.carried else config.first_noise
            policy = Gaussian(first_noise, config.last_noise, config.noise_memory)
            learner = PPO(count, copies, views, self.actions, policy, config, self.generator)
        for network in learner.networks[:3]:  # those that read a view
            if self.gait:
                network.weights[0][:, -self.gait.code_width :].detach().mul_(self.gait.emphasis)
            elif config.sharing == "weights":  # a skill's first biases are its code, which must differ from the start
                network.biases[0].detach().normal_(generator=self.generator)
        return learner
