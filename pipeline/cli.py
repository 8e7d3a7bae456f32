"""The `wurl` command. Its flags are made from the option models."""

import argparse
import json
import signal
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from wurl.errors import WurlError
from wurl.pipeline import api, summaries
from wurl.pipeline.config_file import read_config
from wurl.skills import options
from wurl.skills.guided import options as guided
from wurl.skills.options import Options


class Command(NamedTuple):
    options: type[Options]
    call: Callable[..., Any]
    print: Callable[[Any], None] | None
    positional: str | None = None


def _up(**given: Any) -> None:
    from wurl.pipeline.services import up

    ports = options.Serving.parse(given)
    try:
        up(ports.port, ports.mlflow_port, summaries.serving)
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)


COMMANDS = {
    "run": Command(options.Pipeline, api.run, summaries.pipeline),
    "pretrain": Command(options.Pretraining, api.pretrain, summaries.trained),
    "train-controller": Command(options.ControllerTraining, api.train_controller, summaries.trained, "library"),
    "es": Command(guided.Exploring, api.es, summaries.trained),
    "trpo": Command(guided.TrustRegionTraining, api.trpo, summaries.trained),
    "imitate": Command(guided.Imitating, api.imitate, summaries.trained),
    "evaluate": Command(options.Evaluating, api.evaluate, summaries.details, "reference"),
    "export": Command(options.Exporting, api.export, summaries.exported, "reference"),
    "list": Command(options.Listing, api.list_versions, summaries.versions),
    "show": Command(options.Showing, api.show, summaries.details, "reference"),
    "up": Command(options.Serving, _up, None),
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"wurl: {message}; see `{self.prog} --help`\n")


def build_parser() -> Parser:
    parser = Parser(prog="wurl", description="Learn, register and export skills that are far apart.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        about, trains = command.options.__doc__, issubclass(command.options, options.Training)
        epilog = "The environment's preset may change a default; see docs/options.md." if trains else None
        flags = commands.add_parser(name, help=about, description=about, epilog=epilog, allow_abbrev=False)
        tuning = flags.add_argument_group("tuning")
        for key, field in command.options.model_fields.items():
            if key == command.positional:
                flags.add_argument(key, metavar="REF", help=field.description)
                continue
            default = (
                ""
                if field.is_required() or field.default in (None, (), {})
                else f" Default: {options.spelled(field.default)}."
            )
            group = flags if key in options.EVERYDAY or not trains else tuning
            required = field.is_required() and not trains  # there a config file may give it
            group.add_argument(f"--{key.replace('_', '-')}", required=required, help=f"{field.description}{default}")
        if trains:
            flags.add_argument("--config", type=Path, metavar="FILE", help="Options as YAML, JSON or TOML; flags win.")
        if command.print:
            flags.add_argument("--json", action="store_true", help="Print the result as one JSON object.")
    return parser


def main(arguments: list[str] | None = None) -> int:
    given = {key: value for key, value in vars(build_parser().parse_args(arguments)).items() if value is not None}
    command, as_json = COMMANDS[given.pop("command")], given.pop("json", False)
    sys.path.append(str(Path.cwd()))  # where the module of `--env module:Id` usually is
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if "config" in given:
            given = read_config(given.pop("config"), given)
        if not command.print:
            command.call(**given)
            return 0
        with redirect_stdout(sys.stderr):  # whatever an environment prints must not spoil the result
            result = command.call(**given)
    except WurlError as error:
        print(f"wurl: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("wurl: interrupted", file=sys.stderr)
        return 130
    if as_json:
        print(json.dumps(result))
    else:
        command.print(result)
    return 0
