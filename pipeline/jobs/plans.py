"""Which job a command's options stand for, and how `wurl run` splits into two."""

from types import SimpleNamespace
from typing import Any

from wurl.errors import WurlError
from wurl.hrl.library import check_task
from wurl.pipeline import Result
from wurl.pipeline.jobs.base import Job
from wurl.pipeline.jobs.controller import ControllerJob
from wurl.pipeline.jobs.library import ExtensionJob, LibraryJob
from wurl.pipeline.jobs.policy import PolicyJob
from wurl.registry.store import Store
from wurl.skills.config.arguments import encode
from wurl.skills.config.guided import Guided
from wurl.skills.config.options import (
    ControllerTraining,
    Extending,
    Extension,
    Pipeline,
    Pretraining,
    Running,
    body_for_goals,
)
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.survey import resolved, resolved_controller

CONTROLLER_SHARE = 0.25  # of a budget that covers the whole pipeline
JOBS: dict[type[Running], type[Job]] = {
    Extension: ExtensionJob,
    Pretraining: LibraryJob,
    Extending: ExtensionJob,
    ControllerTraining: ControllerJob,
    Guided: PolicyJob,
}


def job_for(options: Running) -> type[Job]:
    return next(job for model, job in JOBS.items() if isinstance(options, model))


def check_options(options: Running) -> None:
    options = plan_pipeline(options)[0] if isinstance(options, Pipeline) else options
    job_for(options).check(options)


def plan_pipeline(options: Pipeline) -> tuple[Pretraining, dict[str, Any]]:
    """The options of both halves, less the controller's library. Checks that the task will suit the skills."""
    given = options.given()
    task_kwargs = given.get("env_kwargs", {}) if options.task == options.env else {}
    second: dict[str, Any] = {"seed": options.seed, "task_kwargs": task_kwargs}
    second |= {
        key: given.pop(key) for key in ("task", "task_kwargs", "goals", "horizon", "skill_columns") if key in given
    }
    second |= {key: given[key] for key in ("experiment", "resume") if key in given}
    second |= encode(body_for_goals(options, second))
    if options.steps:
        second["steps"] = max(1, round(options.steps * CONTROLLER_SHARE))
        given["steps"] = max(1, options.steps - second["steps"])
    if options.minutes:
        second["minutes"] = options.minutes * CONTROLLER_SHARE
        given["minutes"] = options.minutes * (1 - CONTROLLER_SHARE)
    first = resolved(Pretraining.parse(given))
    check_controller_to_come(first, second)
    return first, second


def is_current(result: Result, options: Running) -> bool:
    """Whether a result's version is still registered, and is what these options would train now."""
    job = job_for(options).prepare(options)
    job.close()
    try:
        version = job.store.find(result["reference"])
    except WurlError:
        return False
    return (version.run_id, version.tags.get("fingerprint")) == (result["run_id"], job.fingerprint)


def check_controller_to_come(library: Any, given: dict[str, Any]) -> None:
    """Whether a controller with these options could be trained on a library with those."""
    options = ControllerTraining.parse(given | {"library": library.name})
    controller = resolved_controller(options, library.env, library.env_kwargs, str(library.name), library.position)
    env = make_env(library.env, library.env_kwargs, 1, 0)
    env.close()
    task = make_env(str(controller.task), controller.task_kwargs, 1, 0)
    task.close()
    skills = SimpleNamespace(observation_size=env.observation_size, action_space=env.declared_actions)
    check_task(skills, task.observation_space, task.declared_actions, controller.skill_columns)
    Store().check_name(str(controller.name), "controller")
