"""The `wurl` command."""

import json
import os
import signal
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

from wurl.errors import WurlError
from wurl.pipeline import Result, api
from wurl.pipeline.cli import summaries
from wurl.pipeline.cli.flags import Parser, add_flags
from wurl.pipeline.commands import options as others
from wurl.pipeline.compare.options import Comparing
from wurl.processes import collect_less
from wurl.registry.text import printable
from wurl.skills.config import guided, options
from wurl.skills.config.parsing import Options


class Command(NamedTuple):
    options: type[Options]
    call: Callable[..., Any]
    print: Callable[[Any], None] | None
    positional: tuple[str, ...] = ()


def _up(**given: Any) -> None:
    from wurl.pipeline.services.up import up

    ports = others.Serving.parse(given)
    try:
        up(ports.port, ports.mlflow_port, summaries.serving)
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)


def _deploy(**given: Any) -> Result:
    from wurl.pipeline.services.up import deploy

    return deploy(others.Deploying.parse(given).pool)


REF = ("reference",)
LIBRARY = ("library",)
COMMANDS = {
    "run": Command(options.Pipeline, api.run, summaries.pipeline),
    "pretrain": Command(options.Pretraining, api.pretrain, summaries.trained),
    "check": Command(options.Checking, api.check, summaries.checked),
    "extend": Command(options.Extending, api.extend, summaries.trained, LIBRARY),
    "train-controller": Command(options.ControllerTraining, api.train_controller, summaries.trained, LIBRARY),
    "es": Command(guided.Exploring, api.es, summaries.trained),
    "trpo": Command(guided.TrustRegionTraining, api.trpo, summaries.trained),
    "imitate": Command(guided.Imitating, api.imitate, summaries.trained),
    "compare": Command(Comparing, api.compare, summaries.compared),
    "evaluate": Command(options.Evaluating, api.evaluate, summaries.details, REF),
    "list": Command(others.Listing, api.list_versions, summaries.versions),
    "show": Command(options.Showing, api.show, summaries.details, REF),
    "find": Command(others.Finding, api.find, summaries.found, REF),
    "report": Command(others.Reporting, api.report, summaries.exported, REF),
    "play": Command(others.Playing, api.play, summaries.exported, REF),
    "alias": Command(others.Aliasing, api.alias, summaries.aliased, (*REF, "alias")),
    "export": Command(others.Exporting, api.export, summaries.exported, REF),
    "import": Command(others.Importing, api.import_file, summaries.details, ("file",)),
    "up": Command(others.Serving, _up, None),
    "deploy": Command(others.Deploying, _deploy, summaries.deployed),
}


def build_parser(arguments: list[str]) -> Parser:
    """With the flags of only those commands that `arguments` mention, which keeps the start quick."""
    parser = Parser(prog="wurl", description="Learn, register and export skills that are far apart.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        about = command.options.__doc__
        flags = commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        if name in arguments:
            add_flags(flags, command.options, command.positional)
            if command.print:
                flags.add_argument("--json", action="store_true", help="Print the result as one JSON object.")
    return parser


def main(arguments: list[str] | None = None) -> int:
    collect_less()
    arguments = sys.argv[1:] if arguments is None else arguments
    parsed = build_parser(arguments).parse_args(arguments)
    given = {key: value for key, value in vars(parsed).items() if value is not None}
    command = COMMANDS[given.pop("command")]
    as_json = given.pop("json", False)
    sys.path.append(str(Path.cwd()))  # where the module of `--env module:Id` usually is
    for interrupt in (signal.SIGINT, signal.SIGTERM):  # a background job starts with SIGINT ignored
        signal.signal(interrupt, signal.default_int_handler)
    try:
        if "config" in given:
            from wurl.pipeline.cli.config_file import read_config

            given = read_config(given.pop("config"), given)
        if not command.print:
            command.call(**given)
            return 0
        with redirect_stdout(sys.stderr):  # whatever an environment prints must not spoil the result
            result = command.call(**given)
    except WurlError as error:
        print(*map(printable, f"wurl: {error}".split("\n")), sep="\n", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("wurl: interrupted", file=sys.stderr)
        return 130
    try:
        print(json.dumps(result)) if as_json else command.print(result)
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 1 if result.get("failed") else 0
