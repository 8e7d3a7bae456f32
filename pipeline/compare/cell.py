"""What a worker process does for one cell. It needs wurl and the MLflow store, but not Prefect."""

import os
import sys
from contextlib import redirect_stdout

from wurl.errors import WurlError
from wurl.pipeline import Result
from wurl.pipeline.compare.options import Cell
from wurl.processes import ChildError
from wurl.skills.config.options import ControllerTraining


def run_cell(cell: Cell, store: str, parent_run: str) -> tuple[dict[str, Result], str | None]:
    """The results of its skills or its policy, as "model", and of any "controller"; and why that one failed."""
    os.environ["MLFLOW_TRACKING_URI"] = store
    from wurl.pipeline.jobs.links import Links
    from wurl.pipeline.jobs.plans import job_for
    from wurl.pipeline.jobs.progress import stderr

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
