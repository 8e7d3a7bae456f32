"""Meta-PPO: the skills' own PPO, choosing a skill every `horizon` steps."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from wurl.errors import WurlError
from wurl.hrl.library import Skills
from wurl.hrl.skill_env import SkillEnv
from wurl.skills.budget import Budget
from wurl.skills.collector import Rollout, collect, stagger
from wurl.skills.envs.catalog import make_env
from wurl.skills.frozen import Frozen
from wurl.skills.learners.policies import Categorical
from wurl.skills.learners.ppo import PPO, Behaviour
from wurl.skills.options import HELD_OUT, ControllerTraining
from wurl.skills.training import RewardScale, few_torch_threads, train
from wurl.skills.views import View, visible_columns

EPISODES = 50

# (observations, controller states) -> (actions, next controller states), as in an exported controller
Control = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


class MetaTraining:
    """Making one checks that the skills suit the task, and trains nothing."""

    def __init__(self, config: ControllerTraining, skills: Skills, skills_see: list[int]) -> None:
        assert config.task is not None
        self.config, self.budget = config, Budget(config)
        task = make_env(config.task, config.task_kwargs, config.simulations, config.seed)
        self.env = SkillEnv(task, skills, config.horizon, config.discount, config.guidance)
        visible = visible_columns(task, config.ignore)
        task.observe_only({*visible, *skills_see})
        # Even a controller that is blind to the goal learns sooner from a critic that is not.
        judged = [column for column in range(task.observation_size) if column not in task.contact_columns]
        views = View(visible, task.device), View(judged, task.device)
        generator = torch.Generator().manual_seed(config.seed)
        self.learner = PPO(1, (1, 1), views, len(skills), Categorical(config.entropy), config, generator)

    def train(self, report: Callable[[float], None] = lambda reward: None) -> Frozen:
        """A network that scores each skill. After each rollout, `report` hears the mean training reward a step."""
        config, env, scale = self.config, self.env, RewardScale()

        def gather(behaviour: Behaviour) -> Rollout:
            self.budget.steps += config.rollout_steps * config.horizon * env.size
            rollout = collect(env, behaviour, config.rollout_steps)
            if not rollout.reward.isfinite().all():
                raise WurlError(f"{config.task} returned a reward of NaN or infinity")
            report(float(rollout.reward.sum() / rollout.duration.sum()))
            return rollout._replace(reward=scale(rollout.reward) * (1 - config.discount**config.horizon))

        with few_torch_threads(), self.budget.running():
            stagger(env.task)
            env.state = env.task.state
            self.learner.watch(gather(self.learner.behaviour(0)))
            train(self.learner, env, gather, self.budget.until(1))
        env.close()
        return self.learner.actor_view.freeze(self.learner.actor, 1)


def score_controller(control: Control, task_id: str, task_kwargs: dict, seed: int) -> tuple[dict[str, float], Rollout]:
    """The task's own undiscounted return on fresh episodes, and those episodes."""
    task = make_env(task_id, task_kwargs, EPISODES, seed + HELD_OUT)
    memory = np.zeros((EPISODES, 2), np.int64)

    def policy(state: Tensor) -> Tensor:
        nonlocal memory
        action, memory = control(state[:, : task.observation_size].numpy(), memory)
        return torch.from_numpy(action)

    rollout = collect(task, policy, task.time_limit)
    task.close()
    live = rollout.in_first_episode
    returns = (rollout.reward.double() * live).sum(1)
    scores = {"return": returns.mean(), "return_std": returns.std(), "episode_steps": live.sum(1).double().mean()}
    return {name: score.item() for name, score in scores.items()}, rollout
