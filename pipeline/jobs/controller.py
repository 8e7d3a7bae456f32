"""Learning a controller on a library's skills."""

import numpy as np

from wurl.errors import WurlError
from wurl.hrl.controller import MetaTraining
from wurl.pipeline.jobs.base import Job, Step, first_observations
from wurl.pipeline.jobs.environments import body_of, chosen_env, report_change, stored_env, withheld
from wurl.pipeline.jobs.fingerprints import identity
from wurl.pipeline.jobs.progress import Monitor
from wurl.registry import bundles
from wurl.registry.references import load_library
from wurl.skills.config.environments import NAVIGATION
from wurl.skills.config.options import ControllerTraining, named_modules
from wurl.skills.config.resolve import wants_goals
from wurl.skills.envs.navigation import Navigation
from wurl.skills.envs.survey import default_name, resolved_controller
from wurl.skills.evaluation.returns import EPISODES, judge_policy, remembering, score_policy


class ControllerJob(Job):
    kind = "controller"
    metric = "return"
    config: ControllerTraining
    loop: MetaTraining

    def __init__(self, config: ControllerTraining) -> None:
        assert config.task
        self.library = library = load_library(config.library)
        training = MetaTraining(config, library, bundles.skills_of(library).terms.read, library.metadata["frame"])
        super().__init__(config, training, [library.sha256, identity(config.task, config.task_kwargs)])
        env, kwargs = stored_env(library)
        if config.task == NAVIGATION:
            env, kwargs = body_of(config.task, config.task_kwargs)
        elif config.task == env:
            kwargs = config.task_kwargs
        may_run = not withheld(kwargs) and named_modules(env, kwargs) <= named_modules(config.task, config.task_kwargs)
        self.env_changed = may_run and report_change(library, config.library, env, kwargs)

    @classmethod
    def resolve(cls, options: ControllerTraining) -> ControllerTraining:
        library = load_library(options.library)
        env, kwargs = stored_env(library)
        if wants_goals(options, env):
            env, kwargs = chosen_env(library, options.library, options.env, options.env_kwargs)
        elif options.env or options.env_kwargs is not None:
            raise WurlError("env is the body for goals; name a task with --task")
        elif options.task == NAVIGATION and withheld(kwargs):
            env, kwargs = body_of(options.task, options.task_kwargs)
        name = library.origin.name if library.origin else default_name(env, kwargs)
        return resolved_controller(options, env, kwargs, name, library.metadata.get("position"))

    def train(self, step: Step, monitor: Monitor) -> None:
        self.chooser = step("meta-ppo", self.loop.train, monitor.log)

    def evaluate(self) -> None:
        config = self.config
        task = self.loop.env.task
        self.model = bundles.build_controller(self.chooser, self.library, config, task)
        chosen: list[np.ndarray] = []
        act = remembering(self.model.act, config.episodes or EPISODES, chosen)
        scores, rollout = score_policy(act, str(config.task), config.task_kwargs, config.seed, config.episodes)
        bundles.check_controller(self.model, self.chooser, self.library, first_observations(task, rollout))
        goals = task.goals[0].tolist() if isinstance(task, Navigation) and not task.drawn else []
        judged = judge_policy(rollout, str(config.task), config.task_kwargs, config.seed)
        skills = np.stack(chosen, 1)
        self._record_task(task, scores, rollout, skills, goals=goals, env_changed=self.env_changed, **judged)
