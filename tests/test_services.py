"""`wurl up` with its real server, worker and MLflow UI."""

import os
import re
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import httpx
import psutil
import pytest
from conftest import BIN, TESTS, MlflowServer, wait_for
from test_access import NOBODY, needs_root, statuses

import wurl
from wurl.pipeline.services import addresses
from wurl.pipeline.services.processes import Service, answers, free_port
from wurl.registry.store import Store

pytestmark = pytest.mark.slow  # test_access.py has the quick ones


class Running:
    def __init__(self, **environment):
        self.port = free_port()
        self.mlflow_port = free_port()
        self.api = f"http://127.0.0.1:{self.port}/api"
        self.mlflow = f"http://127.0.0.1:{self.mlflow_port}"
        arguments = [BIN / "wurl", "up", "--port", str(self.port), "--mlflow-port", str(self.mlflow_port)]
        self.process = subprocess.Popen(
            arguments, cwd=TESTS, env=os.environ | environment, stdout=subprocess.PIPE, text=True
        )

    def __enter__(self):
        assert any(line.startswith("Ready") for line in self.process.stdout)
        return self

    def __exit__(self, *_):
        with self.process:
            self.interrupt()

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(60)


@pytest.fixture(scope="module")
def up():
    with Running() as running:
        yield running


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://example.test"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"host": "example.test"},
    ],
)
def test_other_origins_can_call_neither_server(up, headers):
    for url in (f"{up.api}/flows/", f"{up.mlflow}/api/2.0/mlflow/registered-models/create"):
        assert httpx.post(url, json={"name": "intruder"}, headers=headers, trust_env=False).status_code == 403


@needs_root
def test_another_user_can_reach_neither_server(up):
    for port, path in ((up.port, "/api/health"), (up.port, "/"), (up.mlflow_port, "/")):
        assert statuses(port, path, user=0) in ([200], [307])
        assert statuses(port, path, user=NOBODY) == [403]


def test_nothing_else_listens(up):
    family = psutil.Process(up.process.pid).children(recursive=True)
    listening = {own.laddr for process in family for own in process.net_connections() if own.status == "LISTEN"}
    assert listening == {("127.0.0.1", up.port), ("127.0.0.1", up.mlflow_port)}


def test_its_own_page_can_and_sees_every_deployment(up):
    flows = httpx.post(f"{up.api}/flows/filter", headers={"origin": f"http://127.0.0.1:{up.port}"}, trust_env=False)
    assert {flow["name"] for flow in flows.json()} == {
        "pretrain-skills",
        "train-controller",
        "skill-pipeline",
        "extend-skills",
        "evaluate-skills",
        "compare-methods",
        "wd-es",
        "wd-trpo",
        "wd-imitation",
    }


def test_a_second_up_names_the_busy_port(up, command):
    done = command("wurl", "up", "--port", up.port)
    assert done.returncode == 1
    assert f"port {up.port}" in done.stderr


def start(up, flow, **parameters):
    deployment = httpx.get(f"{up.api}/deployments/name/{flow}/default", trust_env=False).json()["id"]
    url = f"{up.api}/deployments/{deployment}/create_flow_run"
    for _ in range(10):  # as Prefect's own client does, since a busy SQLite gives 503
        if (run := httpx.post(url, json={"parameters": parameters}, trust_env=False)).status_code != 503:
            break
        time.sleep(0.5)
    assert run.is_success, run.text
    return f"{up.api}/flow_runs/{run.json()['id']}"


def final_state(run):
    def state():
        return httpx.get(run, trust_env=False).json()["state"]

    wait_for(lambda: state()["type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED"))
    return state()


def test_a_cancelled_run_leaves_nothing_running(up, home):
    before = set(home.glob("checkpoints/*/progress*"))
    run, store = start(up, "pretrain-skills", name="cancelled", skills=100), Store()
    wait_for(lambda: set(home.glob("checkpoints/*/progress*")) - before)
    (started,) = store.client.search_runs([store.experiment_id], "run_name = 'cancelled'")
    assert started.data.tags["prefect.flow_run"].endswith(run.rpartition("/")[2])
    (link,) = httpx.post(
        f"{up.api}/artifacts/filter", json={"artifacts": {"flow_run_id": {"any_": [run[-36:]]}}}, trust_env=False
    ).json()
    assert f"{up.mlflow}/#/experiments/{store.experiment_id}/runs/{started.info.run_id}" in link["data"]

    httpx.post(f"{run}/set_state", json={"state": {"type": "CANCELLING"}}, trust_env=False)
    assert final_state(run)["type"] == "CANCELLED"
    wait_for(lambda: not psutil.pid_exists(int(started.data.tags["wurl.process"].split()[-2])))
    assert Store().client.get_run(started.info.run_id).info.status == "KILLED"
    assert "cancelled" not in [model.name for model in store.client.search_registered_models()]


