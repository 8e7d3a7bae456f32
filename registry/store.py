"""The MLflow store: SQLite in wurl's home, or what MLFLOW_TRACKING_URI and MLFLOW_REGISTRY_URI name."""

import errno
import logging
import os
import re
import shutil
import sqlite3
import tempfile
import textwrap
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from filelock import FileLock
from mlflow import MlflowClient, MlflowException
from mlflow.entities import Metric, Param, Run, ViewType
from mlflow.entities.model_registry import ModelVersion
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from sqlalchemy.exc import SQLAlchemyError

from wurl.errors import WurlError
from wurl.processes import has_ended, process_tag
from wurl.registry import database, pages
from wurl.registry.home import home, make_private
from wurl.registry.runtime import Model, Origin, open_model
from wurl.skills.config.options import EXPERIMENT

OURS = "wurl"  # an experiment's tag
PROCESS = "wurl.process"  # a run's tag
MISSING = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")


def store_uris() -> tuple[str, str]:
    """Where runs go, and where versions go. Workers run in other folders, so no path stays relative."""

    def absolute(uri: str) -> str:
        file = database.file_of(uri)
        return database.uri_of(file) + "".join(uri.partition("?")[1:]) if file else uri

    tracking = os.environ.get("MLFLOW_TRACKING_URI") or database.uri_of(home() / "mlflow.db")
    return absolute(tracking), absolute(os.environ.get("MLFLOW_REGISTRY_URI") or tracking)


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def server_address(uri: str) -> str:
    """Without any password; or nothing, for a database."""
    scheme, _, rest = uri.rstrip("/").partition("://")
    return f"{scheme}://{rest.rpartition('@')[2]}" if is_server(uri) else ""


class StoreError(WurlError):
    pass


@contextmanager
def store_failures() -> Iterator[None]:
    """A store that cannot be reached or written to, as one line."""
    try:
        yield
    except (MlflowException, SQLAlchemyError, sqlite3.Error, shutil.Error, OSError) as error:
        if isinstance(error, OSError) and error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, None):
            raise
        cause = textwrap.shorten(str(error.__cause__ or error), 300)
        raise StoreError(f"cannot use the MLflow store or {home()}: {cause}") from error


