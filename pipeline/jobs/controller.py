"""Learning a controller on a library's skills."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np

from wurl.errors import WurlError
from wurl.hrl.controller import MetaTraining
from wurl.pipeline.jobs.base import Job, Step, first_observations
from wurl.pipeline.jobs.environments import chosen_env, report_change, stored_env
from wurl.pipeline.jobs.progress import stderr
from wurl.registry import bundles
from wurl.registry.references import load_library
from wurl.skills.config.environments import NAVIGATION
from wurl.skills.config.options import ControllerTraining, Route, named_modules
from wurl.skills.config.presets import controller_preset, default_name, wants_random_goals
from wurl.skills.envs.navigation import Navigation
from wurl.skills.evaluation.probe import identity
from wurl.skills.evaluation.returns import EPISODES, remembering, score_policy


class ControllerJob(Job):
    kind, metric = "controller", "return"
    config: ControllerTraining
    loop: MetaTraining

    def __init__(self, config: ControllerTraining) -> None:
        assert config.task
        self.library = library = load_library(config.library)
        terms, frame = bundles.skills_of(library).terms, library.metadata.get("frame", "world")
        training = MetaTraining(config, library, terms.read, frame)
        super().__init__(config, training, [library.sha256, identity(config.task, config.task_kwargs)])
        env, kwargs = stored_env(library)
        if config.task == NAVIGATION:
            env, kwargs = attrgetter("env", "env_kwargs")(Route.parse(config.task_kwargs))
        elif config.task == env:
            kwargs = config.task_kwargs
        may_run = named_modules(env, kwargs) <= named_modules(config.task, config.task_kwargs)
        self.env_changed = may_run and report_change(library, config.library, env, kwargs)

    @classmethod
    def resolve(cls, options: ControllerTraining) -> ControllerTraining:
        library = load_library(options.library)
        env, kwargs = stored_env(library)
        if options.goals is not None or wants_random_goals(options, env):
            env, kwargs = chosen_env(library, options.library, options.env, options.env_kwargs)
        elif options.env or options.env_kwargs is not None:
            raise WurlError("env is the body for goals; name a task with --task")
        exact = {"library": str(library.origin or options.library)}  # an alias may move
        name = library.origin.name if library.origin else default_name(env, kwargs)
        return controller_preset(ControllerTraining.parse(options.given() | exact), env, name, kwargs)

    @classmethod
    def from_config(cls, options: Any, config: dict[str, Any]) -> Job:
        return cls(ControllerTraining.parse(config))

    def train(self, step: Step, report: Callable[..., None]) -> None:
        self.chooser = step("meta-ppo", self.loop.train, report)

    def close(self) -> None:
        self.loop.env.close()

    def evaluate(self) -> None:
        stderr.print("Evaluating the exported controller")
        config, task = self.config, self.loop.env.task
        self.model = bundles.build_controller(self.chooser, self.library, config, task)
        chosen: list[np.ndarray] = []
        act = remembering(self.model.act, config.episodes or EPISODES, chosen)
        scores, rollout = score_policy(act, str(config.task), config.task_kwargs, config.seed, config.episodes)
        bundles.check_controller(self.model, self.chooser, self.library, first_observations(task, rollout))
        goals = task.goals[0].tolist() if isinstance(task, Navigation) and not task.drawn else []
        self._record_task(task, scores, rollout, np.stack(chosen, 1), goals=goals, env_changed=self.env_changed)
