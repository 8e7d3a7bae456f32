"""The MLflow store: SQLite in wurl's home, or the server that MLFLOW_TRACKING_URI names."""

import logging
import os
import re
import tempfile
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import mlflow
from filelock import FileLock
from mlflow import MlflowClient, MlflowException
from mlflow.entities import Metric, Param
from mlflow.entities.model_registry import ModelVersion

from wurl.errors import WurlError
from wurl.registry.home import home
from wurl.registry.runtime import Origin, open_model

EXPERIMENT = "wurl"
MISSING = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")


def tracking_uri() -> str:
    uri = os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{quote(str(home() / 'mlflow.db'))}"
    # Workers run elsewhere, so a relative database must not stay relative.
    return f"sqlite:///{Path(uri.removeprefix('sqlite:///')).absolute()}" if uri.startswith("sqlite:///") else uri


class Store:
    def __init__(self) -> None:
        os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
        logging.getLogger("mlflow").setLevel(logging.WARNING)
        self.uri = tracking_uri()
        # Processes that create one SQLite store at the same time all fail, and leave it broken.
        with FileLock(home() / "store.lock"):
            try:
                self.client = MlflowClient(self.uri, self.uri)
                experiment = self.client.get_experiment_by_name(EXPERIMENT)
            except MlflowException as error:
                raise WurlError(f"cannot open the MLflow store: {error.message}") from error
            if experiment and experiment.lifecycle_stage == "deleted":  # MLflow keeps its name taken
                self.client.restore_experiment(experiment.experiment_id)
            location = (home() / "artifacts").as_uri() if self.uri.startswith("sqlite:") else None
            self.experiment_id = (
                experiment.experiment_id if experiment else self.client.create_experiment(EXPERIMENT, location)
            )

    @contextmanager
    def run(self, name: str, parameters: dict[str, Any]) -> Iterator[str]:
        """An MLflow run's id. The run ends as finished, failed or killed."""
        run_id = self.client.create_run(self.experiment_id, run_name=name).info.run_id
        status = "KILLED"
        try:
            self.client.log_batch(run_id, params=[Param(key, str(value)) for key, value in parameters.items()])
            yield run_id
            status = "FINISHED"
        except Exception:
            status = "FAILED"
            raise
        finally:
            self.client.set_terminated(run_id, status)

    def log(self, run_id: str, points: Iterable[tuple[str, float, int]]) -> None:
        """Metrics as (name, value, step)."""
        now = int(time.time() * 1000)
        self.client.log_batch(run_id, metrics=[Metric(name, value, now, step) for name, value, step in points])

    def register(
        self, name: str, run_id: str, folder: Path, tags: dict[str, Any], describe: Callable[[Origin], str]
    ) -> Origin:
        """Upload an MLflow model's folder, and only then add a version. `describe` writes its page from its origin."""
        self.client.log_artifacts(run_id, str(folder), "model")
        try:
            self.client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        source = f"{self.client.get_run(run_id).info.artifact_uri}/model"
        version = self.client.create_model_version(name, source, run_id, {key: str(tag) for key, tag in tags.items()})
        origin = Origin(name, int(version.version))
        try:
            self.client.update_model_version(name, version.version, describe(origin))
        except BaseException:
            self.client.delete_model_version(name, version.version)
            raise
        return origin

    def check_name(self, name: str, kind: str) -> None:
        """NAME means its newest version, so a name must keep to one kind of model."""
        try:
            held = self.find(name).tags.get("kind", "model from elsewhere")
        except WurlError:
            return
        if held != kind:
            raise WurlError(f"the name {name!r} holds a {held}; choose another for this {kind}")

    def find(self, reference: str) -> ModelVersion:
        reference = unicodedata.normalize("NFC", reference.strip())  # as names are when they are registered
        parts = re.fullmatch(r"(?P<name>[^/@:]+)(?:/(?P<version>\d{1,9})|@(?P<alias>[^/@]+))?", reference)
        if not parts:
            raise WurlError(f"{reference!r} is not NAME, NAME/3, NAME@alias or a file ending in .onnx")
        name = parts["name"]
        with _unless_missing(f"nothing is registered as {name!r}; `wurl list` shows what is"):
            model = self.client.get_registered_model(name)
        newest = max((int(version.version) for version in model.latest_versions or []), default=0)
        aliases = model.aliases | {"latest": newest}
        if parts["alias"] and parts["alias"] not in aliases:
            raise WurlError(f"{name} has no alias {parts['alias']!r}; it has {', '.join(sorted(aliases))}")
        number = parts["version"] or aliases[parts["alias"] or "latest"]
        with _unless_missing(f"{name} has no version {number}; its newest is {newest}"):
            return self.client.get_model_version(name, str(number))

    def load(self, reference: str) -> Any:
        version = self.find(reference)
        if "kind" not in version.tags:
            raise WurlError(f"{reference} is registered in MLflow, but not by wurl")
        with tempfile.TemporaryDirectory() as folder:
            path = mlflow.artifacts.download_artifacts(
                f"{version.source}/model.onnx", dst_path=folder, tracking_uri=self.uri
            )
            return open_model(Path(path).read_bytes(), reference, Origin(version.name, int(version.version)))

    def versions(self) -> list[dict[str, Any]]:
        """Every version that wurl registered, with its aliases and tags."""
        aliases = {model.name: model.aliases for model in _pages(self.client.search_registered_models)}
        found = [version for version in _pages(self.client.search_model_versions) if "kind" in version.tags]
        return [
            {
                "reference": str(Origin(version.name, int(version.version))),
                "aliases": [alias for alias, to in aliases[version.name].items() if int(to) == int(version.version)],
                "tags": version.tags,
            }
            for version in sorted(found, key=lambda version: (version.name, int(version.version)))
        ]


@contextmanager
def _unless_missing(message: str) -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code not in MISSING:
            raise
        raise WurlError(message) from None


def _pages(search: Any) -> Iterator[Any]:
    page = search()
    yield from page
    while page.token:
        yield from (page := search(page_token=page.token))
