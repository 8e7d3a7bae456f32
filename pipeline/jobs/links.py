"""How a Prefect run and its MLflow run point to each other."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from mlflow import MlflowException

from wurl.errors import WurlError
from wurl.pipeline.services.addresses import mlflow_ui
from wurl.registry.store import Store


class Links(NamedTuple):
    flow_run: str | None = None  # its page
    publish: Callable[[str], object] = lambda url: None  # shows the MLflow run's page there
    parent_run: str | None = None  # in MLflow

    @contextmanager
    def run(self, store: Store, name: str, parameters: dict[str, Any]) -> Iterator[str]:
        note = self.flow_run and f"[The Prefect flow run]({self.flow_run})"
        tags = {"mlflow.note.content": note, "prefect.flow_run": self.flow_run, "mlflow.parentRunId": self.parent_run}
        # A run's table is no place for the values of arguments, which may be tokens.
        parameters = {key: list(value) if isinstance(value, dict) else value for key, value in parameters.items()}
        with store.run(name, parameters, {key: tag for key, tag in tags.items() if tag}) as run_id:
            self.publish(f"{mlflow_ui(store.uri)}/#/experiments/{store.experiment_id}/runs/{run_id}")
            yield run_id

    def check_still_wanted(self, store: Store) -> None:
        """Dask cannot stop a task that has started, so a cell looks whether its comparison has ended."""
        with suppress(MlflowException):
            if self.parent_run and store.client.get_run(self.parent_run).info.status != "RUNNING":
                raise WurlError("its comparison has stopped")


UNLINKED = Links()
