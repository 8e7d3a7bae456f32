"""Where cells run: in processes on this machine, or on a Dask cluster."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np
from loky import BrokenProcessPool, ProcessPoolExecutor

from wurl.errors import WurlError
from wurl.pipeline.compare.cell import start_local_worker
from wurl.pipeline.compare.options import Comparing
from wurl.processes import usable_cores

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
    """Each process has a pool to itself, so that one that crashes takes no other cell with it."""
    warnings.filterwarnings("ignore", "A worker was restarted")  # between cells, to free memory; nothing is lost
    cores = usable_cores()
    shares = np.resize(cores, (count, max(1, len(cores) // count))).tolist()

    def start(slot: int) -> ProcessPoolExecutor:
        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(len(shares[slot])))
        return ProcessPoolExecutor(1, initializer=start_local_worker, initargs=(shares[slot], os.getpid()), env=threads)

    pools, free = list(map(start, range(count))), SimpleQueue[int]()
    for slot in range(count):
        free.put(slot)

    def call(*work: Any) -> Any:
        slot = free.get()
        try:
            return pools[slot].submit(*work).result()
        except BrokenProcessPool as error:
            pools[slot] = start(slot)
            raise WurlError("its process crashed or was killed") from error
        finally:
            free.put(slot)

    try:
        yield Workers(call, count)
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)


@contextmanager
def _cluster(address: str) -> Iterator[Workers]:
    """The cells' Prefect tasks stay in this process, so the workers need no route to the Prefect server."""
    try:
        from prefect_dask import PrefectDaskClient
    except ImportError as error:
        raise WurlError("cluster needs an extra: pip install 'wurl[cluster]'") from error
    try:
        client = PrefectDaskClient(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WurlError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        yield Workers(lambda *work: client.submit(*work, pure=False).result(), MOST_IN_FLIGHT)
