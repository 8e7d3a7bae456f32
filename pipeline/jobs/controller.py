"""Learning a controller on a library's skills."""

import numpy as np

from wurl.errors import WurlError
from wurl.hrl.controller import MetaTraining
from wurl.hrl.goal import GoalTraining
from wurl.hrl.library import Interface, is_unnamed
from wurl.hrl.matching import Place, interface_of, task_columns
from wurl.hrl.repertoire import takes_goal
from wurl.pipeline.jobs.base import Job, Step, first_observations
from wurl.pipeline.jobs.environments import body_of, chosen_env, report_change, stored_env, withheld
from wurl.pipeline.jobs.fingerprints import identity
from wurl.pipeline.jobs.progress import Monitor
from wurl.registry import bundles
from wurl.registry.exports import layout_of
from wurl.registry.references import load_library
from wurl.registry.runtime import Library
from wurl.skills.config.arguments import encode
from wurl.skills.config.controllers import wants_goals, with_task
from wurl.skills.config.environments import NAVIGATION, record
from wurl.skills.config.findings import Fit
from wurl.skills.config.options import ControllerTraining, Pretraining, Route, named_modules
from wurl.skills.config.resolve import TRAVEL
from wurl.skills.envs.navigation import Navigation
from wurl.skills.envs.survey import default_name, resolved, resolved_controller
from wurl.skills.evaluation.returns import EPISODES, judge_policy, remembering, score_policy


class ControllerJob(Job):
    kind = "controller"
    metric = "return"
    config: ControllerTraining
    loop: MetaTraining | GoalTraining

    def __init__(self, config: ControllerTraining) -> None:
        assert config.task
        self.library = library = load_library(config.library)
        task = config.task, config.task_kwargs
        source = bundles.source_of(library)
        training: MetaTraining | GoalTraining
        if config.hindsight and not config.commands and _fit(library, config).takes_goal:
            given = {"env": config.task, "env_kwargs": encode(config.task_kwargs), "steering": "places"}
            training = GoalTraining(config, source, resolved(Pretraining.parse(given)))
        else:
            training = MetaTraining(config, source, bundles.playable)
        super().__init__(config, training, [library.sha256, identity(*task)])
        stored = stored_env(library)
        home = _if_named(body_of(*task) if config.task in (NAVIGATION, stored[0]) else stored, config)
        self.env_changed = bool(home and report_change(library, config.library, *home))

    @classmethod
    def resolve(cls, options: ControllerTraining) -> ControllerTraining:
        library = load_library(options.library)
        env, kwargs = stored_env(library)
        names_env = options.env or options.env_kwargs is not None
        if wants_goals(options, env) or (not options.task and (names_env or not record(env).task)):
            env, kwargs = chosen_env(library, options.library, options.env, options.env_kwargs)
        elif names_env:
            raise WurlError("env is the skills' own environment, for goals or as the task; with a task, leave it out")
        elif options.task == NAVIGATION and withheld(kwargs):
            env, kwargs = body_of(options.task, options.task_kwargs)
        body = Route.parse({"env": env, "env_kwargs": encode(kwargs), "position": library.metadata.get("position")})
        options = with_task(options, body)
        task = str(options.task), options.task_kwargs
        home = _if_named(stored_env(library), options)
        columns = task_columns(Interface.of(library), home, task, options.skill_columns)
        name = library.origin.name if library.origin else default_name(env, kwargs)
        options = options.parse({"name": f"{name}-controller"} | options.given() | {"skill_columns": columns})
        return resolved_controller(options, body, _fit(library, options))

    def train(self, step: Step, monitor: Monitor) -> None:
        self.result = step({"ppo": "meta-ppo", "q": "q-learning"}[self.config.learner], self.loop.train, monitor.log)

    def evaluate(self) -> None:
        config = self.config
        task = self.loop.task
        self.model = bundles.build_controller(self.result, self.library, config, task)
        chosen: list[np.ndarray] = []
        act = remembering(self.model.act, config.episodes or EPISODES, chosen)
        scores, rollout = score_policy(act, str(config.task), config.task_kwargs, config.seed, config.episodes)
        bundles.check_controller(self.model, self.result, first_observations(task, rollout))
        goals = task.goals[0].tolist() if isinstance(task, Navigation) and not task.drawn else []
        judged = judge_policy(rollout, str(config.task), config.task_kwargs, config.seed)
        skills = np.stack(chosen, 1)
        self._record_task(task, scores, rollout, skills, goals=goals, env_changed=self.env_changed, **judged)


def _if_named(place: Place, options: ControllerTraining) -> Place | None:
    """Unless making it would import a module that the user did not name, or it lacks its arguments."""
    named = named_modules(str(options.task), options.task_kwargs)
    return place if not withheld(place[1]) and named_modules(*place) <= named else None


def _fit(library: Library, options: ControllerTraining) -> Fit:
    metadata = library.metadata
    names = dict(zip(options.skill_columns, Interface.of(library).names, strict=True))
    own = {column: name for column, name in names.items() if name.startswith(("qpos.", "qvel."))}
    is_free = any(name.endswith("[6]") for name in own.values())  # only a free joint has seven coordinates
    task = interface_of((str(options.task), options.task_kwargs))
    return Fit(
        travels=layout_of(metadata)["steering"] == "velocities" or bool(own and metadata["features"] in TRAVEL),
        period=metadata.get("control_period"),
        takes_goal=takes_goal(metadata.get("command_space", {}).get("names", []), task.names),
        unneeded=[column for column, name in names.items() if own and is_unnamed(name)],
        limbs=[column for column, name in own.items() if is_free and not name.endswith("]")],
    )
