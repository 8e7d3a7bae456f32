"""What a worker process does for one cell. It needs wurl and the MLflow store, but not Prefect."""

import os
import sys
import threading
from contextlib import redirect_stdout

import psutil

from wurl.pipeline.compare.options import Cell
from wurl.pipeline.summaries import Result
from wurl.skills.options import ControllerTraining


def start_local_worker(cores: list[int], parent: int) -> None:
    """Keep to these cores, so that a minute is worth the same in every cell, and stop when the parent does."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, cores)
    import torch

    torch.set_num_threads(len(cores))
    threading.Thread(target=lambda: (psutil.wait_procs([psutil.Process(parent)]), os._exit(1)), daemon=True).start()


def run_cell(cell: Cell, store: str, parent_run: str) -> dict[str, Result]:
    """The results of its skills or its policy, as "model", and of any "controller". Finished ones are not run again."""
    os.environ["MLFLOW_TRACKING_URI"] = store
    from wurl.pipeline.jobs.plans import job_for
    from wurl.pipeline.links import Links
    from wurl.pipeline.progress import stderr

    stderr.quiet, links = True, Links(parent_run=parent_run)
    with redirect_stdout(sys.stderr):
        results = {"model": job_for(cell.options).execute(cell.options, links=links, reuse=True)}
        if cell.controller is not None:
            options = ControllerTraining.parse(cell.controller | {"library": results["model"]["reference"]})
            results["controller"] = job_for(options).execute(options, links=links, reuse=True)
    return results