def test_a_teams_own_worker_and_mlflow_server(up, command, tmp_path, monkeypatch):
    settings = {"PREFECT_API_URL": up.api, "PREFECT_WORKER_QUERY_SECONDS": "1", "WURL_WORKING_FOLDER": str(TESTS)}
    with MlflowServer(tmp_path) as server:
        settings |= {"MLFLOW_TRACKING_URI": server.url, "WURL_HOME": str(tmp_path / "worker")}
        with Service("team", ["prefect", "worker", "start", "--pool", "team", "--type", "process"], settings):
            wait_for(lambda: answers(f"{up.api}/work_pools/team"))
            done = command("wurl", "deploy", "--pool", "team", PREFECT_API_URL=up.api)
            assert "wd-es/default" in done.stdout, done.stderr
            crane = {
                "env": "user_envs:Crane-v0",
                "steps": 500,
                "simulations": 4,
                "episodes": 3,
                "experiment": "it's ours",
            }
            assert final_state(start(up, "wd-es", require="return>=50", alias="good", **crane))["type"] == "COMPLETED"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url)
        monkeypatch.setenv("WURL_HOME", str(tmp_path / "client"))
        assert wurl.load("crane-es@good").kind == "policy"
        assert Store().client.get_experiment_by_name("it's ours")
        snippets = re.findall(r"```python\n(.*?)```", Store().find("crane-es").description, re.DOTALL)
        monkeypatch.delenv("MLFLOW_TRACKING_URI")
        for snippet in snippets:
            done = command("python", "-c", f"{snippet}assert action.shape[-1] == 2", cwd=tmp_path)
            assert done.returncode == 0, done.stderr
        assert len(snippets) == 2
    assert command("wurl", "deploy", "--pool", "wurl", PREFECT_API_URL=up.api).returncode == 0


def test_the_form_has_types_and_marks_what_is_required(up):
    url = f"{up.api}/deployments/name/train-controller/default"
    schema = httpx.get(url, trust_env=False).json()["parameter_openapi_schema"]
    fields = schema["properties"]
    assert schema["required"] == ["library"]
    assert (fields["library"]["position"], fields["library"]["type"]) == (0, "string")
    assert fields["name"]["anyOf"][0]["type"] == "string"
    assert (fields["seed"]["type"], fields["seed"]["default"]) == ("integer", 0)
    assert fields["horizon"]["position"] < fields["learning_rate"]["position"]


def test_a_name_typed_into_the_form_is_registered(up, browser):
    deployment = httpx.get(f"{up.api}/deployments/name/pretrain-skills/default", trust_env=False).json()["id"]
    page = browser.new_page()
    page.goto(f"http://127.0.0.1:{up.port}/deployments/deployment/{deployment}/run")
    for name, kind, text in (("name", "str", "tiny"), ("steps", "int", "3000"), ("skills", "int", "2")):
        label = page.get_by_text(f"{name} (Optional)", exact=True)
        label.locator(f"xpath=following::button[text()='{kind}'][1]").click()
        label.locator("xpath=following::*[self::textarea or self::input][1]").fill(text)
    with page.expect_response("**/create_flow_run") as created:
        page.get_by_role("button", name="Submit").click()
    assert final_state(f"{up.api}/flow_runs/{created.value.json()['id']}")["type"] == "COMPLETED"
    page.goto(f"{up.mlflow}/#/models/tiny/versions/1")
    page.wait_for_function("document.querySelector('img[src*=get-artifact]')?.naturalWidth > 0")
    assert page.get_by_text("Goes towards").count() == 2


