"""What a worker process does for one cell. It needs wurl and the MLflow store, but not Prefect."""

import os
import sys
import threading
from contextlib import redirect_stdout

import psutil

from wurl.errors import WurlError
from wurl.pipeline import Result
from wurl.pipeline.compare.options import Cell
from wurl.pipeline.services.garbage import collect_less
from wurl.skills.config.options import ControllerTraining


def start_local_worker(cores: list[int], parent: int) -> None:
    """Keep to these cores, so that a minute is worth the same in every cell, and stop when the parent does."""
    collect_less()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, cores)
    import torch

    torch.set_num_threads(len(cores))
    threading.Thread(target=lambda: (psutil.wait_procs([psutil.Process(parent)]), os._exit(1)), daemon=True).start()


def run_cell(cell: Cell, store: str, parent_run: str) -> tuple[dict[str, Result], str | None]:
    """The results of its skills or its policy, as "model", and of any "controller"; and why that one failed."""
    os.environ["MLFLOW_TRACKING_URI"] = store
    from wurl.pipeline.jobs.links import Links
    from wurl.pipeline.jobs.plans import job_for
    from wurl.pipeline.jobs.progress import stderr

    stderr.quiet, links = True, Links(parent_run=parent_run)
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
    return str(error) if isinstance(error, WurlError) else f"{type(error).__name__}: {error}"
