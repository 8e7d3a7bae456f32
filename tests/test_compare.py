"""`wurl compare` in local processes, and on a real Dask cluster."""

import csv
import json
import os
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import gymnasium
import pytest
from conftest import BIN, TESTS, MlflowServer, wait_for

import wurl
from wurl.pipeline.compare import table
from wurl.pipeline.compare.comparison import Comparison
from wurl.pipeline.compare.options import Comparing
from wurl.pipeline.compare.plan import cells
from wurl.pipeline.jobs.plans import job_for
from wurl.pipeline.services.processes import Service, free_port
from wurl.registry.store import Store
from wurl.skills.envs.survey import survey

FREE_RUN = survey("wurl/FreeRun-v0", {})


def test_methods_carry_their_own_options_at_one_budget():
    found = cells(
        Comparing.parse({"methods": "apwd:features=0,1:learner=sac, metra,plain-es", "seeds": 2, "seed": 7}), FREE_RUN
    )
    assert [cell.options.seed for cell in found] == [7, 7, 7, 8, 8, 8]
    assert len({cell.options.steps for cell in found}) == 1
    first, second, third = (cell.options for cell in found[:3])
    assert (first.features, first.learner, third.regulariser) == ((0, 1), "sac", "none")
    assert first.scored_on == second.scored_on == "observation"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "apwd,dyain"}, "no 'dyain'"),
        ({"methods": "tf1", "skills": 10}, "tf1 sets two skills"),
        ({"methods": "apwd,tf1"}, "add --skills 2"),
        ({"methods": "apwd:steps=5"}, "the same for every method"),
        ({"options": {"hiden": 3}}, "'hiden'"),
        ({"methods": "apwd", "env": "wurl/TreeMaze-v0", "controller": True}, "pays no reward"),
        ({"methods": "apwd", "cluster": "127.0.0.1:1"}, "needs an MLflow server"),
    ],
)
def test_bad_input_is_refused_before_any_cell(options, message):
    with pytest.raises(wurl.WurlError, match=message):
        Comparison(Comparing.parse(options))


def test_intervals_are_students():
    (row,) = table.rows([{"method": "m", "error": None, "scores": {"dsr": value}} for value in (1, 2, 3, 4, 5)])
    assert row["scores"]["dsr"] == pytest.approx({"mean": 3, "interval": 1.9632}, abs=1e-4)


@pytest.mark.slow
def test_a_crashed_cell_loses_no_other_and_only_it_runs_again(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(TESTS), prepend=os.pathsep)
    (fuse := tmp_path / "fuse").touch()
    given = {"env": "user_envs:Crane-v0", "env_kwargs": {"fuse": str(fuse)}, "methods": "apwd,kl-trpo", "seeds": 2}
    given |= {"skills": 2, "steps": 1500, "episodes": 3, "options": {"simulations": 4}, "workers": 1}
    given |= {
        "output": tmp_path / "out",
        "task": "user_envs:Crane-v0",
        "controller_options": {"steps": 500, "simulations": 2},
    }

    first = Comparison(Comparing.parse(given)).execute()
    crash, *others = (cell["error"] for cell in first["cells"])
    assert crash in ("its process crashed or was killed", "a process that was stepping user_envs:Crane-v0 died")
    assert others == [None, None, None]
    again = Comparison(Comparing.parse(given)).execute()
    assert [cell["reused"] for cell in again["cells"]] == [False, True, True, True]
    assert [(row["seeds"], "controller_return" in row["scores"]) for row in again["table"]] == [(2, True), (2, False)]

    store = Store()
    files = {"table.md", "cells.csv", "bars.png", "trajectories.png", "curves.png"}
    assert {file.path for file in store.client.list_artifacts(again["run_id"])} == files
    assert {file.name for file in Path(again["output"]).iterdir()} == files
    with (tmp_path / "out/cells.csv").open() as file:
        assert [float(row["return"]) for row in csv.DictReader(file) if row["method"] == "kl-trpo"] == [50, 50]
    assert not [run for run in store.running([store.experiment_id]) if "mlflow.parentRunId" in run.data.tags]


@pytest.mark.slow
def test_a_cluster_outlives_a_killed_worker(tmp_path, monkeypatch):
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        server = stack.enter_context(MlflowServer(tmp_path))
        stack.enter_context(Service("scheduler", ["dask", "scheduler", "--port", str(port), *local], {}))
        alone = ["dask", "worker", address, "--nthreads", "1", "--no-nanny", *local]
        homes = [{"WURL_HOME": str(tmp_path / f"worker-{number}"), "OMP_NUM_THREADS": "1"} for number in (0, 1)]
        workers = [stack.enter_context(Service(f"dask-{n}", alone, home)) for n, home in enumerate(homes)]
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url)
        line = [
            "compare",
            "--methods",
            "apwd,diayn",
            "--skills",
            "2",
            "--seeds",
            "2",
            "--steps",
            "2e5",
            "--episodes",
            "3",
        ]
        line += ["--cluster", address, "--json"]
        comparing = subprocess.Popen([BIN / "wurl", *line], cwd=tmp_path, env=os.environ, stdout=subprocess.PIPE)
        stack.callback(comparing.kill)
        store, victim = Store(), workers[0].process

        def is_training():
            return any(
                f" {victim.pid} " in run.data.tags["wurl.process"] for run in store.running([store.experiment_id])
            )

        wait_for(is_training)
        victim.kill()
        result = json.loads(comparing.communicate(timeout=300)[0])
        assert (comparing.returncode, [row["seeds"] for row in result["table"]]) == (0, [2, 2])
        statuses = [run.info.status for run in store.client.search_runs([store.experiment_id])]
        assert sorted(statuses) == ["FINISHED"] * 5 + ["KILLED"]
        assert len(store.versions()) == 4


def test_a_finished_cell_is_reused_until_its_model_is_edited(tmp_path):
    stock = Path(gymnasium.__file__).parent / "envs/mujoco/assets/inverted_pendulum.xml"
    file = Path(shutil.copy(stock, tmp_path))
    given = {"env": "InvertedPendulum-v5", "env_kwargs": {"xml_file": file}, "methods": "plain-es", "seeds": 1}
    (cell,) = cells(Comparing.parse(given | {"steps": 50, "episodes": 3, "options": {"simulations": 2}}), FREE_RUN)

    def is_reused():
        return "reused" in job_for(cell.options).execute(cell.options, reuse=True)

    assert [is_reused(), is_reused()] == [False, True]
    file.write_text(stock.read_text().replace('range="-90 90"', 'range="-80 80"'))  # beyond the reach of a short trial
    assert not is_reused()
