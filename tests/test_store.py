"""The store's file: its creation, migration, place and permissions; and versions that MLflow made."""

import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path, PureWindowsPath
from urllib.parse import quote

import pytest
import sqlalchemy
from alembic import command as alembic
from conftest import TESTS
from mlflow.store.db import utils

import wurl
from wurl.registry import database
from wurl.registry.store import Store

LIBRARY = TESTS / "stored/format-1/library.onnx"


@pytest.fixture(scope="module")
def empty_database(tmp_path_factory):
    file = tmp_path_factory.mktemp("template") / "mlflow.db"
    database.prepare(file)
    return file


@pytest.fixture
def new_home(tmp_path, monkeypatch):
    folder = tmp_path / "my home?#%41é"
    folder.mkdir()
    monkeypatch.setenv("WURL_HOME", str(folder))
    return folder


@pytest.fixture
def ready_home(new_home, empty_database):
    shutil.copy(empty_database, new_home)
    return new_home


def query(file, statement):
    with closing(sqlite3.connect(file)) as connection, connection:
        return connection.execute(statement).fetchall()


def add_model(file, name):
    query(file, f"INSERT INTO registered_models (name) VALUES ('{name}')")


def model_names():
    return [model.name for model in Store().client.search_registered_models()]


@contextmanager
def failing_at(words, error):
    def fail(connection, cursor, statement, *_):
        if words in statement:
            raise error

    sqlalchemy.event.listen(sqlalchemy.Engine, "before_cursor_execute", fail)
    try:
        yield
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, "before_cursor_execute", fail)


@pytest.fixture(scope="module")
def old_database(tmp_path_factory):
    """As the MLflow of ten migrations ago would make it."""
    file = tmp_path_factory.mktemp("old") / "mlflow.db"
    utils.InitialBase.metadata.create_all(sqlalchemy.create_engine(database.uri_of(file)))
    alembic.upgrade(utils._get_alembic_config(database.uri_of(file)), database._known_revisions()[10])
    add_model(file, "kept")
    return file


