"""The Prefect flows. Each takes its command's options as flat parameters."""

import inspect
import os
import sys
from collections.abc import Callable
from typing import Any

from prefect import Flow, flow, task
from prefect.artifacts import create_link_artifact
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run

from wurl.pipeline import Result
from wurl.pipeline.compare.comparison import Comparison
from wurl.pipeline.compare.options import Comparing
from wurl.pipeline.jobs.checkpoints import checkpoint_for
from wurl.pipeline.jobs.links import Links
from wurl.pipeline.jobs.plans import is_current, job_for, plan_pipeline
from wurl.skills.config.guided import Exploring, Imitating, TrustRegionTraining
from wurl.skills.config.options import (
    ControllerTraining,
    Evaluating,
    Extending,
    Extension,
    Pipeline,
    Pretraining,
    Running,
)
from wurl.skills.config.parsing import Options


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


def _links() -> Links:
    return Links(flow_run.ui_url, lambda url: create_link_artifact(url, "The MLflow run", "mlflow-run"))


def _execute(options: Running) -> Result:
    return job_for(options).execute(options, _task, _links())


@_flow("pretrain-skills", Pretraining)
def pretrain_skills(options: Pretraining) -> Result:
    return _execute(options)


@_flow("extend-skills", Extending)
def extend_skills(options: Extending) -> Result:
    return _execute(options)


@_flow("extend-skills", Extension)
def repeat_extension(options: Extension) -> Result:
    return _execute(options)


@_flow("evaluate-skills", Evaluating)
def evaluate_skills(options: Evaluating) -> Result:
    from wurl.pipeline.commands.scoring import evaluate

    return _task("evaluate", lambda: evaluate(**options.given()))


@_flow("train-controller", ControllerTraining)
def train_controller(options: ControllerTraining) -> Result:
    return _execute(options)


@_flow("skill-pipeline", Pipeline)
def skill_pipeline(options: Pipeline) -> Result:
    first, second = plan_pipeline(options)
    with checkpoint_for(options) as checkpoint:  # a finished library is not learned again
        library = checkpoint.remember(
            "progress", lambda: pretrain_skills(**first.given()), holds=lambda result: is_current(result, first)
        )
        return {"library": library, "controller": train_controller(library=library["reference"], **second)}


@_flow("wd-es", Exploring)
def wd_es(options: Exploring) -> Result:
    return _execute(options)


@_flow("wd-trpo", TrustRegionTraining)
def wd_trpo(options: TrustRegionTraining) -> Result:
    return _execute(options)


@_flow("wd-imitation", Imitating)
def wd_imitation(options: Imitating) -> Result:
    return _execute(options)


@_flow("compare-methods", Comparing)
def compare_methods(options: Comparing) -> Result:
    return Comparison(options).execute(_task, _links())
