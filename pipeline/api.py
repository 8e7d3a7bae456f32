"""Each command as a Python function with the same options. Heavy imports wait until a command needs them."""

import os
import tempfile
from pathlib import Path
from typing import Any

from wurl.errors import WurlError
from wurl.pipeline.summaries import Result
from wurl.skills.guided.options import Exploring, Imitating, TrustRegionTraining
from wurl.skills.options import ControllerTraining, Evaluating, Exporting, Options, Pipeline, Pretraining


def pretrain(**options: Any) -> Result:
    """Learn, evaluate and register a library of skills. docs/options.md lists the options."""
    return _launch("pretrain_skills", Pretraining.parse(options))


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


def _launch(flow: str, options: Options) -> Result:
    from wurl.pipeline.services import prefect_api

    def check() -> None:
        from wurl.pipeline.jobs import check_options

        check_options(options)

    with prefect_api(meanwhile=check):
        from wurl.pipeline import flows

        return getattr(flows, flow)(**options.given())


def evaluate(reference: str | os.PathLike[str], **options: Any) -> Result:
    """Score a library, a controller or a policy on fresh episodes. Nothing is stored."""
    from wurl.registry.references import check_spaces, load
    from wurl.skills.envs.catalog import make_env
    from wurl.skills.evaluation import evaluate as score_skills
    from wurl.skills.returns import score_controller, score_policy

    given = Evaluating.parse(options | {"reference": os.fspath(reference)})
    model = load(given.reference)
    metadata = model.metadata
    if model.kind == "policy" and metadata["skills"]:
        raise WurlError(f"{reference} is a single skill; distances need a library")
    if given.episodes and model.kind != "library":
        raise WurlError(f"episodes applies to a library, and {reference} is a {model.kind}")
    if ":" in metadata["env"] and not given.env:
        raise WurlError(f"{reference} names the module of its environment; to import it, add --env {metadata['env']}")
    env = given.env or metadata["env"]
    kwargs = metadata["env_kwargs"] if given.env_kwargs is None else given.env_kwargs
    probe = make_env(env, kwargs, 1, 0)
    probe.close()
    check_spaces(model, given.reference, probe, env)
    metadata |= {"env": env, "env_kwargs": kwargs}
    if model.kind == "controller":
        metadata["scores"], _ = score_controller(model.act, env, kwargs, given.seed)
    elif model.kind == "policy":
        metadata["scores"], _ = score_policy(model.act, env, kwargs, given.seed)
    else:
        features = given.features or metadata["features"]
        found = score_skills(
            model.act, len(model), env, kwargs, features, metadata["episode_steps"], given.seed, given.episodes
        )
        metadata |= {"features": features, "scores": found.scores, "skills": found.cards}
        metadata["distances"] = found.distances.tolist()
    return model.summary(given.reference)


def export(reference: str | os.PathLike[str], output: str | os.PathLike[str], skill: int | None = None) -> Result:
    """Write a library, one of its skills, or a controller with its skills, as one ONNX file."""
    from wurl.registry.references import is_file, load, load_library

    given = Exporting.parse({"reference": os.fspath(reference), "output": os.fspath(output), "skill": skill})
    path = Path(given.output).expanduser().resolve()
    if is_file(given.reference) and path == Path(given.reference).expanduser().resolve():
        raise WurlError(f"output would overwrite {reference}, which is being read")
    if given.skill is None:
        model = load(given.reference)
    else:
        from wurl.registry import bundles

        library = load_library(given.reference)
        if given.skill >= len(library):
            raise WurlError(f"skill must be from 0 to {len(library) - 1}; got {skill}")
        model = bundles.single_skill(library, bundles.skills_of(library), given.skill)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:  # a failed write leaves any old file whole
            Path(folder, path.name).write_bytes(model.content)
            Path(folder, path.name).replace(path)
    except OSError as error:
        raise WurlError(f"cannot write {output}: {error.strerror}") from error
    return model.summary(given.reference) | {"output": str(path)}


def show(reference: str) -> Result:
    from wurl.registry.references import load

    return load(reference).summary(reference)


def list_versions() -> Result:
    from wurl.registry.store import Store

    return {"versions": Store().versions()}
