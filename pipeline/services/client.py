"""Talking to a Prefect server."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx
from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.events.worker import EventsWorker
from prefect.exceptions import ObjectNotFound
from prefect.logging.handlers import APILogWorker, PrefectConsoleHandler
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    PREFECT_SERVER_API_AUTH_STRING,
    PREFECT_UI_URL,
    temporary_settings,
)
from prefect.states import Crashed

from wurl.errors import WurlError
from wurl.pipeline.services.addresses import prefect_ui
from wurl.processes import has_ended, process_tag

PROCESS_TAG = "process "  # starts the tag of a flow run that a command runs in its own process
UNFINISHED = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}


def client_settings(url: str, own: bool) -> dict[str, str]:
    """As environment variables. The server's auth string goes to no server but wurl's `own`."""
    auth = (own and PREFECT_SERVER_API_AUTH_STRING.value()) or PREFECT_API_AUTH_STRING.value()
    return {"PREFECT_API_URL": url, "PREFECT_API_AUTH_STRING": auth} if auth else {"PREFECT_API_URL": url}


@contextmanager
def connected(url: str, own: bool) -> Iterator[Any]:
    """A client for the server, which flows in the block use too."""
    auth = client_settings(url, own).get("PREFECT_API_AUTH_STRING")
    settings: Any = {PREFECT_API_URL: url, PREFECT_API_AUTH_STRING: auth}
    settings |= {PREFECT_UI_URL: prefect_ui()} if own else {}
    with temporary_settings(settings), get_client(sync_client=True) as client:
        if problem := client.api_healthcheck():
            raise WurlError(f"no Prefect server answers at {url} ({problem}); start it, or unset PREFECT_API_URL")
        try:
            client.read_flows(limit=1)  # the health check needs no password
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            raise WurlError(f"{url} answers {status}; set PREFECT_API_AUTH_STRING to its USER:PASSWORD") from error
        with _logs_to_server_only():
            yield client


@contextmanager
def _logs_to_server_only() -> Iterator[None]:
    """By the end of the block everything has been sent, so the server may stop."""
    loggers = logging.getLogger(), logging.getLogger("prefect")
    kinds = PrefectConsoleHandler, logging.StreamHandler  # importing dm_control adds a plain one
    consoles = [handler for logger in loggers for handler in logger.handlers if type(handler) in kinds]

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


def has_pool(client: Any, pool: str) -> bool:
    try:
        return bool(client.read_work_pool(pool))
    except ObjectNotFound:
        return False


def end_abandoned_runs(client: Any, pool: str) -> None:
    """Mark as crashed each flow run whose process is gone. No worker of `pool` may be running."""
    for run in client.read_flow_runs(flow_run_filter=FlowRunFilter(state=UNFINISHED)):
        processes = [tag.removeprefix(PROCESS_TAG) for tag in run.tags if tag.startswith(PROCESS_TAG)]
        pid = run.infrastructure_pid or ""
        if run.work_pool_name == pool and pid.isdigit():
            processes.append(process_tag(int(pid), run.updated.timestamp()))
        never_started = run.work_pool_name == pool and not pid
        if never_started or any(map(has_ended, processes)):
            _crash(client, run.id)


def _crash(client: Any, run_id: Any) -> None:
    """The flow run goes last, so that the next try finds whatever this one leaves."""
    state: Any = Crashed(message="Its process was stopped. The same options resume from the last checkpoint.")
    subflows = FlowRunFilter(parent_flow_run_id={"any_": [run_id]}, state=UNFINISHED)
    for subflow in client.read_flow_runs(flow_run_filter=subflows):
        _crash(client, subflow.id)
    for task in client.read_task_runs(task_run_filter=TaskRunFilter(flow_run_id={"any_": [run_id]}, state=UNFINISHED)):
        client.set_task_run_state(task.id, state, force=True)
    client.set_flow_run_state(run_id, state, force=True)
