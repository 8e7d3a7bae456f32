"""Which job a command's options stand for, and how `wurl run` splits into two."""

from typing import Any

from wurl.errors import WurlError
from wurl.hrl.matching import interface_of, task_columns
from wurl.pipeline import Result
from wurl.pipeline.jobs.base import Job
from wurl.pipeline.jobs.controller import ControllerJob
from wurl.pipeline.jobs.library import ExtensionJob, LibraryJob
from wurl.pipeline.jobs.policy import PolicyJob
from wurl.registry.store import Store
from wurl.skills.config.arguments import encode
from wurl.skills.config.controllers import with_task
from wurl.skills.config.guided import Guided
from wurl.skills.config.options import (
    ControllerTraining,
    Extending,
    Extension,
    Pipeline,
    Pretraining,
    Route,
    Running,
    body_for_controller,
)
from wurl.skills.envs.survey import resolved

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
    second |= encode(body_for_controller(options, second))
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
    home = library.env, library.env_kwargs
    body = Route.parse({"env": library.env, "env_kwargs": encode(library.env_kwargs), "position": library.position})
    options = with_task(options, body)
    task_columns(interface_of(home), home, (str(options.task), options.task_kwargs), options.skill_columns)
    Store().check_name(options.name or f"{library.name}-controller", "controller")
