"""Flags and their help, made from an option model."""

import argparse
import re
from pathlib import Path
from typing import Any, NoReturn

from wurl.skills.config import presets
from wurl.skills.config.environments import ENVIRONMENTS
from wurl.skills.config.guided import Guided
from wurl.skills.config.methods import LEARNED_ON_A_BODY, LEARNERS, METHODS
from wurl.skills.config.options import EVERYDAY, ControllerTraining, Pretraining, Running
from wurl.skills.config.parsing import Options, spelled
from wurl.skills.config.presets import Preset


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # or the point -3,4 would be taken for a flag

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"wurl: {message}; see `{self.prog} --help`\n")


def add_flags(parser: argparse.ArgumentParser, model: type[Options], positional: tuple[str, ...]) -> None:
    trains = issubclass(model, Running)
    tuning = parser.add_argument_group("tuning")
    places = _presets(model)
    for key in positional:
        name = "REF" if key in ("reference", "library") else key.upper()
        parser.add_argument(key, metavar=name, help=model.model_fields[key].description)
    for key, field in model.model_fields.items():
        if key in positional:
            continue
        group = parser if key in EVERYDAY or not trains else tuning
        settings: dict[str, Any] = {"required": field.is_required() and not trains}  # there a config file may give it
        if field.annotation in (bool, bool | None):
            settings |= {"nargs": "?", "const": True, "metavar": "true|false"}
        default = None if field.is_required() else field.default
        preset = {place: own[key] for place, own in places.items() if key in own}
        about = f"{field.description}{_defaults(default, preset)}"
        group.add_argument(f"--{key.replace('_', '-')}", help=about.replace("%", "%%"), **settings)
    if trains:
        parser.add_argument("--config", type=Path, metavar="FILE", help="Options as YAML, JSON or TOML; flags win.")
    if places:
        parser.epilog = "docs/options.md lists the presets of each environment and method."


def _presets(model: type) -> dict[str, Preset]:
    """What may change a command's defaults."""
    places: dict[str, Preset] = {}
    for env, known in ENVIRONMENTS.items():
        if issubclass(model, Pretraining):
            places[env] = known.skills.always | known.skills.steered
        elif issubclass(model, Guided):
            places[env] = known.policies.get(model.method, {})
        elif model is ControllerTraining:
            places[env] = known.controller
    if issubclass(model, Pretraining):
        places["a body's other features"] = presets.POSING
        places |= {f"{name} on those": method.posing for name, method in METHODS.items()}
        places["a body's learned features"] = LEARNED_ON_A_BODY
        places |= {"a body": presets.BODY, "a walking robot": presets.WALKER, "places": presets.PLACES}
        places |= {name: method.defaults for name, method in METHODS.items()} | LEARNERS
    return places


def _defaults(general: Any, preset: dict[str, Any]) -> str:
    """Every value that a run may get or, where presets give many, the general one and the default environment's."""
    others = [f"{spelled(value)} for {place}" for place, value in preset.items() if value != general]
    if len(others) > 3:
        usual = [other for other in others if other.endswith(f" {Pretraining.model_fields['env'].default}")]
        others = [*usual, "presets set others"]
    shown = others if general in (None, (), {}) else [spelled(general), *others]
    return f" Default: {'; '.join(shown)}." if shown else ""
