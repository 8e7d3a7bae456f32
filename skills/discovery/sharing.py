"""What skills share while they train: within a stage, from one stage to the next, and with a child version."""

import numpy as np
import torch
from torch import Tensor

from wurl.skills.config.options import Pretraining
from wurl.skills.config.parts import part_of
from wurl.skills.discovery.objective import reward_class
from wurl.skills.learners.actor_critic import ActorCritic, Architecture
from wurl.skills.learners.distributions import Gaussian
from wurl.skills.learners.ppo import PPO, PPOConfig
from wurl.skills.learners.sac import SAC, SACConfig
from wurl.skills.models.inputs import CompassInputs, Inputs, heading_frame
from wurl.skills.models.normalisers import Normaliser
from wurl.skills.models.state import Stateful
from wurl.skills.rewards.base import RewardConfig
from wurl.skills.rewards.spaces import skill_codes
from wurl.skills.training.collector import Collector


class Sharing(Stateful):
    saved = ("carried", "actor_inputs", "critic_inputs")

    def __init__(
        self, config: Pretraining, collector: Collector, generator: torch.Generator, kept: dict[str, np.ndarray]
    ) -> None:
        """`kept` is what `arrays` gave for a parent library."""
        rewards = part_of(config, RewardConfig)
        self.config = config
        self.generator = generator
        self.actions = len(collector.low)
        self.codes = skill_codes(rewards, generator.device) if config.sharing == "code" else None
        # A free body's one actor is the same at any yaw, as a steerable network is, and sees its code as a direction.
        self.turned = bool(config.dimensions == 2 and self.codes is not None and collector.env.orientation)
        self.turned &= config.frame == "world" and config.features in ("position", "learned")
        self.actor_inputs = self._inputs(collector, collector.visible)
        anywhere = reward_class(config.method).pays_for_moves(rewards)
        self.critic_inputs = self.actor_inputs if anywhere else self._inputs(collector, collector.used)
        self.carried: list[Tensor] = []
        if kept:
            self._inherit({name: torch.tensor(array, device=generator.device) for name, array in kept.items()})

    @property
    def starts_cold(self) -> bool:
        return self.config.sharing != "none" and not self.carried

    @torch.no_grad()
    def next_learner(self, stage: range) -> ActorCritic:
        if self.codes is not None:
            self.actor_inputs.set_codes(self.codes[stage.start : stage.stop, None])
            self.critic_inputs.set_codes(self.codes[stage.start : stage.stop, None])
        learner = self._new_learner(len(stage))
        for own, carried in zip(self._shared(learner), self.carried, strict=False):
            own.copy_(carried)
        return learner

    @torch.no_grad()
    def start_again(self, learner: ActorCritic, which: Tensor) -> None:
        """Give the skills in the mask `which` new parameters, apart from those that they share."""
        fresh = self._new_learner(learner.count).actor.parameters()
        first = len(learner.actor.weights) if self.config.sharing == "weights" else 0
        for own, new in zip(learner.actor.parameters()[first:], fresh[first:], strict=True):
            own[which] = new[which]

    def keep(self, learner: ActorCritic) -> None:
        self.carried = [own.detach() for own in self._shared(learner)]

    def arrays(self) -> dict[str, np.ndarray]:
        """What lets a child version's skills start warm. Codes change with the number of skills, so they do not."""
        if self.codes is not None or not self.carried:
            return {}
        found = {f"parameter_{number}": own for number, own in enumerate(self.carried)}
        for role, normaliser in self._normalisers().items():
            found |= {f"{role}_{name}": torch.as_tensor(value) for name, value in normaliser.state_dict().items()}
        return {name: tensor.cpu().numpy() for name, tensor in found.items()}

    def _inherit(self, kept: dict[str, Tensor]) -> None:
        self.carried = [kept[f"parameter_{number}"] for number in range(len(kept)) if f"parameter_{number}" in kept]
        for role, normaliser in self._normalisers().items():
            state = {name: kept[f"{role}_{name}"] for name in normaliser.saved}
            normaliser.load_state_dict(state | {"count": int(state["count"])})

    def _normalisers(self) -> dict[str, Normaliser]:
        return {"actor": self.actor_inputs.normaliser, "critic": self.critic_inputs.normaliser}

    def _inputs(self, collector: Collector, columns: list[int]) -> Inputs:
        if self.turned and columns is collector.visible:
            return CompassInputs(*heading_frame(collector.env, columns), collector.device)
        columns, frame = heading_frame(collector.env, columns) if self.config.frame == "body" else (columns, None)
        return Inputs(columns, collector.device, frame, 0 if self.codes is None else self.codes.shape[1])

    def _shared(self, learner: ActorCritic) -> list[Tensor]:
        """A skill's own biases are not among them, or each new skill would start as a twin."""
        if self.config.sharing == "none":
            return []
        own_biases = self.config.sharing == "weights"
        return [own for net in learner.networks for own in (net.weights if own_biases else net.parameters())]

    def _new_learner(self, count: int) -> ActorCritic:
        config = self.config
        copies = {"none": (count, count), "weights": (1, count)}.get(config.sharing, (1, 1))
        shape = Architecture(self.actor_inputs, self.critic_inputs, self.actions, count, copies)
        learner: ActorCritic
        if config.learner == "sac":
            learner = SAC(shape, part_of(config, SACConfig), self.generator)
        else:
            noise = Gaussian(config.first_noise, config.last_noise, config.noise_memory)
            learner = PPO(shape, noise, part_of(config, PPOConfig), self.generator)
        if config.sharing == "weights":  # a skill's first biases are its code, which must differ from the start
            for network in learner.networks[:3]:  # those that read the state
                network.biases[0].detach().normal_(generator=self.generator)
        return learner
