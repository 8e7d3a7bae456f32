"""Child processes that serve on loopback, log to wurl's home, and stop with their parent."""

import os
import runpy
import socket
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path

import httpx

from wurl.errors import WurlError
from wurl.processes import Child
from wurl.registry.home import home

START_SECONDS = 180


class Service(Child):
    """`python -m ARGUMENTS`, running for as long as the `with` block."""

    def __init__(self, name: str, arguments: list[str], environment: dict[str, str]) -> None:
        self.name = name
        self.log = home() / "logs" / f"{name}.log"
        super().__init__(environment, self.log)
        self.send(_run_module, arguments, self.log.parent)

    def check(self) -> None:
        if self.process.poll() is not None:
            raise WurlError(f"{self.name} stopped. The end of {self.log}:\n{self.log.read_text()[-1500:]}")

    def wait_until(self, ready: Callable[[], bool], meanwhile: Callable[[], object] = lambda: None) -> None:
        deadline = time.monotonic() + START_SECONDS
        while True:
            meanwhile()
            stopped = self.process.poll() is not None  # before `ready`, which may be waiting for just that
            if ready():
                return
            if stopped:
                self.check()
            if time.monotonic() > deadline:
                raise WurlError(f"{self.name} did not start in {START_SECONDS} s; see {self.log}")
            time.sleep(0.1)


def _run_module(arguments: list[str], folder: Path) -> None:
    os.chdir(folder)
    sys.argv = arguments
    try:
        runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)
    except Exception:
        sys.exit(traceback.format_exc())
    sys.exit()


def bypass_proxies() -> None:
    """Prefect's client would send even loopback traffic to a proxy that the user has set."""
    listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if listed != "*" and "127.0.0.1" not in listed.split(","):
        os.environ.update(dict.fromkeys(("no_proxy", "NO_PROXY"), f"{listed},127.0.0.1".lstrip(",")))


def answers(url: str) -> bool:
    try:
        return httpx.get(url, trust_env=False, verify=False).is_success  # plain HTTP: loading certificates is slow
    except httpx.TransportError:
        return False


def free_port(port: int = 0) -> int:
    """`port` if it is free, or any free one for 0."""
    try:
        with socket.create_server(("127.0.0.1", port)) as probe:
            return int(probe.getsockname()[1])
    except (OSError, OverflowError) as error:
        raise WurlError(
            f"cannot listen on port {port} ({error}); stop what uses it, or see `wurl up --help`"
        ) from error
