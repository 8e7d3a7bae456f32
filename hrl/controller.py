"""Meta-PPO: the skills' own PPO, choosing a skill every `horizon` steps."""

from collections.abc import Callable

import torch

from wurl.hrl.library import Skills
from wurl.hrl.skill_env import SkillEnv
from wurl.skills.config.options import ControllerTraining
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.columns import visible_columns
from wurl.skills.envs.navigation import Navigation
from wurl.skills.envs.rollout import Rollout
from wurl.skills.learners.base import Behaviour
from wurl.skills.learners.policies import Categorical
from wurl.skills.learners.ppo import PPO
from wurl.skills.models.frozen import Frozen
from wurl.skills.models.inputs import View, heading_frame
from wurl.skills.training.budget import Budget, Span
from wurl.skills.training.collector import check_rewards, collect
from wurl.skills.training.loop import Returns, RewardScale, torch_threads, train


class MetaTraining:
    """Making one checks that the skills suit the task, and trains nothing."""

    def __init__(self, config: ControllerTraining, skills: Skills, skills_see: list[int], frame: str = "world") -> None:
        assert config.task is not None
        self.config, self.budget = config, Budget(config)
        task = make_env(config.task, config.task_kwargs, config.simulations, config.seed)
        self.env = SkillEnv(task, skills, config.horizon, config.discount, config.guidance, config.skill_columns)
        visible = visible_columns(task, config.ignore)
        task.observe_only({*visible, *(self.env.columns[column] for column in skills_see)}, rewarded=True)
        # Even a controller that is blind to the goal learns sooner from a critic that is not.
        judged = [column for column in range(task.observation_size) if column not in task.contact_columns]
        views = View(visible, task.device), View(judged, task.device)
        if frame == "body" and isinstance(
            task, Navigation
        ):  # such skills are chosen by where the goal is from the body
            (visible, facing), (judged, _) = heading_frame(task, visible), heading_frame(task, judged)
            views = View(visible, task.device, facing), View(judged, task.device, facing)
        self.generator = generator = torch.Generator().manual_seed(config.seed)
        self.learner = PPO(1, (1, 1), views, len(skills), Categorical(config.entropy), config, generator)
        self.scale, self.span, self.returns = RewardScale(), Span(self.budget, 1), Returns(task)

    def train(self, report: Callable[[float], None] = lambda reward: None) -> Frozen:
        """A network that scores each skill. After each rollout, `report` hears the mean return of recent episodes."""
        config, env, scale = self.config, self.env, self.scale

        def gather(behaviour: Behaviour) -> Rollout:
            self.budget.steps += config.rollout_steps * config.horizon * env.size
            rollout = check_rewards(collect(env, behaviour, config.rollout_steps), str(config.task))
            report(self.returns(torch.stack(list(env.earned), 1), rollout))
            env.earned.clear()
            return rollout._replace(reward=scale(rollout.reward) * (1 - config.discount**config.horizon))

        with torch_threads(), self.budget.running():
            if not self.budget.steps:
                self.returns.stagger(env.task)
                env.state = env.task.state
                self.learner.watch(gather(self.learner.behaviour(0)))
            train(self.learner, env, self.budget, gather, self.span)
        env.close()
        return self.learner.actor_view.freeze(self.learner.actor, 1)
