"""`wurl evaluate`."""

import os
from typing import Any

from wurl.errors import WurlError
from wurl.pipeline import Result
from wurl.skills.config.arguments import encode
from wurl.skills.config.options import Evaluating


def evaluate(reference: str | os.PathLike[str], **options: Any) -> Result:
    """Score a library, a controller or a policy on fresh episodes. Nothing is stored, but an alias may move."""
    from wurl.pipeline.jobs.environments import check_functions, chosen_env, report_change
    from wurl.pipeline.jobs.promotion import check_requirements, promote
    from wurl.registry.bundles import skills_of
    from wurl.registry.references import load_scored
    from wurl.skills.evaluation.returns import EPISODES, judge_policy, remembering, score_policy
    from wurl.skills.evaluation.scores import evaluate as score_skills

    given = Evaluating.parse(options | {"reference": os.fspath(reference)})
    model = load_scored(given.reference)
    metadata = model.metadata
    if model.kind == "policy" and metadata["skills"]:
        raise WurlError(f"{reference} is a single skill; distances need a library")
    if given.alias and not model.origin:
        raise WurlError(f"an alias names a registered version; register {reference} with `wurl import` first")
    if given.features in ("learned", "standardised"):
        raise WurlError(f"scores take raw features: position, observation or columns; got {given.features}")
    check_requirements(given.require, model.kind)
    env, kwargs = chosen_env(model, given.reference, given.env, given.env_kwargs)
    changed = report_change(model, given.reference, env, kwargs)
    metadata |= {"env": env, "env_kwargs": encode(kwargs), "env_changed": changed}
    if model.kind == "library":
        features = given.features or metadata["features"]
        steps = metadata["episode_steps"]
        check_functions([features], given.features, given.reference)
        skills = skills_of(model)
        bounds = skills.low, skills.high
        scoring = env, kwargs, features, steps, given.seed, given.episodes, bounds, metadata.get("position")
        found = score_skills(model.act, len(model), *scoring)
        metadata |= {"features": features} | found.metadata
    else:
        act = remembering(model.act, given.episodes or EPISODES) if model.kind == "controller" else model.act
        scores, rollout = score_policy(act, env, kwargs, given.seed, given.episodes)
        metadata |= {"scores": scores} | judge_policy(rollout, env, kwargs, given.seed)
    return promote(model.summary(given.reference), given.require, given.alias)
