"""Trained networks as ONNX models with their metadata, checked against torch."""

from typing import Any

import numpy as np
import onnx
import torch
from gymnasium import spaces

from wurl.errors import WurlError
from wurl.hrl.controller import Trained
from wurl.hrl.repertoire import Source
from wurl.registry import graphs
from wurl.registry.exports import bare
from wurl.registry.protos import rewritten
from wurl.registry.runtime import Controller, Library, Policy, open_model
from wurl.registry.validation import TOLERANCE, tolerance
from wurl.skills.config.arguments import encode
from wurl.skills.config.guided import Guided
from wurl.skills.config.options import ControllerTraining, Pretraining
from wurl.skills.envs.base import BatchEnv
from wurl.skills.models.frozen import Frozen
from wurl.skills.models.steerable import Steerable

# Entries of the metadata that say nothing of one skill.
OF_THE_LIBRARY = ("distances", "layout", "constant_actions", "verdict", "verdict_reason", "command_space", "commands")


def _metadata(kind: str, name: str | None, env_kwargs: dict, env: BatchEnv) -> dict[str, Any]:
    space = env.declared_actions
    if isinstance(space, spaces.Discrete):
        actions: dict[str, Any] = {"n": int(space.n), "start": int(space.start)}
    else:
        names = list(env.action_names) or [f"action[{at}]" for at in range(len(space.low))]
        actions = {"low": space.low.tolist(), "high": space.high.tolist(), "names": names}
    return {
        "kind": kind,
        "env": name,
        "env_kwargs": encode(env_kwargs),
        "observation_space": {"shape": [env.observation_size], "names": env.column_names[: env.observation_size]},
        "action_space": actions,
        "control_period": env.control_period,
    }


def build_library(skills: Frozen, config: Pretraining, env: BatchEnv) -> Library:
    metadata = _metadata("library", config.env, config.env_kwargs, env) | {
        "method": config.method,
        "features": config.scored_on or config.features,
        "position": config.position,
        "frame": config.frame,
        "episode_steps": config.episode_steps,
        "skills": [{"skill": number} for number in range(len(skills))],
    }
    return open_model(graphs.library_model(skills, metadata).SerializeToString())


def with_steerable(library: Library, steerable: Steerable, names: list[str]) -> Library:
    """The library, carrying the network behind its skills as a model of its own. `names` are a command's."""
    low, high = steerable.bounds.tolist()
    space = {"names": names, "low": low, "high": high}
    metadata = {name: library.metadata[name] for name in ("env", "observation_space", "action_space", "control_period")}
    metadata |= {"kind": "steerable", "command_space": space, "skills": [], "scores": {}}
    metadata |= {"candidates": steerable.candidates.tolist(), "compass": steerable.compass}
    metadata |= {"turning": steerable.turning, "front": steerable.front}
    metadata["needs_env_kwargs"] = bool(library.metadata["env_kwargs"])
    network = graphs.steerable_model(steerable.policy, metadata).SerializeToString()
    return rewritten(library, library.metadata | {"command_space": space}, steerable=network)


def steerable_of(library: Library) -> Steerable | None:
    if "command_space" not in library.metadata:
        return None
    policy = graphs.read_skills(onnx.load_from_string(library.steerable.content))
    metadata = library.steerable.metadata
    bounds = torch.tensor([metadata["command_space"][end] for end in ("low", "high")])
    candidates = torch.tensor(metadata["candidates"])
    heading = tuple(metadata["compass"]), metadata["turning"], tuple(metadata.get("front", (1, 0)))
    return Steerable(policy, candidates, bounds, *heading)


def source_of(library: Library) -> Source:
    metadata = library.metadata
    return Source(skills_of(library), steerable_of(library), metadata.get("commands", []), metadata["frame"])


def playable(policies: Frozen, task: BatchEnv) -> Library:
    """Policies of a task's observation, as a library."""
    metadata = _metadata("library", None, {}, task)
    metadata["skills"] = [{"skill": number} for number in range(len(policies))]
    return open_model(graphs.library_model(policies, metadata).SerializeToString())


