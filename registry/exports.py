"""What an ONNX file tells whoever gets it. A version keeps the rest beside its model."""

import json
import re
from pathlib import Path
from typing import Any

from wurl.errors import WurlError
from wurl.registry import robots
from wurl.registry.protos import rewritten
from wurl.registry.runtime import PRIVATE_FILE, Model
from wurl.skills.config.arguments import encode, strings_in
from wurl.skills.config.environments import NAVIGATION
from wurl.skills.config.migration import migrated
from wurl.skills.config.options import Route

PRIVATE = ("env_kwargs", "training", "robot")  # entries of the metadata
# The options in which a new skill must match the old ones: its network, its inputs, its reward and its costs.
LAYOUT = ["method", "steering", "learner", "hidden", "sharing", "ignore", "frame", "swing", "rest"]
LAYOUT += ["features", "position", "scored_on", "standardise", "episode_steps"]
LAYOUT += ["reward", "top_speed", "smoothness", "task_weight", "fall_penalty", "caution"]
WITHHELD = "<withheld>"  # in place of an argument's value
# /a, ~/a, file:///a, C:\a and \\host, also within a longer text; but not a/b, ../a or https://a/b.
ABSOLUTE_PATH = re.compile(r"(?<![\w/.<])(~\w*)?/[\w.]|:///|(?<!\w)[A-Za-z]:[\\/]|\\\\\w")


def bare(model: Model) -> Any:
    """The model with nothing private in its `content`. Its `metadata` and its `robot` stay whole."""
    metadata = model.metadata
    public = {name: value for name, value in metadata.items() if name not in PRIVATE}
    if "env_kwargs" in metadata:
        public |= _outline(metadata["env"], metadata["env_kwargs"])
    if "training" in metadata and model.kind == "library":
        public["layout"] = layout_of(metadata)
    stripped = rewritten(model, public)
    stripped.metadata |= _private(model)
    stripped.robot = model.robot
    return stripped


def with_environment(model: Model) -> Any:
    """The model with its environment's arguments, its training options and its robot, less any absolute path."""
    model = bare(model)
    metadata = model.metadata
    if "env_kwargs" in metadata:
        metadata["env_kwargs"] = _without_paths(metadata["env"], metadata["env_kwargs"])
    elif metadata["needs_env_kwargs"]:
        raise WurlError("with_environment: this model came without its environment; export the version it came from")
    if "training" in metadata:  # format 1 has the arguments here too
        metadata["training"] = {name: value for name, value in metadata["training"].items() if name != "env_kwargs"}
    return rewritten(model, metadata, model.robot and robots.without_paths(model.robot))


def layout_of(metadata: dict[str, Any]) -> dict[str, Any]:
    options = metadata.get("training") or metadata["layout"]
    options = {"position": None} | migrated(options, extends=True)
    return {name: options[name] for name in LAYOUT}


def write_private(model: Model, folder: Path) -> None:
    (folder / PRIVATE_FILE).write_text(json.dumps(_private(model), indent=2))


def _private(model: Model) -> dict[str, Any]:
    return {name: model.metadata[name] for name in PRIVATE if name in model.metadata}


def _outline(env: str, kwargs: dict[str, Any]) -> dict[str, Any]:
    """Whether there were arguments. A route's body and goals do not count: they only say what the task is."""
    if env != NAVIGATION or not kwargs.keys() <= {"env", "env_kwargs", "goals"}:
        return {"needs_env_kwargs": bool(kwargs)}
    route = Route.parse(kwargs)
    navigation = route.model_dump(mode="json", include={"env", "goals"})
    return {"needs_env_kwargs": bool(route.env_kwargs), "navigation": navigation}


def _without_paths(env: str, kwargs: dict[str, Any]) -> dict[str, Any]:
    if env == NAVIGATION:
        route = Route.parse(kwargs)
        return kwargs | {"env": route.env, "env_kwargs": _without_paths(route.env, encode(route.env_kwargs))}
    return {
        name: WITHHELD if any(map(ABSOLUTE_PATH.search, strings_in(value))) else value for name, value in kwargs.items()
    }
