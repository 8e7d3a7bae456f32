"""SQLite files: creating, migrating and mending them, and following an MLflow store when its folder moves."""

import sqlite3
import sys
import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path, PurePath
from urllib.parse import quote

import sqlalchemy

from wurl.errors import WurlError

LOCATIONS = {  # the columns in which MLflow records where artifacts are, by absolute path
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


def uri_of(file: PurePath) -> str:
    return sqlalchemy.URL.create("sqlite", database=file.as_posix()).render_as_string()


def file_of(uri: str) -> Path | None:
    """None for a store that is no SQLite file."""
    return Path(str(sqlalchemy.make_url(uri).database)).absolute() if uri.startswith("sqlite:///") else None


def prepare(file: Path) -> None:
    """Bring the file to the installed MLflow's schema.

    MLflow's migrations are not atomic, so they run on a temporary copy. SQLite writes that back in one transaction.
    """
    file.parent.mkdir(parents=True, exist_ok=True)
    with _open(file) as database, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        if _revision(database) == _known_revisions()[0]:
            return
        database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")  # held until it closes
        revision = _revision(database)
        if revision and revision not in _known_revisions():
            raise WurlError(f"{file} has schema {revision}, from a newer MLflow; run `pip install --upgrade mlflow`")
        copy = Path(folder, file.name)
        in_use = _holds_data(database)  # otherwise it is new, or its creation was cut short
        if in_use:
            _copy(database, copy)
        try:
            _migrate(copy)
        except sqlalchemy.exc.DBAPIError as error:
            raise WurlError(f"MLflow cannot migrate {file}, which is unchanged: {error.orig}") from error
        if in_use:
            backup = file.with_name(f"{file.name}.{revision}.backup")
            _copy(database, backup)
            print(f"Migrating {file} to this MLflow's schema; the old one is kept as {backup.name}", file=sys.stderr)
        with _open(copy) as migrated:
            migrated.backup(database)


def recover_misplaced(file: Path) -> None:
    """With SQLAlchemy 2.0, wurl 0.1 put the database under the percent-encoded spelling of its path."""
    misplaced = Path(quote(str(file)))
    if not misplaced.exists() or misplaced.with_name("artifacts").exists():  # that would be a home in its own right
        return
    with _open(file) as database, _open(misplaced) as found:
        if not _holds_data(database):
            found.backup(database)
        elif _holds_data(found):
            second = file.with_name("mlflow-recovered.db")
            _copy(found, second)
            print(f"Found a second store; to open it, set MLFLOW_TRACKING_URI='{uri_of(second)}'", file=sys.stderr)
    misplaced.chmod(0o600)
    misplaced.replace(misplaced.with_suffix(".db.backup"))


def relocate(file: Path, old: str, new: str) -> None:
    """In one transaction, make every location in the folder `old` point into `new`."""
    with _open(file) as database, database:
        for table, columns in LOCATIONS.items():
            for column in columns:
                database.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                    {"old": old, "new": new},
                )


def holds_data(file: Path) -> bool:
    with _open(file) as database:
        return _holds_data(database)


def erase(file: Path) -> None:
    with _open("") as empty:
        _copy(empty, file)


def _open(file: Path | str) -> closing[sqlite3.Connection]:
    """An empty name opens a temporary database."""
    return closing(sqlite3.connect(file, timeout=60))


def _copy(database: sqlite3.Connection, file: Path) -> None:
    file.touch(0o600)
    with _open(file) as target:
        database.backup(target)


def _tables(database: sqlite3.Connection) -> list[str]:
    return [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]


def _revision(database: sqlite3.Connection) -> str | None:
    if "alembic_version" not in _tables(database):
        return None
    return database.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0]


def _holds_data(database: sqlite3.Connection) -> bool:
    """Whether any table has a row that a new store lacks."""
    for table in _tables(database):
        (rows,) = database.execute(f'SELECT count(*) FROM (SELECT 1 FROM "{table}" LIMIT 2)').fetchone()
        if rows > (table in ("alembic_version", "experiments", "workspaces")):
            return True
    return False


@cache
def _known_revisions() -> list[str]:
    """The newest first."""
    from mlflow.store.db import utils

    scripts = utils.ScriptDirectory.from_config(utils._get_alembic_config(""))
    return [script.revision for script in scripts.walk_revisions()]


def _migrate(copy: Path) -> None:
    from mlflow.store.db import utils

    migrate = utils._upgrade_db if copy.exists() else utils._initialize_tables
    engine = sqlalchemy.create_engine(uri_of(copy), poolclass=sqlalchemy.NullPool)
    sqlalchemy.event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous = OFF"))
    migrate(engine)
