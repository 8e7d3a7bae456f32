"""From a rollout to what the learner is paid: the method's reward in its space, scaled, with its costs."""

import torch
from torch import Tensor

from wurl.skills.config.options import Pretraining
from wurl.skills.discovery.gaits import Gait
from wurl.skills.envs.rollout import Rollout
from wurl.skills.rewards.apwd import APWD
from wurl.skills.rewards.base import Reward, Steps
from wurl.skills.rewards.dads import DADS
from wurl.skills.rewards.diayn import DIAYN
from wurl.skills.rewards.metra import METRA
from wurl.skills.rewards.potentials import TF1, TF2
from wurl.skills.rewards.pwd import PWD
from wurl.skills.rewards.spaces import Space, Temporal, skill_codes
from wurl.skills.training.collector import check_rewards
from wurl.skills.training.loop import RewardScale
from wurl.skills.training.sampler import Arena

CODES_LEAD = 0.4  # share of a stage with learned features


class Payment:
    def __init__(
        self,
        config: Pretraining,
        arena: Arena,
        count: int,
        rests: bool,
        space: Space,
        gait: Gait | None,
        generator: torch.Generator,
    ) -> None:
        """If `rests`, the last of the skills is paid to stand still."""
        self.rests, self.move_scale, self.task_scale = rests, RewardScale(), RewardScale()
        self.last_action = torch.zeros(arena.env.size, 1, len(arena.low), device=generator.device)
        self.config, self.arena, self.space, self.gait, self.scale = config, arena, space, gait, RewardScale()
        self.whole_episodes = config.rollout_steps >= arena.env.time_limit
        # A pool of episodes that scatter is far from every skill, so where it can, each episode answers for itself.
        self.groups = count, arena.env.size // count if self.whole_episodes else 1
        self.reward = self._make_reward(generator)
        self.start = arena.features(arena.env.state)[None]

    def others(self, earlier: Tensor) -> Tensor:
        """With no skill to move away from, a lone first one leaves the start."""
        return earlier if len(earlier) or self.groups[0] > 1 else self.start

    def __call__(self, rollout: Rollout, earlier: Tensor, progress: float) -> Rollout:
        """`earlier` [j, m, d] holds raw features of the finished skills."""
        config, arena, space = self.config, self.arena, self.space
        before, after = (self._grouped(arena.features(state)) for state in (rollout.state, rollout.next_state))
        if config.top_speed:
            longest = config.top_speed * (arena.env.control_period or 1)
            after = before.lerp(after, (longest / (after - before).norm(dim=-1, keepdim=True)).clamp_max(1) ** 2)
        reward = self.reward
        if isinstance(space, Temporal) and config.method != "metra":
            # Distances in an embedding that shows nothing yet would leave the skills in two clumps, so codes lead.
            space.follows = progress >= CODES_LEAD
            reward = reward if space.follows else METRA(space.first_codes[len(earlier) :][: self.groups[0]])
        space.fit(before, after, earlier)
        seen = self._grouped(rollout.state[..., arena.visible])
        earned = reward(Steps(space(before), space(after), space(self.others(earlier)), seen, rollout.done))
        if self.groups[1] > 1:  # what all of a skill's episodes earn at the same step is no reason to prefer one
            earned = earned - earned.mean(1, keepdim=True)
        if self.gait:
            earned = self.gait.pay(earned, after - before, progress)
        if config.centre:
            earned = earned - earned.mean((1, 2), keepdim=True)
        earned = self.scale(earned)
        if self.rests:
            earned[-1] = -self.move_scale((space(after) - space(before)).norm(dim=-1))[-1]
        earned = earned.reshape_as(rollout.reward) + self._extras(rollout)
        return rollout._replace(reward=earned * (1 - config.discount))

    def _extras(self, rollout: Rollout) -> Tensor:
        config = self.config
        extras = -config.fall_penalty * rollout.terminated - config.caution * self.arena.env.risk(rollout.next_state)
        if config.smoothness:
            actions = rollout.action.clamp(-1, 1)
            extras = extras - config.smoothness * actions.diff(dim=1, prepend=self.last_action).square().mean(-1)
            self.last_action = actions[:, -1:]
        if config.task_weight:
            reward = check_rewards(rollout, config.env).reward
            extras = extras + config.task_weight * self.task_scale(reward - reward.mean())
        return extras

    def _grouped(self, values: Tensor) -> Tensor:
        return values.reshape(*self.groups, -1, values.shape[-1])

    def _make_reward(self, generator: torch.Generator) -> Reward:
        config, width = self.config, self.space.width
        match config.method.removesuffix("-i"):
            case "apwd":
                return APWD(config, generator, self.gait.tie) if self.gait else APWD(config, generator)
            case "pwd":
                return PWD(config, generator)
            case "tf1":
                return TF1(width, config, generator)
            case "tf2":
                return TF2(width, config, generator)
            case "diayn":
                return DIAYN(width, config, generator)
            case "dads":
                return DADS(width, len(self.arena.visible), config, generator)
        return METRA(skill_codes(config, generator.device))