def build_controller(trained: Trained, library: Library, config: ControllerTraining, task: BatchEnv) -> Controller:
    metadata = _metadata("controller", config.task, config.task_kwargs, task) | {
        "learner": config.learner,
        "horizon": config.horizon,
        "skill_columns": list(config.skill_columns),
        "library": library.origin and str(library.origin),
        "library_sha256": library.sha256,
        "skills": library.metadata["skills"],
        "extras": trained.extras,
    }
    return open_model(graphs.controller_model(trained.chooser, trained.policies, metadata).SerializeToString())


def build_policy(policy: Frozen, config: Guided, env: BatchEnv) -> Policy:
    metadata = _metadata("policy", config.env, config.env_kwargs, env) | {"method": config.variant, "skills": []}
    return open_model(graphs.policy_model(policy, metadata).SerializeToString())


def annotated(model: Any, **metadata: Any) -> Any:
    """The same graph with more in its metadata."""
    return rewritten(model, model.metadata | metadata)


def example(model: Any, observation: list[float]) -> dict[str, Any]:
    """One batch of inputs with its outputs, by which a port to another runtime can be tested."""
    more: dict[str, dict[str, list]] = {"library": {"skill": [0]}, "controller": {"state": [[0, 0]]}}
    inputs = {"observation": [observation]} | more.get(model.kind, {})
    return {"inputs": inputs, "outputs": {name: rows.tolist() for name, rows in model.outputs(inputs).items()}}


def skills_of(library: Library) -> Frozen:
    return graphs.read_skills(onnx.load_from_string(library.content))


def single_skill(library: Library, skills: Frozen, number: int) -> Policy:
    metadata = {name: value for name, value in library.metadata.items() if name not in OF_THE_LIBRARY}
    metadata |= {"kind": "policy", "skills": [library.metadata["skills"][number]], "scores": {}}
    single = open_model(graphs.policy_model(skills[number : number + 1], metadata).SerializeToString())
    if "example" in metadata:
        single = annotated(single, example=example(single, metadata["example"]["inputs"]["observation"][0]))
    single.robot = library.robot
    return bare(single)


def check_library(library: Library, singles: list[Policy], skills: Frozen, observations: np.ndarray) -> None:
    for number, single in enumerate(singles):
        expected = _in_torch(skills[number : number + 1], observations)
        for actions in (library.act(observations, number), single.act(observations)):
            _check_actions(actions, expected, library.action_space, f"skill {number}")


def check_policy(model: Policy, policy: Frozen, observations: np.ndarray) -> None:
    _check_actions(model.act(observations), _in_torch(policy, observations), model.action_space, "policy")


def check_controller(controller: Controller, trained: Trained, observations: np.ndarray) -> None:
    actions, state = controller.act(observations)
    scores = _in_torch(trained.chooser, observations)
    chosen = state[:, 0]
    if not np.allclose(scores[np.arange(len(chosen)), chosen], scores.max(1), atol=1e-3):
        raise WurlError("the exported controller picks other skills than the trained one; nothing was registered")
    for number in np.unique(chosen):
        expected = _in_torch(trained.policies[number : number + 1], observations[chosen == number])
        _check_actions(actions[chosen == number], expected, controller.action_space, "controller")


def _in_torch(policy: Frozen, observations: np.ndarray) -> np.ndarray:
    """In full float32: a GPU, or oneDNN on a CPU, may have been told to multiply in TF32 or bfloat16."""
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        return policy.to(torch.device("cpu"))(torch.tensor(observations)[None])[0].numpy()


def _check_actions(actions: np.ndarray, expected: np.ndarray, space: spaces.Space, what: str) -> None:
    if isinstance(space, spaces.Discrete) and expected.ndim == 2:  # each choice must have about the highest score
        agree = expected[np.arange(len(actions)), actions - space.start] >= expected.max(1) - TOLERANCE
    else:
        agree = np.abs(actions - expected) <= tolerance(space)
    if not agree.all():
        raise WurlError(f"the exported {what} does not act as the trained one does; nothing was registered")
