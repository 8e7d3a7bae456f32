"""Trained networks as ONNX models with their metadata, checked against torch."""

from typing import Any

import numpy as np
import onnx
import torch
from gymnasium import spaces

from wurl.errors import WurlError
from wurl.registry import graphs
from wurl.registry.runtime import FORMAT_VERSION, Controller, Library, Policy, open_model
from wurl.skills.config.guided import Guided
from wurl.skills.config.options import ControllerTraining, Pretraining
from wurl.skills.envs.base import BatchEnv
from wurl.skills.models.frozen import Frozen

TOLERANCE = 1e-3  # of an action's range


def _metadata(kind: str, name: str | None, env_kwargs: dict, env: BatchEnv) -> dict[str, Any]:
    low, high = env.action_space.low.tolist(), env.action_space.high.tolist()
    return {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "env": name,
        "env_kwargs": env_kwargs,
        "observation_space": {"shape": [env.observation_size], "names": env.column_names[: env.observation_size]},
        "action_space": {
            "low": low,
            "high": high,
            "names": list(env.action_names) or [f"action[{at}]" for at in range(len(low))],
        },
        "control_period": env.control_period,
    }


def build_library(skills: Frozen, config: Pretraining, env: BatchEnv) -> Library:
    metadata = _metadata("library", config.env, config.env_kwargs, env) | {
        "method": config.method,
        "features": config.scored_on or config.features,
        "frame": config.frame,
        "episode_steps": config.episode_steps,
        "skills": [{"skill": number} for number in range(len(skills))],
    }
    return open_model(graphs.library_model(skills, metadata).SerializeToString())


def build_controller(chooser: Frozen, library: Library, config: ControllerTraining, task: BatchEnv) -> Controller:
    metadata = _metadata("controller", config.task, config.task_kwargs, task) | {
        "horizon": config.horizon,
        "skill_columns": list(config.skill_columns or range(library.observation_size)),
        "library": library.origin and str(library.origin),
        "library_sha256": library.sha256,
        "skills": library.metadata["skills"],
    }
    return open_model(graphs.controller_model(chooser, skills_of(library), metadata).SerializeToString())


def build_policy(policy: Frozen, config: Guided, env: BatchEnv) -> Policy:
    metadata = _metadata("policy", config.env, config.env_kwargs, env) | {"method": config.method, "skills": []}
    return open_model(graphs.policy_model(policy, metadata).SerializeToString())


def annotated(model: Any, archive: bytes | None = None, **metadata: Any) -> Any:
    """The same graph with more in its metadata, and a robot's `archive`."""
    graph = onnx.load_from_string(model.content)
    return open_model(graphs.described(graph, model.metadata | metadata, archive).SerializeToString())


def example(model: Any, observation: Any) -> dict[str, Any]:
    """One batch of inputs with its outputs, by which a port to another runtime can be tested."""
    inputs: dict[str, dict[str, list]] = {"library": {"skill": [0]}, "controller": {"state": [[0, 0]]}}
    more = inputs.get(model.kind, {})
    results = model.act([observation], *more.values())
    outputs = zip(("action", "next_state"), results if isinstance(results, tuple) else [results], strict=False)
    return {"inputs": {"observation": [observation]} | more, "outputs": {name: own.tolist() for name, own in outputs}}


def skills_of(library: Library) -> Frozen:
    return graphs.read_skills(onnx.load_from_string(library.content))


def single_skill(library: Library, skills: Frozen, number: int) -> Policy:
    metadata = {name: value for name, value in library.metadata.items() if name != "distances"}
    metadata |= {"kind": "policy", "skills": [library.metadata["skills"][number]], "scores": {}}
    single = open_model(graphs.policy_model(skills[number : number + 1], metadata).SerializeToString())
    if "example" not in metadata:
        return single
    return annotated(single, example=example(single, metadata["example"]["inputs"]["observation"][0]))


def check_library(library: Library, singles: list[Policy], skills: Frozen, observations: np.ndarray) -> None:
    for number, single in enumerate(singles):
        expected = _in_torch(skills[number : number + 1], observations)
        for actions in (library.act(observations, number), single.act(observations)):
            _check_actions(actions, expected, library.action_space, f"skill {number}")


def check_policy(model: Policy, policy: Frozen, observations: np.ndarray) -> None:
    _check_actions(model.act(observations), _in_torch(policy, observations), model.action_space, "policy")


def check_controller(controller: Controller, chooser: Frozen, library: Library, observations: np.ndarray) -> None:
    actions, state = controller.act(observations)
    scores, chosen = _in_torch(chooser, observations), state[:, 0]
    if not np.allclose(scores[np.arange(len(chosen)), chosen], scores.max(1), atol=1e-3):
        raise WurlError("the exported controller picks other skills than the trained one; nothing was registered")
    expected = library.act(observations[:, controller.metadata["skill_columns"]], chosen)
    _check_actions(actions, expected, library.action_space, "controller")


def _in_torch(policy: Frozen, observations: np.ndarray) -> np.ndarray:
    return policy(torch.tensor(observations, device=policy.low.device)[None])[0].cpu().numpy()


def _check_actions(actions: np.ndarray, expected: np.ndarray, space: spaces.Box, what: str) -> None:
    if not (np.abs(actions - expected) <= TOLERANCE * (space.high - space.low)).all():
        raise WurlError(f"the exported {what} does not act as the trained one does; nothing was registered")