class Store:
    def __init__(self, experiment: str = EXPERIMENT) -> None:
        os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")  # its own 7 take four minutes to give up
        logging.getLogger("mlflow").setLevel(logging.WARNING)
        self.uri, self.registry_uri = store_uris()
        self.experiment = experiment
        self.location = (home() / "artifacts").as_uri() if self.uri.startswith("sqlite:") else None
        files = set(filter(None, map(database.file_of, (self.uri, self.registry_uri))))
        own_file = home() / "mlflow.db"
        with store_failures(), FileLock(home() / "store.lock"):
            if own_file in files:
                database.recover_misplaced(own_file)
            for file in files:
                database.prepare(file)
            if own_file in files:
                make_private(own_file)
            self.client = MlflowClient(self.uri, self.registry_uri)
            query = f"tags.{OURS} = 'true'"
            ours = list(_pages(partial(self.client.search_experiments, ViewType.ALL, filter_string=query)))
            ours += filter(None, [self.client.get_experiment_by_name(EXPERIMENT)])
            for old in {own.artifact_location for own in ours} - {self.location}:
                if database.file_of(self.uri) == own_file and old.endswith("/artifacts"):
                    for file in [*files - {own_file}, own_file]:  # last, as its rows are what shows a move
                        database.relocate(file, old, str(self.location))
            self._end_abandoned_runs(list({own.experiment_id for own in ours}))

    @cached_property
    def experiment_id(self) -> str:
        with FileLock(home() / "store.lock"):
            found = self.client.get_experiment_by_name(self.experiment)
            if not found:
                try:
                    return self.client.create_experiment(self.experiment, self.location, {OURS: "true"})
                except MlflowException:  # another machine may have been quicker
                    if not (found := self.client.get_experiment_by_name(self.experiment)):
                        raise
            if found.lifecycle_stage == "deleted":  # MLflow keeps its name taken
                self.client.restore_experiment(found.experiment_id)
            if OURS not in found.tags:
                self.client.set_experiment_tag(found.experiment_id, OURS, "true")
            return found.experiment_id

    def running(self, experiments: list[str]) -> list[Run]:
        return list(_pages(partial(self.client.search_runs, experiments, "status = 'RUNNING'"))) if experiments else []

    def _end_abandoned_runs(self, experiments: list[str]) -> None:
        for run in self.running(experiments):
            if has_ended(run.data.tags.get(PROCESS, "")):
                self.client.set_terminated(run.info.run_id, "KILLED")

    @contextmanager
    def run(self, name: str, parameters: dict[str, Any], tags: dict[str, str] | None = None) -> Iterator[str]:
        """An MLflow run's id. The run ends as finished, failed or killed."""
        tags = (tags or {}) | {PROCESS: process_tag()}
        run_id = self.client.create_run(self.experiment_id, tags=tags, run_name=name).info.run_id
        status = "KILLED"
        try:
            self.client.log_batch(run_id, params=[Param(key, str(value)) for key, value in parameters.items()])
            yield run_id
            status = "FINISHED"
        except Exception:
            status = "FAILED"
            raise
        finally:
            with suppress(MlflowException):  # then the next command ends it
                self.client.set_terminated(run_id, status)

    def log(self, run_id: str, points: Iterable[tuple[str, float, int]]) -> None:
        """Metrics as (name, value, step)."""
        now = int(time.time() * 1000)
        self.client.log_batch(run_id, metrics=[Metric(name, value, now, step) for name, value, step in points])

    def register(
        self, name: str, run_id: str, model: Model, add_files: Callable[[Path], None], fingerprint: str = ""
    ) -> Origin:
        """Upload the model as an MLflow one, with what `add_files` puts in its folder, and only then add a version."""
        from wurl.registry.flavour import write_model  # imports pandas, which reading never needs

        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary, "model")
            write_model(folder, model.content)
            add_files(folder)
            if robot := model.robot:
                (folder / "robot.zip").write_bytes(robot)
            self.client.log_artifacts(run_id, str(folder), "model")
            files = sorted(path.name + "/" * path.is_dir() for path in folder.iterdir())
        try:
            self.client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        run = self.client.get_run(run_id).info
        beside = [file.path for file in self.client.list_artifacts(run_id)]
        servers = server_address(self.uri), server_address(self.registry_uri)
        place = pages.Place(run.experiment_id, run_id, (*beside, *files), *servers)
        tags = pages.tags(model) | {"fingerprint": fingerprint}
        description = pages.page(model, name, place)
        version = self.client.create_model_version(name, f"{run.artifact_uri}/model", run_id, tags, None, description)
        origin = Origin(name, int(version.version))
        with suppress(MlflowException):  # the version is whole; this only puts its number on the pages
            self.client.update_model_version(name, version.version, pages.page(model, str(origin), place))
            self._describe(name, model, origin)
        return origin

    def _describe(self, name: str, model: Model, origin: Origin) -> None:
        """The model's own page, unless somebody has written their own."""
        if (self.client.get_registered_model(name).description or pages.NEWEST).startswith(pages.NEWEST):
            self.client.update_registered_model(name, pages.overview(model, str(origin)))
        for key in ("kind", "verdict"):
            self.client.set_registered_model_tag(name, key, pages.tags(model).get(key, ""))

    def made_by(self, name: str, fingerprint: str) -> str | None:
        """A version of this name that a command with this fingerprint registered."""
        found = self.client.search_model_versions(f"tags.fingerprint = '{fingerprint}'")
        return next((f"{name}/{version.version}" for version in found if version.name == name), None)

    @store_failures()
    def set_alias(self, reference: str, alias: str) -> str:
        version = self.find(reference)
        self.client.set_registered_model_alias(version.name, alias, version.version)
        return f"{version.name}@{alias}"

    def check_name(self, name: str, kind: str) -> None:
        """NAME means its newest version, so a name must keep to one kind of model."""
        version = self.find_or_none(name)
        if version and (held := version.tags.get("kind", "model from elsewhere")) != kind:
            raise WurlError(f"the name {name!r} holds a {held}; choose another for this {kind}")

    def find_or_none(self, reference: str) -> ModelVersion | None:
        try:
            return self.find(reference)
        except StoreError:
            raise
        except WurlError:
            return None

    @store_failures()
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

    def run_of(self, reference: str) -> str:
        return str(self.find(reference).run_id)

    def load(self, reference: str) -> Any:
        version = self.find(reference)
        if "kind" not in version.tags:
            raise WurlError(f"{reference} is registered in MLflow, but not by wurl")
        content = self._read_file(version, "model.onnx")
        if content is None:
            raise WurlError(f"{reference} is registered, but its model.onnx is missing from {version.source}")
        model = open_model(content, reference, Origin(version.name, int(version.version)))
        model.attach(partial(self._read_file, version))
        return model

    @store_failures()
    def _read_file(self, version: ModelVersion, name: str) -> bytes | None:
        # A copied version's source only names its original, which may since have been renamed or deleted.
        location = self.client.get_model_version_download_uri(version.name, version.version)
        artifacts = get_artifact_repository(location, self.uri, self.registry_uri)
        with tempfile.TemporaryDirectory() as folder:
            if name not in [Path(file.path).name for file in artifacts.list_artifacts()]:
                return None
            return Path(artifacts.download_artifacts(name, folder)).read_bytes()

    @store_failures()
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
