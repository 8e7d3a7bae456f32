"""Which Prefect server a command uses, and the services behind `wurl up`."""

import logging
import os
import shlex
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock

from wurl.errors import WurlError
from wurl.pipeline.services.processes import Service, answers, bypass_proxies, free_port
from wurl.registry.home import home

POOL = "wurl"  # as in prefect.yaml


def _address_file() -> Path:
    return home() / "prefect-url"


def _prefect_server(port: int, temporary: bool) -> tuple[Service, str]:
    url = f"http://127.0.0.1:{port}/api"
    settings = {"PREFECT_API_URL": url, "PREFECT_SERVER_UI_API_URL": "/api"}
    if temporary:
        settings |= {"PREFECT_API_BLOCKS_REGISTER_ON_START": "false", "PREFECT_UI_ENABLED": "false"}
    arguments = ["wurl.pipeline.services.server", str(port), *["--temporary"] * temporary]
    return Service("prefect-temporary" if temporary else "prefect", arguments, settings), url


@contextmanager
def prefect_api(meanwhile: Callable[[], object]) -> Iterator[None]:
    """Use the server of the user's Prefect profile, else that of `wurl up`, else a temporary one.

    `meanwhile` runs while the temporary one starts.
    """
    from prefect.settings import PREFECT_API_URL, temporary_settings

    bypass_proxies()
    url = PREFECT_API_URL.value()
    if not url and _address_file().exists() and answers(f"{_address_file().read_text()}/health"):
        url = _address_file().read_text()
    with ExitStack() as stack:
        if url:
            meanwhile()
        else:
            with FileLock(home() / "prefect.lock"):  # two servers cannot migrate one new database at once
                server, url = _prefect_server(free_port(), temporary=True)
                stack.enter_context(server)
                meanwhile()
                server.wait_until(lambda: answers(f"{url}/health"))
        stack.enter_context(temporary_settings({PREFECT_API_URL: url}))
        stack.enter_context(_quiet_client(url))
        yield


@contextmanager
def _quiet_client(url: str) -> Iterator[None]:
    """Prefect logs to its server only, and has sent everything before that server may stop."""
    from prefect import get_client
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker, PrefectConsoleHandler

    with get_client(sync_client=True) as client:
        if problem := client.api_healthcheck():
            raise WurlError(f"no Prefect server answers at {url} ({problem}); start it, or unset PREFECT_API_URL")
    loggers = logging.getLogger(), logging.getLogger("prefect")
    kinds = PrefectConsoleHandler, logging.StreamHandler  # importing dm_control adds a plain one
    consoles = [h for logger in loggers for h in logger.handlers if type(h) in kinds]

    def not_prefects(record: logging.LogRecord) -> bool:
        return not record.name.startswith("prefect")

    for console in consoles:
        console.addFilter(not_prefects)
    try:
        yield
    finally:
        APILogWorker.drain_all(timeout=10)
        EventsWorker.drain_all(timeout=10)
        for console in consoles:
            console.removeFilter(not_prefects)


def up(port: int, mlflow_port: int, announce: Callable[[str, str], None]) -> None:
    """Run the Prefect server, a worker and the MLflow UI until interrupted. `announce` hears both addresses."""
    from wurl.pipeline.jobs.links import UI_FILE
    from wurl.registry.store import Store

    bypass_proxies()
    port, store = free_port(port), Store().uri
    remote = store.startswith(("http://", "https://"))
    mlflow_url = store if remote else f"http://127.0.0.1:{free_port(mlflow_port)}"
    for name in {"SIGINT", "SIGTERM", "SIGHUP"} & set(dir(signal)):
        signal.signal(getattr(signal, name), signal.default_int_handler)

    with ExitStack() as stack:
        server, api = _prefect_server(port, temporary=False)
        services = [stack.enter_context(server)]
        if not remote:
            arguments = ["mlflow", "server", "--backend-store-uri", store, "--host", "127.0.0.1", "--workers", "1"]
            arguments += ["--port", mlflow_url.rpartition(":")[2]]
            ui = Service("mlflow", arguments, {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"})
            services.append(stack.enter_context(ui))
        server.wait_until(lambda: answers(f"{api}/health"))

        environment = {
            "PREFECT_API_URL": api,
            "PREFECT_WORKER_QUERY_SECONDS": "1",
            "MLFLOW_TRACKING_URI": store,
            "WURL_HOME": str(home()),
            "WURL_WORKING_FOLDER": os.getcwd(),  # noqa: PTH109
        }
        # The worker makes its own pool: `prefect work-pool create` would fetch templates from the internet.
        worker = Service("worker", ["prefect", "worker", "start", "--pool", POOL, "--type", "process"], environment)
        services.append(stack.enter_context(worker))
        worker.wait_until(lambda: answers(f"{api}/work_pools/{POOL}"))
        _deploy(POOL, environment)
        if not remote:
            ui.wait_until(lambda: answers(f"{mlflow_url}/health"))

        _address_file().write_text(api)
        stack.callback(_address_file().unlink, missing_ok=True)
        (home() / UI_FILE).write_text(mlflow_url)
        stack.callback((home() / UI_FILE).unlink, missing_ok=True)
        announce(api, mlflow_url)
        while True:
            time.sleep(1)
            for service in services:
                service.check()


def deploy(pool: str) -> dict[str, Any]:
    """Publish the deployments to the server of the user's Prefect profile."""
    from prefect import get_client
    from prefect.exceptions import ObjectNotFound
    from prefect.settings import PREFECT_API_URL

    bypass_proxies()
    if not (url := PREFECT_API_URL.value()):
        raise WurlError("your Prefect profile names no server; set PREFECT_API_URL, or run your own with `wurl up`")
    with _quiet_client(url), get_client(sync_client=True) as client:
        try:
            client.read_work_pool(pool)
        except ObjectNotFound:
            remedy = shlex.join(["prefect", "worker", "start", "--pool", pool, "--type", "process"])
            raise WurlError(f"{url} has no work pool {pool!r}; a worker makes one: {remedy}") from None
    _deploy(pool, {"PREFECT_API_URL": url})
    flows = [own["entrypoint"].rpartition(".")[2] for own in yaml.safe_load(_deployments().read_text())["deployments"]]
    return {"server": url, "pool": pool, "deployments": [f"{flow.replace('_', '-')}/default" for flow in flows]}


def _deployments() -> Traversable:
    return resources.files("wurl.pipeline") / "prefect.yaml"


def _deploy(pool: str, environment: dict[str, str]) -> None:
    project = yaml.safe_load(_deployments().read_text())
    for deployment in project["deployments"]:
        deployment["work_pool"]["name"] = pool  # with --all, Prefect ignores --pool
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "prefect.yaml")).write_text(yaml.safe_dump(project))
        arguments = ["prefect", "--no-prompt", "deploy", "--all", "--prefect-file", str(file)]
        with Service("deploy", arguments, environment) as deploying:
            if deploying.process.wait():
                deploying.check()