def test_an_interrupted_creation_leaves_nothing_half_built(new_home):
    with failing_at("CREATE TABLE model_versions", KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        Store()
    assert query(new_home / "mlflow.db", "SELECT name FROM sqlite_master") == []
    assert model_names() == []


def test_a_full_disk_at_creation_is_one_line_and_passes(new_home):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", new_home], capture_output=True).returncode:
        pytest.skip("cannot mount a small disk")
    try:
        (new_home / "filler").write_bytes(bytes(2**21 - 300_000))
        with pytest.raises(wurl.WurlError, match="disk is full"):
            Store()
        (new_home / "filler").unlink()
        assert model_names() == []
    finally:
        subprocess.run(["umount", "--lazy", new_home], check=True)


def test_a_half_built_store_is_mended(new_home):
    engine = sqlalchemy.create_engine(database.uri_of(new_home / "mlflow.db"))
    with failing_at("CREATE TABLE model_versions", KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        utils._initialize_tables(engine)
    with pytest.raises(sqlalchemy.exc.OperationalError, match="already exists"):
        utils._initialize_tables(engine)
    assert wurl.import_file(LIBRARY, name="first")["reference"] == "first/1"


def test_an_old_schema_is_migrated_and_kept(new_home, old_database):
    shutil.copy(old_database, new_home)
    assert model_names() == ["kept"]
    (backup,) = new_home.glob("*.backup")
    for statement in ("SELECT * FROM alembic_version", "SELECT * FROM registered_models"):
        assert query(backup, statement) == query(old_database, statement)
    assert backup.stat().st_mode & 0o777 == 0o600


def test_a_failed_migration_changes_nothing(new_home, old_database):
    file = Path(shutil.copy(old_database, new_home))
    full = sqlite3.OperationalError("database or disk is full")
    with failing_at("UPDATE alembic_version", full), pytest.raises(wurl.WurlError, match="disk is full"):
        Store()
    assert file.read_bytes() == old_database.read_bytes()


def test_a_newer_schema_or_another_file_is_refused_and_left_alone(ready_home):
    file = ready_home / "mlflow.db"
    query(file, "UPDATE alembic_version SET version_num = 'future'")
    for content, message in ((file.read_bytes(), "from a newer MLflow"), (b"notes " * 100, "not a database")):
        file.write_bytes(content)
        with pytest.raises(wurl.WurlError, match=message):
            Store()
        assert file.read_bytes() == content


@pytest.mark.parametrize("in_place", ["nothing", "an empty store", "a store in use"])
def test_a_database_that_sqlalchemy_2_0_misplaced_is_found(new_home, empty_database, in_place, monkeypatch, capsys):
    misplaced = Path(quote(str(new_home / "mlflow.db")))
    misplaced.parent.mkdir(parents=True)
    add_model(shutil.copy(empty_database, misplaced), "lost")
    if in_place != "nothing":
        shutil.copy(empty_database, new_home)
    if in_place == "a store in use":
        add_model(new_home / "mlflow.db", "later")
        assert model_names() == ["later"]
        monkeypatch.setenv("MLFLOW_TRACKING_URI", capsys.readouterr().err.split("'")[1])
    assert model_names() == ["lost"]


def test_a_home_whose_name_looks_encoded_is_left_alone(new_home, empty_database):
    other = Path(quote(str(new_home)))
    (other / "artifacts").mkdir(parents=True)
    add_model(shutil.copy(empty_database, other), "theirs")
    shutil.copy(empty_database, new_home)
    assert model_names() == []
    assert (other / "mlflow.db").exists()


def test_sqlite_gets_a_windows_path_as_it_is():
    uri = database.uri_of(PureWindowsPath(r"C:\Users\Zoë B\100%25\mlflow.db"))
    assert sqlalchemy.make_url(uri).database == "C:/Users/Zoë B/100%25/mlflow.db"


def test_what_wurl_keeps_is_private_in_a_folder_that_is_not(ready_home):
    ready_home.chmod(0o755)
    (ready_home / "logs").mkdir(0o755)
    wurl.import_file(LIBRARY, name="private")
    kept = [path for path in ready_home.iterdir() if path.suffix != ".lock"]
    assert {"artifacts", "checkpoints", "logs", "mlflow.db"} <= {path.name for path in kept}
    assert not [path for path in kept if path.stat().st_mode & 0o077]
    assert ready_home.stat().st_mode & 0o777 == 0o755


def test_a_copied_version_loads_whole_without_its_original(ready_home, tmp_path, monkeypatch):
    folder = tmp_path / "current"
    folder.mkdir()
    monkeypatch.chdir(folder)
    store = Store()
    with store.run("staging", {}) as run_id:
        store.register("staging", run_id, wurl.load(LIBRARY), lambda folder: (folder / "extra").write_text("kept"))
    content = wurl.load("staging").content
    store.client.copy_model_version("models:/staging/1", "tested")
    store.client.copy_model_version("models:/tested/1", "production")
    store.client.delete_registered_model("staging")
    model = wurl.load("production")
    assert (str(model.origin), model.content, model.read_file("extra")) == ("production/1", content, b"kept")
    assert not list(folder.iterdir())


def test_versions_go_to_the_registry_that_is_named_and_follow_a_move(ready_home, empty_database, tmp_path, monkeypatch):
    shutil.copy(empty_database, tmp_path / "registry.db")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", "sqlite:///registry.db")
    wurl.import_file(LIBRARY, name="apart")
    assert query(tmp_path / "registry.db", "SELECT name FROM model_versions") == [("apart",)]
    assert query(ready_home / "mlflow.db", "SELECT name FROM model_versions") == []
    monkeypatch.setenv("WURL_HOME", str(shutil.move(ready_home, tmp_path / "moved")))
    assert wurl.load("apart").kind == "library"
