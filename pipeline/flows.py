"""The Prefect flows. Each takes its command's options as flat parameters."""

import inspect
import os
import sys
from collections.abc import Callable
from typing import Any

from prefect import Flow, flow, task
from prefect.artifacts import create_link_artifact, create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run
from prefect.settings import PREFECT_UI_URL

from wurl.pipeline import Result
from wurl.pipeline.commands.scoring import evaluate
from wurl.pipeline.compare.comparison import Comparison
from wurl.pipeline.compare.options import Comparing
from wurl.pipeline.jobs.checkpoints import checkpoint_for
from wurl.pipeline.jobs.links import Links
from wurl.pipeline.jobs.plans import is_current, job_for, plan_pipeline
from wurl.pipeline.parameters import FIXED, parameters_of
from wurl.pipeline.services import addresses
from wurl.registry import pages
from wurl.registry.store import store_uris
from wurl.registry.text import markdown_table, plain
from wurl.skills.config import guided
from wurl.skills.config.options import ControllerTraining, Evaluating, Extending, Extension, Pipeline, Pretraining
from wurl.skills.config.parsing import Options, spelled


def _flow(name: str, model: type[Options], body: Callable[[Any], Result]) -> Flow:
    """Prefect replaces a nested parameter whole when one key of it is given, so each option is one of its own."""

    def flat(**parameters: Any) -> Result:
        if folder := os.environ.get("WURL_WORKING_FOLDER"):  # a worker runs each flow in a folder that it deletes
            os.chdir(folder)
            sys.path.append(folder)
        return body(model.parse(parameters))

    keywords = parameters_of(model)
    flat.__annotations__ = {keyword.name: keyword.annotation for keyword in keywords}
    flat.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    described = "\n".join(f"    {key}: {_about(key, model)}" for key in model.model_fields)
    flat.__doc__ = f"{model.__doc__}\n\nArgs:\n{described}"
    flat.__name__ = flat.__qualname__ = name.replace("-", "_")
    return flow(name=name, description=model.__doc__, validate_parameters=False, persist_result=False)(flat)


def _about(option: str, model: type[Options]) -> str:
    field = model.model_fields[option]
    if field.is_required() or option in FIXED or field.default in (None, (), {}):
        return str(field.description)
    return f"{field.description} If left empty, {spelled(field.default)}, or what suits the environment."


def _task(name: str, step: Callable[..., Any], *arguments: Any) -> Any:
    """Run a step as a task. Its arguments stay out of Prefect's sight, which would walk through and hash them."""
    return task(name=name, cache_policy=NO_CACHE, persist_result=False)(lambda: step(*arguments))()


def _links() -> Links:
    page = f"{PREFECT_UI_URL.value() or addresses.prefect_ui()}/runs/flow-run/{flow_run.id}"
    return Links(page, lambda url: create_link_artifact(url, "The MLflow run", "mlflow-run"))


def _train(options: Any) -> Result:
    result = job_for(options).execute(options, _task, _links())
    page = f"{addresses.mlflow_ui(store_uris()[1])}/{pages.version_address(result['reference'])}"
    scores = [[score.meaning, score.value, score.constant_actions] for score in pages.scores(result, ".4g")]
    heading = f"Registered [{plain(result['reference'])}]({page}): {plain(result['headline'])}."
    table = markdown_table([["Score", "Value", "Constant actions"], *scores])
    create_markdown_artifact(f"{heading}\n\nVerdict: {plain(pages.verdict(result))}.\n\n{table}", "version", heading)
    return result


def _train_both(options: Pipeline) -> Result:
    first, second = plan_pipeline(options)
    with checkpoint_for(options) as checkpoint:  # a finished library is not learned again
        library = checkpoint.remember(
            "progress", lambda: pretrain_skills(**first.given()), holds=lambda result: is_current(result, first)
        )
        return {"library": library, "controller": train_controller(library=library["reference"], **second)}


def _evaluate(options: Evaluating) -> Result:
    return _task("evaluate", lambda: evaluate(**options.given()))


def _compare(options: Comparing) -> Result:
    return Comparison(options).execute(_task, _links())


pretrain_skills = _flow("pretrain-skills", Pretraining, _train)
extend_skills = _flow("extend-skills", Extending, _train)
repeat_extension = _flow("extend-skills", Extension, _train)
train_controller = _flow("train-controller", ControllerTraining, _train)
wd_es = _flow("wd-es", guided.Exploring, _train)
wd_trpo = _flow("wd-trpo", guided.TrustRegionTraining, _train)
wd_imitation = _flow("wd-imitation", guided.Imitating, _train)
skill_pipeline = _flow("skill-pipeline", Pipeline, _train_both)
evaluate_skills = _flow("evaluate-skills", Evaluating, _evaluate)
compare_methods = _flow("compare-methods", Comparing, _compare)
