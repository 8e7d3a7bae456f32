"""Digests of all that a result depends on. A checkpoint or a version is used again only if its digest still holds."""

import ast
import hashlib
import json
import os
import pickle
import site
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import version
from importlib.resources import files
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import mujoco

from wurl.pipeline.jobs.environments import body_of, with_model_files
from wurl.skills.config.arguments import encode, strings_in
from wurl.skills.config.environments import NAVIGATION
from wurl.skills.config.options import Training, named_modules
from wurl.skills.config.parsing import functions_in
from wurl.skills.envs.catalog import is_batched
from wurl.skills.envs.gym.flat import make_flat
from wurl.skills.evaluation.probe import probe

PACKAGES = ("wurl", "wurl.estimators", "wurl.skills", "wurl.hrl", "wurl.registry", "wurl.pipeline")
NUMERICS = ("gymnasium", "mujoco", "numpy", "torch")
NOT_INPUTS = ("", ".log", ".jsonl")  # suffixes of files that an environment is likelier to write than to read


def digest(*facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:20]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


# Taken at import, so that it describes the code that runs even if the files are edited later.
CODE = digest(
    sorted({file_digest(file) for package in PACKAGES for file in Path(str(files(package))).rglob("*.py")}),
    list(map(version, NUMERICS)),
)


def fingerprint(config: Training, inputs: Any) -> str:
    """Of a config with pinned robots, the code that it runs, and its other `inputs`."""
    # A pinned robot's folder is named by its digest, and the rest of its path differs between machines.
    options = with_model_files(config.model_dump(mode="json", exclude={"resume"}), lambda file: Path(file).parent.name)
    functions = [name for key in ("features", "scored_on", "embedding") for name in functions_in(options.get(key))]
    return digest(CODE, options, _sources(name.partition(":")[0] for name in functions), inputs)


def identity(name: str, kwargs: dict[str, Any]) -> list[Any]:
    """What changes when users edit their environment: its source, its files, its MuJoCo model and its trial."""
    if name == NAVIGATION:
        return identity(*body_of(name, kwargs))
    if is_batched(name, kwargs):
        return []
    before = _named_files(kwargs)
    modules, model = _inspect(name, kwargs)
    repeats = _inspect(name, kwargs)[1] == model  # a model may be drawn at random
    trial = [f"{value:.2g}" for value in probe(name, kwargs)]
    return [_sources(modules), sorted(before & _named_files(kwargs)), repeats and model, trial]


def _inspect(name: str, kwargs: dict[str, Any]) -> tuple[set[str], str]:
    """The modules that define an environment and its wrappers, and the digest of any compiled MuJoCo model."""
    with make_flat(name, kwargs) as env:
        layers: list[Any] = [env]
        while layers[-1] is not env.unwrapped:
            layers.append(layers[-1].env)
        modules = {base.__module__ for layer in layers for base in type(layer).__mro__} | named_modules(name, kwargs)
        entry = getattr(env.unwrapped.spec, "entry_point", None)
        modules.add(entry.partition(":")[0] if isinstance(entry, str) else getattr(entry, "__module__", ""))
        models = [value for value in vars(env.unwrapped).values() if isinstance(value, mujoco.MjModel)]
    return modules, hashlib.sha256(pickle.dumps(models)).hexdigest()


def _named_files(kwargs: dict[str, Any]) -> set[str]:
    paths = [Path(text) for text in strings_in(encode(kwargs)) if Path(text).suffix not in NOT_INPUTS]
    return {file_digest(path) for path in paths if os.access(path, os.R_OK) and path.is_file()}


def _sources(modules: Iterable[str]) -> list[str]:
    """Digests of these modules' files, and of the user's own modules that they import, however indirectly."""
    installed = (*site.getsitepackages(), site.getusersitepackages())
    found: dict[str, str] = {}
    waiting = [(name, True) for name in modules]
    while waiting:
        name, is_named = waiting.pop()
        file = getattr(sys.modules.get(name), "__file__", None) or ""
        if name in found or name.partition(".")[0] in (*sys.stdlib_module_names, "wurl") or not Path(file).is_file():
            continue
        is_own = not file.startswith(installed)
        if is_own or is_named:
            found[name] = file_digest(Path(file))
        if is_own and file.endswith(".py"):
            waiting += [(imported, False) for imported in _imports(Path(file), sys.modules[name].__package__)]
    return sorted(found.values())


def _imports(file: Path, package: str | None) -> list[str]:
    """Every name that may be a module which this file imports."""
    names = []
    with suppress(ImportError, SyntaxError):  # it was edited since its import, which its digest shows
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                parent = resolve_name("." * node.level + (node.module or ""), package)
                names += [parent, *(f"{parent}.{alias.name}" for alias in node.names)]
    return names
