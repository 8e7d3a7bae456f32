"""Which Prefect server a command uses, and the services behind `wurl up`."""

import shlex
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import resources
from pathlib import Path
from typing import Any

import httpx
import yaml
from filelock import FileLock

from wurl.errors import WurlError
from wurl.pipeline.services import addresses
from wurl.pipeline.services.processes import Service, answers, bypass_proxies, free_port
from wurl.processes import process_tag
from wurl.registry.home import home

POOL = "wurl"  # as in prefect.yaml


def _prefect_server(port: int, temporary: bool) -> tuple[Service, str]:
    from prefect.settings import PREFECT_SERVER_API_AUTH_STRING

    url = f"http://127.0.0.1:{port}/api"
    settings = {"PREFECT_API_URL": url, "PREFECT_SERVER_UI_API_URL": "/api"}
    if auth := PREFECT_SERVER_API_AUTH_STRING.value():  # it may come from a file in this folder
        settings["PREFECT_SERVER_API_AUTH_STRING"] = auth
    if temporary:
        settings |= {"PREFECT_API_BLOCKS_REGISTER_ON_START": "false", "PREFECT_UI_ENABLED": "false"}
    arguments = ["wurl.pipeline.services.prefect_server", str(port), *["--temporary"] * temporary]
    return Service("prefect-temporary" if temporary else "prefect", arguments, settings), url


def _migration_lock() -> FileLock:
    """Two Prefect servers cannot migrate one new database at once."""
    return FileLock(home() / "prefect.lock")


@contextmanager
def prefect_api(meanwhile: Callable[[], object]) -> Iterator[None]:
    """Use the server of the user's Prefect profile, else that of `wurl up`, else a temporary one.

    `meanwhile` runs while the temporary one starts.
    """
    from prefect.settings import PREFECT_API_URL

    bypass_proxies()
    url = PREFECT_API_URL.value() or addresses.find("prefect")
    own = not url or addresses.is_own(url)
    with ExitStack() as stack:
        if url:
            meanwhile()
        else:
            with _migration_lock():
                server, url = _prefect_server(free_port(), temporary=True)
                stack.enter_context(server)
                meanwhile()
                server.wait_until(lambda: answers(f"{url}/health"))
        from prefect import tags

        from wurl.pipeline.services.client import PROCESS_TAG, connected

        with connected(url, own), tags(*[PROCESS_TAG + process_tag()] * own):
            yield


class _StopSignals:
    """Python can swallow a KeyboardInterrupt, as in a finaliser, so the signal is noted for `check` to raise."""

    def __init__(self) -> None:
        self.received = False
        self.raising = True  # until there are services, which a second Ctrl-C must not leave half stopped
        for name in {"SIGINT", "SIGTERM", "SIGHUP"} & set(dir(signal)):
            signal.signal(getattr(signal, name), self._receive)

    def _receive(self, *_: object) -> None:
        self.received = True
        if self.raising:
            self.check()

    def check(self) -> None:
        if self.received:
            raise KeyboardInterrupt


def up(port: int, mlflow_port: int, announce: Callable[[str, str], None]) -> None:
    """Run the Prefect server, a worker and the MLflow UI until interrupted. `announce` hears both addresses."""
    signals = _StopSignals()
    from wurl.registry.store import Store, is_server

    bypass_proxies()
    free_port(port)
    store = Store()
    local_stores = [uri for uri in (store.uri, store.registry_uri) if not is_server(uri)]
    if local_stores:
        free_port(mlflow_port)
    local_ui = f"http://127.0.0.1:{mlflow_port}"

    with ExitStack() as stack:
        with _migration_lock():
            signals.raising = False
            signals.check()
            server, api = _prefect_server(port, temporary=False)
            services = [stack.enter_context(server)]
            if local_stores:
                stores = {"MLFLOW_TRACKING_URI": local_stores[0], "MLFLOW_REGISTRY_URI": local_stores[-1]}
                ui = Service("mlflow", ["wurl.pipeline.services.mlflow_server", str(mlflow_port)], stores)
                services.append(stack.enter_context(ui))
            from wurl.pipeline.services.client import client_settings, connected, end_abandoned_runs, has_pool

            server.wait_until(lambda: answers(f"{api}/health"), signals.check)

        client = stack.enter_context(connected(api, own=True))
        end_abandoned_runs(client, POOL)

        @stack.callback  # once the worker has stopped, and before the server does
        def end_stopped_runs() -> None:
            with suppress(httpx.HTTPError):  # then the next start ends them
                end_abandoned_runs(client, POOL)

        environment = client_settings(api, own=True) | {
            "PREFECT_WORKER_QUERY_SECONDS": "1",
            "MLFLOW_TRACKING_URI": store.uri,
            "MLFLOW_REGISTRY_URI": store.registry_uri,
            "WURL_HOME": str(home()),
            "WURL_WORKING_FOLDER": str(Path.cwd()),
        }
        # The worker makes its own pool: `prefect work-pool create` would fetch templates from the internet.
        worker = Service("worker", ["prefect", "worker", "start", "--pool", POOL, "--type", "process"], environment)
        services.append(stack.enter_context(worker))
        worker.wait_until(lambda: has_pool(client, POOL), signals.check)
        _deploy(POOL, environment, signals.check)
        if local_stores:
            ui.wait_until(lambda: answers(f"{local_ui}/health"), signals.check)

        stack.enter_context(addresses.published(prefect=api, mlflow=local_ui))
        announce(api, addresses.mlflow_ui(store.registry_uri))
        while True:
            signals.check()
            for service in services:
                service.check()
            time.sleep(0.2)


def deploy(pool: str) -> dict[str, Any]:
    """Publish the deployments to the server of the user's Prefect profile."""
    from prefect.settings import PREFECT_API_URL

    from wurl.pipeline.services.client import client_settings, connected, has_pool

    bypass_proxies()
    url = PREFECT_API_URL.value()
    if not url:
        raise WurlError("your Prefect profile names no server; set PREFECT_API_URL, or run your own with `wurl up`")
    own = addresses.is_own(url)
    with connected(url, own) as client:
        if not has_pool(client, pool):
            remedy = shlex.join(["prefect", "worker", "start", "--pool", pool, "--type", "process"])
            raise WurlError(f"{url} has no work pool {pool!r}; a worker makes one: {remedy}")
    flows = _deploy(pool, client_settings(url, own))
    return {"server": url, "pool": pool, "deployments": [f"{flow.replace('_', '-')}/default" for flow in flows]}


def _deploy(pool: str, environment: dict[str, str], meanwhile: Callable[[], object] = lambda: None) -> list[str]:
    """The names of the flows' functions."""
    project = yaml.safe_load((resources.files("wurl.pipeline") / "prefect.yaml").read_text())
    for deployment in project["deployments"]:
        deployment["work_pool"]["name"] = pool  # with --all, Prefect ignores --pool
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "prefect.yaml")
        file.write_text(yaml.safe_dump(project))
        arguments = ["prefect", "--no-prompt", "deploy", "--all", "--prefect-file", str(file)]
        with Service("deploy", arguments, environment) as deploying:
            deploying.wait_until(lambda: deploying.process.poll() == 0, meanwhile)
    return [deployment["entrypoint"].rpartition(".")[2] for deployment in project["deployments"]]
