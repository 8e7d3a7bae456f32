"""Meta-PPO: the skills' own PPO, choosing a skill every `horizon` steps."""

import torch

from wurl.hrl.library import Skills
from wurl.hrl.skill_env import SkillEnv
from wurl.skills.config.options import ControllerTraining
from wurl.skills.config.parts import part_of
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.columns import visible_columns
from wurl.skills.envs.navigation import Navigation
from wurl.skills.envs.rollout import Rollout
from wurl.skills.learners.actor_critic import Architecture
from wurl.skills.learners.base import Behaviour, Diagnostics
from wurl.skills.learners.distributions import Categorical
from wurl.skills.learners.ppo import PPO, PPOConfig
from wurl.skills.models.frozen import Frozen
from wurl.skills.models.inputs import Inputs, heading_frame
from wurl.skills.models.normalisers import RewardScale
from wurl.skills.models.state import Stateful
from wurl.skills.training.budget import Budget, Span
from wurl.skills.training.collector import collect
from wurl.skills.training.hardware import torch_threads
from wurl.skills.training.loop import Log, no_log, train
from wurl.skills.training.returns import Returns


class MetaTraining(Stateful):
    """Making one checks that the skills suit the task, and trains nothing."""

    saved = ("learner", "scale", "returns", "span", "env", "budget", "generator")

    def __init__(self, config: ControllerTraining, skills: Skills, skills_see: list[int], frame: str = "world") -> None:
        assert config.task is not None
        self.config = config
        self.budget = Budget(config.steps, config.minutes)
        self.generator = torch.Generator().manual_seed(config.seed)
        task = make_env(config.task, config.task_kwargs, config.simulations, config.seed)
        self.env = SkillEnv(task, skills, config.horizon, config.discount, config.guidance, config.skill_columns)
        visible = visible_columns(task, config.ignore)
        task.observe_only({*visible, *(self.env.columns[column] for column in skills_see)}, rewarded=True)

        def inputs(columns: list[int]) -> Inputs:
            turned = frame == "body" and isinstance(task, Navigation)  # then the goal counts as the body sees it
            columns, facing = heading_frame(task, columns) if turned else (columns, None)
            return Inputs(columns, task.device, facing)

        # Even a controller that is blind to the goal learns sooner from a critic that is not.
        privileged = [column for column in range(task.observation_size) if column not in task.contact_columns]
        shape = Architecture(inputs(visible), inputs(privileged), len(skills))
        self.learner = PPO(shape, Categorical(config.entropy), part_of(config, PPOConfig), self.generator)
        self.scale = RewardScale()
        self.span = Span(self.budget, 1)
        self.returns = Returns(task)

    def train(self, log: Log = no_log) -> Frozen:
        """A network that scores each skill."""
        env = self.env
        with torch_threads(), self.budget.running():
            if not self.budget.steps:
                self.returns.stagger(env.task)
                env.state = env.task.state
                self.learner.update_normalisers(self._gather(self.learner.behaviour(0), 0)[0])
            train(self.learner, env, self.budget, self._gather, self.span, self.config.draft, log)
        env.close()
        return self.learner.actor_inputs.freeze(self.learner.actor, 1)

    def _gather(self, behaviour: Behaviour, progress: float) -> tuple[Rollout, Diagnostics]:
        config = self.config
        self.budget.steps += config.rollout_steps * config.horizon * self.env.size
        rollout = collect(self.env, behaviour, config.rollout_steps).checked()
        earned, guided = torch.stack(list(self.env.terms), 2)
        self.env.terms.clear()
        steps = rollout.duration.sum()
        diagnostics = {"reward/task": earned.sum() / steps, "reward/guidance": guided.sum() / steps}
        scaled = rollout._replace(reward=self.scale(rollout.reward) * (1 - config.discount**config.horizon))
        return scaled, {"return": self.returns(earned, rollout), **diagnostics}
