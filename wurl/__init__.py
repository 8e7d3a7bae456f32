"""Learn skills that are far apart in Wasserstein distance, and load them anywhere.

Importing this package registers the `wurl/...` Gymnasium environments. Everything heavy loads on first use.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

import gymnasium

from wurl.errors import WurlError
from wurl.skills.config.environments import ENVIRONMENTS

if TYPE_CHECKING:
    from wurl.hrl.wrapper import SkillWrapper
    from wurl.pipeline.api import (
        alias,
        check,
        compare,
        es,
        evaluate,
        export,
        extend,
        find,
        imitate,
        import_file,
        play,
        pretrain,
        report,
        run,
        show,
        train_controller,
        trpo,
    )
    from wurl.registry.references import load

__all__ = [
    "SkillWrapper",
    "WurlError",
    "alias",
    "check",
    "compare",
    "es",
    "evaluate",
    "export",
    "extend",
    "find",
    "imitate",
    "import_file",
    "load",
    "play",
    "pretrain",
    "report",
    "run",
    "show",
    "train_controller",
    "trpo",
]

# These libraries call home unless told otherwise before their import. Child processes inherit the settings.
for _name, _value in {
    "DO_NOT_TRACK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "ORT_DISABLE_TELEMETRY": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
}.items():
    os.environ.setdefault(_name, _value)

for _name, _record in ENVIRONMENTS.items():
    if _record.time_limit:
        _entry_point = "wurl.skills.envs.single:SingleEnv"
        gymnasium.register(_name, _entry_point, max_episode_steps=_record.time_limit, kwargs={"name": _name})


def __getattr__(name: str) -> Any:
    if name == "estimators":
        return importlib.import_module("wurl.estimators")
    if name not in __all__:
        raise AttributeError(f"module 'wurl' has no attribute {name!r}")
    home = {"SkillWrapper": "wurl.hrl.wrapper", "load": "wurl.registry.references"}.get(name, "wurl.pipeline.api")
    return getattr(importlib.import_module(home), name)
