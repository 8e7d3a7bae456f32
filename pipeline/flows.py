"""The Prefect flows. Each takes its command's options as flat parameters."""

import inspect
import os
import sys
from collections.abc import Callable
from typing import Any

from prefect import Flow, flow, task
from prefect.cache_policies import NO_CACHE

from wurl.pipeline.jobs import ControllerJob, Job, LibraryJob, PolicyJob, Result, plan_pipeline
from wurl.skills.guided.options import Exploring, Imitating, TrustRegionTraining
from wurl.skills.options import ControllerTraining, Options, Pipeline, Pretraining


def _flow(name: str, model: type[Options]) -> Callable[[Callable[[Any], Result]], Flow]:
    """Prefect replaces a nested parameter whole when one key of it is given, so each option is one of its own."""

    def decorate(body: Callable[[Any], Result]) -> Flow:
        def flat(**parameters: Any) -> Result:
            if folder := os.environ.get("WURL_WORKING_FOLDER"):  # a worker runs each flow in a folder that it deletes
                os.chdir(folder)
                sys.path.append(folder)
            return body(model.parse(parameters))

        fields = model.model_fields
        flat.__annotations__ = {key: _parameter_type(field.annotation) for key, field in fields.items()}
        flat.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            [
                inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
                for key, annotation in flat.__annotations__.items()
            ]
        )
        flat.__doc__ = "Args:\n" + "\n".join(f"    {key}: {field.description}" for key, field in fields.items())
        flat.__doc__ = f"{model.__doc__}\n\n{flat.__doc__}"
        flat.__name__ = flat.__qualname__ = body.__name__
        return flow(name=name, description=model.__doc__, validate_parameters=False, persist_result=False)(flat)

    return decorate


def _parameter_type(annotation: Any) -> Any:
    """Numbers are checked as soon as a run is asked for. The rest have several spellings, which the flow sorts out."""
    return annotation | None if annotation in (int, float) else Any


def _task(name: str, step: Callable[..., Any], *arguments: Any) -> Any:
    """Run a step as a task. Its arguments stay out of Prefect's sight, which would walk through and hash them."""
    return task(name=name, cache_policy=NO_CACHE, persist_result=False)(lambda: step(*arguments))()


def _finish(job: Job) -> Result:
    _task("evaluate", job.evaluate)
    return _task("register", job.register)


def _train_and_finish(name: str, job: ControllerJob | PolicyJob) -> Result:
    with job.running():
        with job.tracking() as report:
            _task(name, job.train, report)
        return _finish(job)


@_flow("pretrain-skills", Pretraining)
def pretrain_skills(options: Pretraining) -> Result:
    job = LibraryJob(options)
    with job.running():
        with job.tracking() as report:
            for number in range(len(job.growth.stages)):
                _task(f"stage-{number + 1}", job.train_stage, number, report)
        return _finish(job)


@_flow("train-controller", ControllerTraining)
def train_controller(options: ControllerTraining) -> Result:
    return _train_and_finish("meta-ppo", ControllerJob(options))


@_flow("skill-pipeline", Pipeline)
def skill_pipeline(options: Pipeline) -> Result:
    first, second = plan_pipeline(options)
    library = pretrain_skills(**first.given())
    return {"library": library, "controller": train_controller(library=library["reference"], **second)}


@_flow("wd-es", Exploring)
def wd_es(options: Exploring) -> Result:
    return _train_and_finish("es", PolicyJob(options))


@_flow("wd-trpo", TrustRegionTraining)
def wd_trpo(options: TrustRegionTraining) -> Result:
    return _train_and_finish("trpo", PolicyJob(options))


@_flow("wd-imitation", Imitating)
def wd_imitation(options: Imitating) -> Result:
    return _train_and_finish("imitate", PolicyJob(options))
