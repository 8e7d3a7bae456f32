"""A controller that chooses what to run every `horizon` steps, by meta-PPO or by Q-learning."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from wurl.hrl.library import Skills
from wurl.hrl.repertoire import Source, repertoire_of
from wurl.hrl.skill_env import SkillEnv
from wurl.skills.config.options import ControllerTraining
from wurl.skills.config.parts import part_of
from wurl.skills.envs.base import BatchEnv, named_columns
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.columns import visible_columns
from wurl.skills.envs.navigation import Navigation
from wurl.skills.envs.rollout import Rollout
from wurl.skills.evaluation.returns import successes
from wurl.skills.learners.actor_critic import Architecture
from wurl.skills.learners.base import Behaviour, Diagnostics
from wurl.skills.learners.distributions import Categorical
from wurl.skills.learners.ppo import PPO, PPOConfig
from wurl.skills.learners.q import DoubleQ, QConfig
from wurl.skills.models.frozen import Frozen
from wurl.skills.models.inputs import Inputs, heading_frame
from wurl.skills.models.normalisers import RewardScale
from wurl.skills.models.ramps import GoalInputs
from wurl.skills.models.state import Stateful
from wurl.skills.rewards.reaching import Nearing
from wurl.skills.training.budget import Budget, Span
from wurl.skills.training.collector import collect
from wurl.skills.training.hardware import torch_threads
from wurl.skills.training.loop import Log, no_log, train
from wurl.skills.training.returns import Returns

SOLVED_BY = 0.6  # share of the budget after which it should mostly succeed. Until it does, the budget grows
MOSTLY = 0.75
LONGEST = 900  # seconds, towards which it grows at most

Playable = Callable[[Frozen, BatchEnv], Skills]  # from policies of a task's observation to a quick way to run them


class Trained(NamedTuple):
    chooser: Frozen  # which scores each of the policies
    policies: Frozen
    extras: list[dict[str, Any]]  # what those after the skills are


class MetaTraining(Stateful):
    """Making one trains nothing."""

    saved = ("learner", "scale", "returns", "success", "span", "env", "budget", "generator")

    def __init__(self, config: ControllerTraining, source: Source, playable: Playable) -> None:
        assert config.task is not None
        self.config = config
        self.budget = Budget(config.steps, config.minutes, config.overtime)
        self.generator = torch.Generator().manual_seed(config.seed)
        aside = config.learner == "q"
        self.task = task = make_env(config.task, config.task_kwargs, config.simulations, config.seed, aside=aside)
        self.repertoire = repertoire_of(source, list(config.skill_columns), task, config.commands, config.primitives)
        policies = self.repertoire.policies
        self.env = SkillEnv(task, playable(policies, task), config.horizon, config.discount, config.guidance)
        visible = visible_columns(task, config.ignore)
        task.observe_only({*visible, *policies.terms.read}, rewarded=True)

        def inputs(columns: list[int]) -> Inputs:
            turned = source.frame == "body" and isinstance(task, Navigation)  # the goal counts as the body sees it
            columns, facing = heading_frame(task, columns) if turned else (columns, None)
            return Inputs(columns, task.device, facing)

        self.learner: PPO | DoubleQ
        if config.learner == "q":
            goal = named_columns(task, "achieved_goal"), named_columns(task, "desired_goal")
            hindsight = Nearing(*goal) if config.hindsight else None
            seen = GoalInputs(visible, hindsight.sides, self.generator) if hindsight else inputs(visible)
            self.learner = DoubleQ(seen, self.repertoire.likeness, hindsight, part_of(config, QConfig), self.generator)
        else:
            # Even a controller that is blind to the goal learns sooner from a critic that is not.
            privileged = [column for column in range(task.observation_size) if column not in task.contact_columns]
            shape = Architecture(inputs(visible), inputs(privileged), len(policies))
            self.learner = PPO(shape, Categorical(config.entropy), part_of(config, PPOConfig), self.generator)
        self.scale = RewardScale()
        self.span = Span(self.budget, 1)
        self.returns = Returns(task)
        self.success = 0.0

    def train(self, log: Log = no_log) -> Trained:
        env = self.env
        with torch_threads(), self.budget.running():
            if not self.budget.steps and isinstance(self.learner, PPO):
                self.returns.stagger(env.task)
                env.state = env.task.state
                self.learner.update_normalisers(self._gather(self.learner.behaviour(0), 0)[0])
            train(self.learner, env, self.budget, self._gather, self.span, self.config.draft, log)
        env.close()
        return Trained(self.learner.scores(), self.repertoire.policies, self.repertoire.extras)

    def _gather(self, behaviour: Behaviour, progress: float) -> tuple[Rollout, Diagnostics]:
        config = self.config
        self.budget.steps += config.rollout_steps * config.horizon * self.env.size
        rollout = collect(self.env, behaviour, config.rollout_steps).checked()
        earned, guided = torch.stack(list(self.env.terms), 2)
        self.env.terms.clear()
        diagnostics: Diagnostics = {"return": self.returns(earned, rollout)}
        if config.hindsight:
            return rollout, diagnostics | {"success_rate": self._stretch_unless_solved(rollout)}
        steps = rollout.duration.sum()
        diagnostics |= {"reward/task": earned.sum() / steps, "reward/guidance": guided.sum() / steps}
        if isinstance(self.learner, PPO):
            rollout = rollout._replace(reward=self.scale(rollout.reward) * (1 - config.discount**config.horizon))
        return rollout, diagnostics

    def _stretch_unless_solved(self, rollout: Rollout) -> float:
        """The recent success rate of the simulations that explore least."""
        succeeded = successes(rollout)
        if not self.success and succeeded.isnan().all():  # the task may know no success
            return self.success
        self.success += 0.3 * (float(succeeded[: max(1, self.env.size // 2)].nan_to_num(0).mean()) - self.success)
        has_time = self.budget.may_stretch and self.budget.seconds < SOLVED_BY * LONGEST
        if has_time and self.budget.progress > SOLVED_BY and self.success < MOSTLY:
            self.budget.stretch(SOLVED_BY)
        return self.success
