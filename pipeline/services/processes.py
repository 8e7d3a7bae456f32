"""Child processes that serve on loopback, log to wurl's home, and stop with their parent."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

import httpx
import psutil

from wurl.errors import WurlError
from wurl.registry.home import home

START_SECONDS, STOP_SECONDS = 180, 10


class Service:
    """`python -m ARGUMENTS`, running for as long as the `with` block."""

    def __init__(self, name: str, arguments: list[str], environment: dict[str, str]) -> None:
        self.name, self.log = name, home() / "logs" / f"{name}.log"
        self.log.parent.mkdir(exist_ok=True)
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "wurl.pipeline.services.tether", *arguments],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self.log.parent,
                env=os.environ | environment,
                start_new_session=True,  # Ctrl-C goes to the parent alone, which stops its services in order
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self.process, suppress(psutil.NoSuchProcess):
            parent = psutil.Process(self.process.pid)
            family = [parent, *parent.children(recursive=True)]
            for stop in (psutil.Process.terminate, psutil.Process.kill):
                for process in family:
                    with suppress(psutil.NoSuchProcess):
                        stop(process)
                family = psutil.wait_procs(family, STOP_SECONDS)[1]

    def check(self) -> None:
        if self.process.poll() is not None:
            raise WurlError(f"{self.name} stopped. The end of {self.log}:\n{self.log.read_text()[-1500:]}")

    def wait_until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not ready():
            self.check()
            if time.monotonic() > deadline:
                raise WurlError(f"{self.name} did not start in {START_SECONDS} s; see {self.log}")
            time.sleep(0.1)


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