def test_a_deployed_run_outlives_the_services(up, command):
    parameters = ["env=user_envs:Crane-v0", "skills=2", "per_stage=1", "steps=2e4", "name=deployed", "ignore=2"]
    flags = [part for parameter in parameters for part in ("-p", parameter)]
    done = command(
        "prefect",
        "deployment",
        "run",
        "pretrain-skills/default",
        *flags,
        "--watch",
        "--watch-interval",
        "1",
        PREFECT_API_URL=up.api,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    tasks = httpx.post(f"{up.api}/task_runs/filter", trust_env=False).json()
    assert {"stage-1", "stage-2"} <= {task["name"].rpartition("-")[0] for task in tasks}
    artifacts = httpx.post(f"{up.api}/artifacts/filter", trust_env=False).json()
    assert any(f"[deployed/1]({up.mlflow}/#/models/deployed/versions/1)" in own["data"] for own in artifacts)
    picture, file = re.findall(r"\((get-artifact.*?)\)", Store().find("deployed").description)[::-1]
    assert httpx.get(f"{up.mlflow}/{picture}", trust_env=False).content.startswith(b"\x89PNG")
    assert httpx.get(f"{up.mlflow}/{file}", trust_env=False).content == wurl.load("deployed").content
    shown = httpx.get(f"{up.mlflow}/api/2.0/mlflow/registered-models/get?name=deployed", trust_env=False)
    assert shown.json()["registered_model"]["latest_versions"][0]["version"] == "1"

    children = psutil.Process(up.process.pid).children(recursive=True)
    assert up.interrupt() == 0
    assert not [child for child in children if child.is_running() and child.status() != psutil.STATUS_ZOMBIE]
    assert len(wurl.load("deployed")) == 2


@pytest.fixture
def new_homes(tmp_path, monkeypatch):
    monkeypatch.setenv("WURL_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "prefect"))
    return tmp_path


def states(folder):
    """Of the flow runs and the task runs, read without a server."""
    with closing(sqlite3.connect(folder / "prefect/prefect.db")) as database:
        return [
            sorted(state for (state,) in database.execute(f"SELECT state_type FROM {table}"))
            for table in ("flow_run", "task_run")
        ]


def test_no_run_stays_running_after_a_kill_or_a_stop(new_homes):
    endless = {"steps": 10**9, "skills": 2}
    with Running() as running:
        start(running, "skill-pipeline", **endless)  # a flow, its subflow and a task
        with subprocess.Popen([BIN / "wurl", "pretrain", "--steps", "1e9"], stderr=subprocess.DEVNULL) as plain:
            try:
                wait_for(lambda: states(new_homes) == [["RUNNING"] * 3, ["RUNNING"] * 3])
            finally:
                plain.kill()
        children = psutil.Process(running.process.pid).children(recursive=True)
        running.process.kill()
    _, left = psutil.wait_procs(children, 30)
    assert len(children) >= 4
    assert not [child.cmdline() for child in left if child.status() != psutil.STATUS_ZOMBIE]
    assert addresses.find("prefect") is None

    with Running() as running:
        assert states(new_homes) == [["CRASHED"] * 3, ["CRASHED"] * 3]
        start(running, "pretrain-skills", **endless)
        wait_for(lambda: "RUNNING" in states(new_homes)[1])
        assert running.interrupt() == 0
    assert states(new_homes) == [["CRASHED"] * 4, ["CRASHED"] * 4]


@pytest.mark.parametrize("log", ["", "prefect.log", "worker.log", "deploy.log"])
def test_one_interrupt_stops_it_at_any_point_of_its_start(new_homes, log):
    ignoring = signal.signal(signal.SIGINT, signal.SIG_IGN)  # as a shell starts a background job
    running = Running()
    signal.signal(signal.SIGINT, ignoring)
    with running.process:
        wait_for((new_homes / "home/logs" / log).exists)
        time.sleep(0.2)
        children = psutil.Process(running.process.pid).children(recursive=True)
        assert running.interrupt() == 0
        assert "Ready" not in running.process.stdout.read()
    assert not [child for child in children if child.is_running()]


def test_an_auth_string_and_a_registry_of_its_own(new_homes, command, monkeypatch):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", f"sqlite:///{new_homes}/registry.db")
    secret = {"PREFECT_SERVER_API_AUTH_STRING": "me:secret"}
    small = ["pretrain", "--skills", "2", "--steps", "2e4", "--episodes", "3"]
    done = command("wurl", *small, **secret)
    assert done.returncode == 0, done.stderr

    with Running(**secret) as running:
        assert httpx.post(f"{running.api}/flows/filter", trust_env=False).status_code == 401
        refused = command("wurl", *small)
        assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
        assert "PREFECT_API_AUTH_STRING" in refused.stderr
        client = {"PREFECT_API_URL": running.api, "PREFECT_API_AUTH_STRING": "me:secret"}
        assert command("wurl", "deploy", "--pool", "wurl", **client).returncode == 0
        flags = ["-p", "skills=2", "-p", "steps=2e4", "-p", "episodes=3", "--watch", "--watch-interval", "1"]
        done = command("prefect", "deployment", "run", "pretrain-skills/default", *flags, **client)
        assert done.returncode == 0, done.stdout
        shown = httpx.get(f"{running.mlflow}/api/2.0/mlflow/registered-models/get?name=freerun", trust_env=False)
        assert shown.json()["registered_model"]["latest_versions"][0]["version"] == "2"
    monkeypatch.delenv("MLFLOW_REGISTRY_URI")
    assert Store().versions() == []


KILLED_IN_A_MIGRATION = """
import asyncio, os, sqlalchemy, wurl
from prefect.server.database import provide_database_interface

@sqlalchemy.event.listens_for(sqlalchemy.Engine, "before_cursor_execute")
def kill(connection, cursor, statement, *_):
    if "SET state_timestamp" in statement:
        os._exit(9)

asyncio.run(provide_database_interface().create_db())
"""


def test_prefects_half_built_database_is_mended_and_made_private(new_homes, command):
    (new_homes / "prefect").mkdir(0o755)
    assert command("python", "-c", KILLED_IN_A_MIGRATION).returncode == 9
    done = command("wurl", "pretrain", "--skills", "2", "--steps", "2e4", "--episodes", "3")
    assert done.returncode == 0, done.stderr
    assert states(new_homes)[0] == ["COMPLETED"]
    assert {file.stat().st_mode & 0o777 for file in new_homes.glob("prefect/prefect.db*")} == {0o600}
