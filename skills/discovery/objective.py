"""What skills maximise: an intrinsic reward in the space of the features, and the shaping terms."""

import pkgutil
from typing import NamedTuple

import torch
from torch import Tensor

from wurl.skills.config.methods import METHODS
from wurl.skills.config.options import Pretraining
from wurl.skills.config.parts import part_of
from wurl.skills.envs.rollout import Rollout
from wurl.skills.models.normalisers import RewardScale
from wurl.skills.models.state import Stateful
from wurl.skills.rewards.base import Reward, RewardConfig, Steps, Widths
from wurl.skills.rewards.metra import along_codes
from wurl.skills.rewards.shaping import CostConfig, Term, shaping_terms
from wurl.skills.rewards.spaces import Space, Temporal
from wurl.skills.training.collector import Collector

CODES_LEAD = 0.4  # share of a stage with learned features
REST = "rest"


class Rewarded(NamedTuple):
    rollout: Rollout  # with the total as its reward
    intrinsic: str  # the name of the term that sets the skills apart
    unscaled: Tensor  # that term's mean in its own unit
    terms: dict[str, Tensor]  # [simulations, time] each, weighted


def reward_class(method: str) -> type[Reward]:
    return pkgutil.resolve_name(METHODS[method].reward)


def paid(
    rollout: Rollout, terms: dict[str, Tensor], shaping: list[Term], discount: float
) -> tuple[Rollout, dict[str, Tensor]]:
    """The rollout with the sum of these terms and the shaping ones as its reward, and all of them by name."""
    terms = terms | {term.name: term.weight * term(rollout) for term in shaping}
    # An ending that is no failure must not cost the rewards still to come, so it counts as a time limit does.
    rollout = rollout._replace(
        reward=sum(terms.values()) * (1 - discount),  # type: ignore[arg-type]
        terminated=rollout.terminated & rollout.fallen,
        truncated=rollout.done,
    )
    return rollout, terms


class Objective(Stateful):
    saved = ("reward", "shaping", "scale", "move_scale", "start")

    def __init__(
        self,
        config: Pretraining,
        collector: Collector,
        count: int,
        rests: bool,
        space: Space,
        generator: torch.Generator,
    ) -> None:
        """If `rests`, the last of the `count` skills is rewarded for standing still."""
        env = collector.env
        self.config = config
        self.collector = collector
        self.rests = rests
        self.space = space
        self.whole_episodes = config.rollout_steps >= env.time_limit
        # A pool of episodes that scatter is far from every skill, so where it can, each episode answers for itself.
        self.groups = count, env.size // count if self.whole_episodes else 1
        widths = Widths(space.width, len(collector.visible))
        self.reward = reward_class(config.method)(part_of(config, RewardConfig), widths, generator)
        self.shaping = shaping_terms(part_of(config, CostConfig), env)
        self.scale = RewardScale()
        self.move_scale = RewardScale()
        self.start = collector.features(env.state)[None]
        self.visible = torch.tensor(collector.visible, device=collector.device)

    def others(self, earlier: Tensor) -> Tensor:
        """With no skill to move away from, a lone first one leaves the start."""
        return earlier if len(earlier) or self.groups[0] > 1 else self.start

    def __call__(self, rollout: Rollout, earlier: Tensor, progress: float) -> Rewarded:
        """`earlier` [j, m, d] holds raw features of the finished skills."""
        before = self._grouped(self.collector.features(rollout.state))
        after = self._grouped(self.collector.features(rollout.next_state))
        name, unscaled, earned = self._intrinsic(rollout, before, self._speed_limited(before, after), earlier, progress)
        if self.config.centre:
            earned = earned - earned.mean((1, 2), keepdim=True)
        terms = {name: self.scale(earned)}
        if self.rests:
            terms[name][-1] = 0
            terms[REST] = torch.zeros_like(earned)
            terms[REST][-1] = -self.move_scale((self.space(after) - self.space(before)).norm(dim=-1))[-1]
        terms = {key: term.reshape_as(rollout.reward) for key, term in terms.items()}
        rollout, terms = paid(rollout, terms, self.shaping, self.config.discount)
        return Rewarded(rollout, name, unscaled, terms)

    def _intrinsic(
        self, rollout: Rollout, before: Tensor, after: Tensor, earlier: Tensor, progress: float
    ) -> tuple[str, Tensor, Tensor]:
        space = self.space
        name = self.config.method
        codes = None
        if isinstance(space, Temporal) and not METHODS[name].learns_features:
            # Distances in an embedding that shows nothing yet would leave the skills in two clumps, so codes lead.
            space.follows = progress >= CODES_LEAD
            codes = None if space.follows else space.first_codes[len(earlier) :][: self.groups[0]]
        space.fit(before, after, earlier)
        observed = self._grouped(rollout.state.index_select(-1, self.visible))
        steps = Steps(space(before), space(after), space(self.others(earlier)), observed, rollout.done)
        name, earned = (name, self.reward(steps)) if codes is None else ("metra", along_codes(steps, codes))
        unscaled = earned.mean()
        if self.groups[1] > 1:  # what all of a skill's episodes earn at the same step is no reason to prefer one
            earned = earned - earned.mean(1, keepdim=True)
        return name, unscaled, earned

    def _speed_limited(self, before: Tensor, after: Tensor) -> Tensor:
        """A step that is k times too long counts as 1 / k of the longest."""
        if not self.config.top_speed:
            return after
        longest = self.config.top_speed * (self.collector.env.control_period or 1)
        return before.lerp(after, (longest / (after - before).norm(dim=-1, keepdim=True)).clamp_max(1) ** 2)

    def _grouped(self, values: Tensor) -> Tensor:
        return values.reshape(*self.groups, -1, values.shape[-1])
