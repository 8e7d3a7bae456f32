"""Running every cell, and keeping what came of them."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path
from typing import Any

from wurl.errors import WurlError
from wurl.pipeline import Result
from wurl.pipeline.compare import figures, table
from wurl.pipeline.compare.options import Cell, Comparing
from wurl.pipeline.compare.plan import cells, title_of
from wurl.pipeline.compare.workers import Workers, cause_of, run_cell, workers_for
from wurl.pipeline.jobs.base import Step, directly
from wurl.pipeline.jobs.links import UNLINKED, Links
from wurl.pipeline.jobs.plans import check_controller_to_come, job_for
from wurl.pipeline.jobs.progress import stderr
from wurl.registry.store import Store, is_server, store_failures
from wurl.skills.config.options import Pretraining
from wurl.skills.envs.survey import survey


class Comparison:
    """Making one checks every method against the environment, and trains nothing."""

    def __init__(self, options: Comparing) -> None:
        self.options = options
        found = survey(options.env, options.env_kwargs, options.given().get("features"))
        self.cells = cells(options, found)
        self.title = title_of(options, found)
        self.store = Store(options.experiment)
        if options.cluster and not is_server(self.store.uri):
            raise WurlError("cluster needs an MLflow server that its workers can reach; set MLFLOW_TRACKING_URI")
        for cell in self.cells[: len(self.cells) // options.seeds]:
            try:  # only the workers may have the GPU
                here = {"device": "cpu"} if options.cluster and isinstance(cell.options, Pretraining) else {}
                job_for(cell.options).check(cell.options.parse(cell.options.given() | here))
                if cell.controller is not None:
                    check_controller_to_come(cell.options, cell.controller)
            except WurlError as error:
                raise WurlError(f"{cell.method}: {error}") from error
        self.folder = Path(options.output or self.title).expanduser().resolve()

    def execute(self, step: Step = directly, links: Links = UNLINKED) -> Result:
        options = self.options
        store = self.store
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise WurlError(f"cannot make the folder {self.folder}: {error.strerror}") from error
        with store_failures(), links.run(store, self.title, options.model_dump(mode="json")) as self.run_id:
            outcomes = self._run_cells(step)
            rows = table.rows(outcomes)
            files = table.write(self.folder, self.title, rows, outcomes)
            files += figures.write(self.folder, rows, outcomes, store)
            for file in files:
                store.client.log_artifact(self.run_id, str(file))
            store.client.set_tag(self.run_id, "mlflow.note.content", table.markdown(rows))
            failed = [outcome for outcome in outcomes if outcome["error"]]
            if not any(outcome["results"] for outcome in outcomes):
                raise WurlError(f"every cell failed; the first because {failed[0]['error']}")
        listed = [{key: value for key, value in outcome.items() if key != "results"} for outcome in outcomes]
        found = {"name": self.title, "run_id": self.run_id, "output": str(self.folder)}
        return found | {"table": rows, "cells": listed, "failed": len(failed)}

    def _run_cells(self, step: Step) -> list[dict[str, Any]]:
        waiters = ThreadPoolExecutor(1)
        try:
            with workers_for(self.options, len(self.cells)) as workers:
                waiters = ThreadPoolExecutor(workers.size)
                try:
                    runs = [waiters.submit(copy_context().run, self._run, cell, step, workers) for cell in self.cells]
                    return [run.result() for run in runs]
                finally:
                    waiters.shutdown(wait=False, cancel_futures=True)
        finally:
            waiters.shutdown()
            for run in self.store.running([self.store.experiment_id]):  # those of workers that died
                if run.data.tags.get("mlflow.parentRunId") == self.run_id:
                    self.store.client.set_terminated(run.info.run_id, "KILLED")

    def _run(self, cell: Cell, step: Step, workers: Workers) -> dict[str, Any]:
        label = f"{cell.method}, seed {cell.options.seed}"
        outcome: dict[str, Any] = {"method": cell.method, "seed": cell.options.seed}
        stores = self.store.uri, self.store.registry_uri
        try:
            results, failure = step(label, workers.call, run_cell, cell, stores, self.run_id)
        except Exception as error:
            results, failure = {}, cause_of(error)
        outcome |= {"error": failure, "results": results, "scores": {}}
        if model := results.get("model"):
            reused = all(result.get("reused", False) for result in results.values())
            scores = model["scores"] | {"steps": model["steps"], "seconds": model["seconds"]}
            if "controller" in results:
                scores["controller_return"] = results["controller"]["scores"]["return"]
            outcome |= {"reference": model["reference"], "reused": reused, "scores": scores}
            outcome |= {"paid_by": model["method"], "verdict": model["verdict"]}
            stderr.print(f"{label}: {model['reference']}{', already finished' * reused}")
        if failure:
            stderr.print(f"{label}: failed: {failure}")
        return outcome
