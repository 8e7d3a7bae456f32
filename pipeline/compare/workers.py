"""Where cells run: in processes on this machine, or on a Dask cluster. A worker needs MLflow, but not Prefect."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, redirect_stdout
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np

from wurl.errors import WurlError
from wurl.pipeline import Result
from wurl.pipeline.compare.options import Cell, Comparing
from wurl.pipeline.jobs.links import Links
from wurl.pipeline.jobs.plans import job_for
from wurl.pipeline.jobs.progress import stderr
from wurl.processes import Child, ChildError, usable_cores
from wurl.registry.store import is_server, store_uris
from wurl.skills.config.options import ControllerTraining

MOST_IN_FLIGHT = 256  # on a cluster, whose size may change


class Workers(NamedTuple):
    call: Callable[..., Any]  # call(function, *arguments) waits for a worker to do it
    size: int


def workers_for(options: Comparing, cells: int) -> AbstractContextManager[Workers]:
    if options.cluster:
        return _cluster(options.cluster)
    return _local(min(cells, options.workers or len(usable_cores())))


@contextmanager
def _local(count: int) -> Iterator[Workers]:
    """Each process keeps to its share of the cores, so that a minute is worth the same in every cell."""
    cores = usable_cores()
    idle = SimpleQueue[tuple[Child, list[int]]]()
    lock = threading.Lock()
    stopped = False

    def call(*work: Any) -> Any:
        child, share = idle.get()
        try:
            with lock:
                if stopped:
                    raise WurlError("its comparison has stopped")
                if child.process.poll() is not None:  # a crash takes no other cell with it
                    child = children.enter_context(Child(cores=share))
            return child.call(*work)
        finally:
            idle.put((child, share))

    with ExitStack() as children:
        for share in np.resize(cores, (count, max(1, len(cores) // count))).tolist():
            idle.put((children.enter_context(Child(cores=share)), share))
        try:
            yield Workers(call, count)
        finally:
            with lock:
                stopped = True


@contextmanager
def _cluster(address: str) -> Iterator[Workers]:
    """The cells' Prefect tasks stay in this process, so the workers need no route to the Prefect server."""
    try:
        from prefect_dask import PrefectDaskClient
    except ImportError as error:
        raise WurlError("cluster needs an extra: pip install 'wurl[cluster]'") from error
    _, registry = store_uris()
    if not is_server(registry):
        raise WurlError("cluster needs a registry that its workers can reach; set MLFLOW_REGISTRY_URI to a server")
    try:
        client = PrefectDaskClient(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WurlError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        yield Workers(lambda *work: client.submit(*work, pure=False).result(), MOST_IN_FLIGHT)


def run_cell(cell: Cell, stores: tuple[str, str], parent_run: str) -> tuple[dict[str, Result], str | None]:
    """The results of its skills or its policy, as "model", and of any "controller"; and why that one failed."""
    os.environ["MLFLOW_TRACKING_URI"], os.environ["MLFLOW_REGISTRY_URI"] = stores
    stderr.quiet = True
    links = Links(parent_run=parent_run)
    with redirect_stdout(sys.stderr):
        results = {"model": job_for(cell.options).execute(cell.options, links=links, reuse=True)}
        if cell.controller is not None:
            options = ControllerTraining.parse(cell.controller | {"library": results["model"]["reference"]})
            try:
                results["controller"] = job_for(options).execute(options, links=links, reuse=True)
            except Exception as error:  # the library stays in the table
                return results, f"its controller: {cause_of(error)}"
    return results, None


def cause_of(error: Exception) -> str:
    return str(error) if isinstance(error, WurlError | ChildError) else f"{type(error).__name__}: {error}"
