"""`wurl up` with its real server, worker and MLflow UI."""

import os
import signal
import subprocess

import httpx
import psutil
import pytest
from conftest import BIN, TESTS, MlflowServer, wait_for

import wurl
from wurl.pipeline.services.processes import Service, answers, free_port
from wurl.registry.store import Store


class Running:
    def __init__(self):
        self.port, mlflow_port = free_port(), free_port()
        self.api, self.mlflow = f"http://127.0.0.1:{self.port}/api", f"http://127.0.0.1:{mlflow_port}"
        arguments = [BIN / "wurl", "up", "--port", str(self.port), "--mlflow-port", str(mlflow_port)]
        self.process = subprocess.Popen(arguments, cwd=TESTS, env=os.environ, stdout=subprocess.PIPE, text=True)

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(60)


@pytest.fixture(scope="module")
def up():
    running = Running()
    with running.process:
        assert any(line.startswith("Ready") for line in running.process.stdout)
        yield running
        running.interrupt()


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://example.test"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"host": "example.test"},
    ],
)
def test_other_origins_cannot_call_prefect(up, headers):
    assert (
        httpx.post(f"{up.api}/flows/", json={"name": "intruder"}, headers=headers, trust_env=False).status_code == 403
    )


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
    run = httpx.post(
        f"{up.api}/deployments/{deployment}/create_flow_run", json={"parameters": parameters}, trust_env=False
    )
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
    assert command("wurl", "deploy", "--pool", "wurl", PREFECT_API_URL=up.api).returncode == 0


def test_a_deployed_run_outlives_the_services(up, command):
    parameters = ["env=user_envs:Crane-v0", "skills=2", "steps=2e4", "name=deployed", "ignore=2"]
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
    shown = httpx.get(f"{up.mlflow}/api/2.0/mlflow/registered-models/get?name=deployed", trust_env=False)
    assert shown.json()["registered_model"]["latest_versions"][0]["version"] == "1"

    children = psutil.Process(up.process.pid).children(recursive=True)
    assert up.interrupt() == 0
    assert not [child for child in children if child.is_running() and child.status() != psutil.STATUS_ZOMBIE]
    assert len(wurl.load("deployed")) == 2


def test_nothing_outlives_a_kill():
    running = Running()
    with running.process:
        assert any(line.startswith("Ready") for line in running.process.stdout)
        children = psutil.Process(running.process.pid).children(recursive=True)
        running.process.kill()
    _, left = psutil.wait_procs(children, 20)
    assert len(children) >= 3
    assert not [child.cmdline() for child in left if child.status() != psutil.STATUS_ZOMBIE]
