"""Each command as a Python function with the same options. Heavy imports wait until a command needs them."""

import os
from importlib import import_module
from typing import Any

from wurl.pipeline import Result
from wurl.pipeline.commands.finding import find
from wurl.pipeline.commands.registry import alias, export, import_file, list_versions, show
from wurl.pipeline.commands.scoring import evaluate
from wurl.pipeline.commands.showing import play, report
from wurl.pipeline.compare.options import Comparing
from wurl.skills.config.guided import Exploring, Imitating, TrustRegionTraining
from wurl.skills.config.options import ControllerTraining, Extending, Extension, Pipeline, Pretraining, Running

__all__ = ["alias", "evaluate", "export", "find", "import_file", "list_versions", "play", "report", "show"]


def pretrain(**options: Any) -> Result:
    """Learn, evaluate and register a library of skills. docs/options.md lists the options."""
    return _launch("pretrain_skills", Pretraining.parse(options))


def check(**options: Any) -> Result:
    """Try an environment for a few seconds, with pretrain's options. Nothing is stored."""
    from wurl.skills.discovery.dry_run import dry_run

    return dry_run(Pretraining.parse(options))


def train_controller(library: str | os.PathLike[str], **options: Any) -> Result:
    """Train, evaluate and register a controller on a library's skills."""
    return _launch("train_controller", ControllerTraining.parse(options | {"library": os.fspath(library)}))


def run(**options: Any) -> Result:
    """`pretrain`, then `train_controller`. The result holds both of theirs, as "library" and "controller"."""
    return _launch("skill_pipeline", Pipeline.parse(options))


def es(**options: Any) -> Result:
    """Learn, evaluate and register a policy by Wasserstein-regularised ES. `embedding` may be a function."""
    return _launch("wd_es", Exploring.parse(options))


def trpo(**options: Any) -> Result:
    """The same by TRPO with a Wasserstein trust region."""
    return _launch("wd_trpo", TrustRegionTraining.parse(options))


def imitate(**options: Any) -> Result:
    """The same by imitating `demos`."""
    return _launch("wd_imitation", Imitating.parse(options))


def extend(library: str | os.PathLike[str], **options: Any) -> Result:
    """Add skills to a library, as a new version in which the old ones are unchanged."""
    options |= {"library": os.fspath(library)}
    if options.keys() >= {"method", "learner", "hidden", "sharing"}:  # a version's config.json, with every option
        return _launch("repeat_extension", Extension.parse(options))
    return _launch("extend_skills", Extending.parse(options))


def compare(**options: Any) -> Result:
    """Train methods by seeds at an equal budget. The result holds the "table", the "cells" and how many "failed"."""
    return _launch("compare_methods", Comparing.parse(options))


def _launch(flow: str, options: Running) -> Result:
    from wurl.pipeline.services.up import prefect_api

    def check() -> None:
        from wurl.pipeline.compare.comparison import Comparison
        from wurl.pipeline.jobs.plans import check_options

        if isinstance(options, Comparing):
            Comparison(options)
        else:
            check_options(options)
        import_module("wurl.pipeline.flows")

    with prefect_api(meanwhile=check):
        return getattr(import_module("wurl.pipeline.flows"), flow)(**options.given())
