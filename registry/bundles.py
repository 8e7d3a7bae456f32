"""What a version holds: ONNX files checked against torch, packed as a standard MLflow model. Nothing is pickled."""

import hashlib
import json
from pathlib import Path
from typing import Any

import mlflow.onnx
import numpy as np
import onnx
import torch
from gymnasium import spaces
from mlflow.models import ModelSignature
from mlflow.types import Schema, TensorSpec

from wurl.errors import WurlError
from wurl.registry import graphs
from wurl.registry.runtime import FORMAT_VERSION, Controller, Library, Policy, open_model
from wurl.skills.frozen import Frozen
from wurl.skills.guided.options import Guided
from wurl.skills.options import ControllerTraining, Pretraining

TOLERANCE = 1e-3  # of an action's range


def _metadata(kind: str, env: str | None, env_kwargs: dict, width: int, actions: spaces.Box) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "env": env,
        "env_kwargs": env_kwargs,
        "observation_space": {"shape": [width]},
        "action_space": {"low": actions.low.tolist(), "high": actions.high.tolist()},
    }


def build_library(skills: Frozen, config: Pretraining, width: int, actions: spaces.Box) -> Library:
    metadata = _metadata("library", config.env, config.env_kwargs, width, actions) | {
        "features": config.features,
        "episode_steps": config.episode_steps,
        "skills": [{"skill": number} for number in range(len(skills))],
    }
    return open_model(graphs.library_model(skills, metadata).SerializeToString())


def build_controller(chooser: Frozen, library: Library, config: ControllerTraining, width: int) -> Controller:
    metadata = _metadata("controller", config.task, config.task_kwargs, width, library.action_space) | {
        "horizon": config.horizon,
        "library": library.origin and str(library.origin),
        "library_sha256": hashlib.sha256(library.content).hexdigest(),
        "skills": library.metadata["skills"],
    }
    return open_model(graphs.controller_model(chooser, skills_of(library), metadata).SerializeToString())


def build_policy(policy: Frozen, config: Guided, width: int, actions: spaces.Box) -> Policy:
    metadata = _metadata("policy", config.env, config.env_kwargs, width, actions)
    return open_model(
        graphs.policy_model(policy, metadata | {"method": config.method, "skills": []}).SerializeToString()
    )


def annotated(model: Any, **metadata: Any) -> Any:
    """The same graph with more in its metadata."""
    return open_model(
        graphs.described(onnx.load_from_string(model.content), model.metadata | metadata).SerializeToString()
    )


def skills_of(library: Library) -> Frozen:
    return graphs.read_skills(onnx.load_from_string(library.content))


def single_skill(library: Library, skills: Frozen, number: int) -> Policy:
    metadata = library.metadata | {"kind": "policy", "skills": [library.metadata["skills"][number]], "scores": {}}
    return open_model(graphs.policy_model(skills[number : number + 1], metadata).SerializeToString())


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
    expected = library.act(observations[:, : library.observation_size], chosen)
    _check_actions(actions, expected, library.action_space, "controller")


def _in_torch(policy: Frozen, observations: np.ndarray) -> np.ndarray:
    return policy(torch.tensor(observations, device=policy.low.device)[None])[0].cpu().numpy()


def _check_actions(actions: np.ndarray, expected: np.ndarray, space: spaces.Box, what: str) -> None:
    if not (np.abs(actions - expected) <= TOLERANCE * (space.high - space.low)).all():
        raise WurlError(f"the exported {what} does not act as the trained one does; nothing was registered")


def write_bundle(folder: Path, content: bytes, config: dict[str, Any]) -> None:
    model = onnx.load_from_string(content)
    mlflow.onnx.save_model(
        model,
        str(folder),
        signature=ModelSignature(_schema(model.graph.input), _schema(model.graph.output)),
        pip_requirements=mlflow.onnx.get_default_pip_requirements(),  # inferring them starts another Python
        onnx_execution_providers=["CPUExecutionProvider"],
        save_as_external_data=False,
    )
    (folder / "config.json").write_text(json.dumps(config, indent=2))


def _schema(ports: Any) -> Schema:
    def spec(port: onnx.ValueInfoProto) -> TensorSpec:
        tensor = port.type.tensor_type
        shape = [axis.dim_value or -1 for axis in tensor.shape.dim]
        return TensorSpec(onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type), shape, port.name)

    return Schema(list(map(spec, ports)))
