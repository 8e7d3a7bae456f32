"""Exported files at run time. This needs onnxruntime, and neither torch nor MLflow."""

import base64
import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import onnxruntime
from gymnasium import spaces
from numpy.typing import ArrayLike

from wurl.errors import WurlError
from wurl.registry.migration import upgraded

FORMAT_VERSION = 3
STEERABLE = "wurl.steerable"  # the entry in which a library carries the network behind its skills
PRIVATE_FILE = "environment.json"  # of a version: the metadata that its ONNX files leave out


@dataclass(frozen=True)
class Origin:
    """A version in the registry."""

    name: str
    version: int

    def __str__(self) -> str:
        return f"{self.name}/{self.version}"


class Model:
    """An ONNX file with wurl's metadata. `origin` is the registered version that it came from, if any."""

    kind: ClassVar[str]

    def __init__(self, content: bytes, session: Any, metadata: dict[str, Any], origin: Origin | None) -> None:
        self.content = content
        self.metadata = metadata
        self.origin = origin
        self._session = session
        self._output_names = [port.name for port in session.get_outputs()]
        self.observation_size: int = metadata["observation_space"]["shape"][0]
        actions = metadata["action_space"]
        self.action_space: Any
        if "n" in actions:
            self.action_space = spaces.Discrete(actions["n"], start=actions["start"])
        else:
            self.action_space = spaces.Box(np.array(actions["low"], np.float32), np.array(actions["high"], np.float32))
        # Another file of a registered version, by name; None if there is no such file.
        self.read_file: Callable[[str], bytes | None] = lambda name: None

    def attach(self, read_file: Callable[[str], bytes | None]) -> None:
        """Give the model its version's other files."""
        self.read_file = read_file
        self.metadata |= json.loads(read_file(PRIVATE_FILE) or "{}")

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @cached_property
    def robot(self) -> bytes | None:
        """A zip file of the MJCF model and its assets, if it was trained on a user's."""
        if text := self._session.get_modelmeta().custom_metadata_map.get("wurl.robot"):
            return base64.b64decode(text)
        return self.read_file("robot.zip") if "robot" in self.metadata else None

    @property
    def headline(self) -> str:
        skills = self.metadata["skills"]
        env = self.metadata["env"]
        if "robot" in self.metadata:
            env = self.metadata["robot"] if env == "wurl/Robot-v0" else f"{env} with {self.metadata['robot']}"
        if self.kind == "controller":
            return f"Controller for {env} on the {len(skills)} skills of {self.metadata['library'] or 'a file'}"
        if self.kind == "steerable":
            return f"Steerable network for {env}"
        if not skills:
            return f"Policy for {env}, learned by {self.metadata['method']}"
        return f"{len(skills)} skills for {env}" if self.kind == "library" else f"Skill {skills[0]['skill']} for {env}"

    def summary(self, reference: str) -> dict[str, Any]:
        """The metadata, under the exact version where there is one."""
        return {"reference": str(self.origin or reference), "headline": self.headline} | self.metadata

    def outputs(self, inputs: dict[str, list]) -> dict[str, np.ndarray]:
        """The graph's outputs by name, for inputs such as those of the metadata's `example`."""
        arrays = {
            name: np.array(rows, np.float32 if name == "observation" else np.int64) for name, rows in inputs.items()
        }
        return dict(zip(self._output_names, self._run(arrays), strict=True))

    def _run(self, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        outputs = self._session.run(self._output_names, inputs)
        if self.metadata["format_version"] == 1:  # its graph lets an overflow through as NaN
            np.copyto(outputs[0], self.action_space.low / 2 + self.action_space.high / 2, where=np.isnan(outputs[0]))
        return outputs

    def _rows(self, observation: ArrayLike) -> tuple[np.ndarray, bool]:
        """The observations as a batch, and whether they came as one."""
        rows = np.asarray(observation, np.float32)
        if rows.ndim not in (1, 2) or rows.shape[-1] != self.observation_size:
            width = self.observation_size
            raise WurlError(f"observation must have shape [{width}] or [batch, {width}]; got {list(rows.shape)}")
        if np.count_nonzero(np.isfinite(rows)) < rows.size:  # quicker than all() on one row
            raise WurlError("observation holds NaN or infinity")
        return (rows, True) if rows.ndim == 2 else (rows[None], False)


class Library(Model):
    kind = "library"

    def __len__(self) -> int:
        return len(self.metadata["skills"])

    @cached_property
    def steerable(self) -> "SteerablePolicy":
        text = self._session.get_modelmeta().custom_metadata_map.get(STEERABLE)
        if not text:
            raise WurlError("this library takes no commands: it was trained with no steering")
        return open_model(base64.b64decode(text))

    def act(
        self, observation: ArrayLike, skill: ArrayLike | None = None, command: ArrayLike | None = None
    ) -> np.ndarray:
        """The action for one observation or a batch, of a `skill` or for a `command`: one, or one for each row."""
        if command is not None:
            if skill is not None:
                raise WurlError("give a skill or a command, not both")
            return self.steerable.act(observation, command)
        rows, batched = self._rows(observation)
        numbers = np.asarray(skill)
        if numbers.shape not in ((), (len(rows),)):
            raise WurlError(f"skill must be one number or {len(rows)}, one for each row; got {list(numbers.shape)}")
        distinct = set(numbers.tolist()) if numbers.ndim else {numbers.item()}
        if numbers.dtype.kind not in "iu" or not all(map(range(len(self)).__contains__, distinct)):
            raise WurlError(f"skill must be a whole number from 0 to {len(self) - 1}; got {numbers}")
        numbers = (numbers if numbers.ndim else numbers.repeat(len(rows))).astype(np.int64, copy=False)
        (action,) = self._run({"observation": rows, "skill": numbers})
        return action if batched else action[0]


class Policy(Model):
    kind = "policy"

    def act(self, observation: ArrayLike) -> np.ndarray:
        rows, batched = self._rows(observation)
        (action,) = self._run({"observation": rows})
        return action if batched else action[0]


class SteerablePolicy(Model):
    kind = "steerable"

    def act(self, observation: ArrayLike, command: ArrayLike) -> np.ndarray:
        rows, batched = self._rows(observation)
        names = self.metadata["command_space"]["names"]
        commands = np.array(command, np.float32, ndmin=1)
        if commands.shape not in ((len(names),), (len(rows), len(names))) or not np.isfinite(commands).all():
            raise WurlError(
                f"command must be finite values of {', '.join(names)}, once or for each row; got {commands}"
            )
        commands = np.broadcast_to(commands, (len(rows), len(names))).copy()
        (action,) = self._run({"observation": rows, "command": commands})
        return action if batched else action[0]


class Controller(Model):
    kind = "controller"

    def act(self, observation: ArrayLike, state: ArrayLike | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The action, and the state to pass next time. Leave `state` out when an episode starts."""
        rows, batched = self._rows(observation)
        memory = np.zeros((len(rows), 2), np.int64) if state is None else np.array(state, np.int64, ndmin=2)
        if memory.shape != (len(rows), 2):
            raise WurlError(f"state must have shape [{len(rows)}, 2]; got {list(memory.shape)}")
        action, memory = self._run({"observation": rows, "state": memory})
        return (action, memory) if batched else (action[0], memory[0])


def open_model(content: bytes, label: str = "the model", origin: Origin | None = None) -> Any:
    """A `Library`, `Policy` or `Controller`, whichever the file holds."""
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1  # a pool's idle threads spin, and these networks are too small to need one
    settings.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(content, settings, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise WurlError(f"{label} is not a whole ONNX file: {error}") from error
    try:
        metadata = json.loads(session.get_modelmeta().custom_metadata_map["wurl"])
        if metadata["format_version"] <= FORMAT_VERSION:
            kinds = {kind.kind: kind for kind in (Library, Policy, SteerablePolicy, Controller)}
            return kinds[metadata["kind"]](content, session, upgraded(metadata), origin)
    except (LookupError, RecursionError, TypeError, ValueError) as error:
        raise WurlError(f"{label} is an ONNX file, but not one that wurl exported") from error
    raise WurlError(f"{label} has format {metadata['format_version']}, newer than {FORMAT_VERSION}; upgrade wurl")
