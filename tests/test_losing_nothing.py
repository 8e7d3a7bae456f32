"""Kills, cancels, races, full disks and dead servers, each with real processes."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager

import numpy as np
import psutil
import pytest
from conftest import BIN, MlflowServer, execute, wait_for

import wurl
from wurl.pipeline.jobs.checkpoints import checkpoint_for
from wurl.pipeline.jobs.library import LibraryJob
from wurl.registry.bundles import skills_of
from wurl.registry.store import Store
from wurl.skills.config.options import Pretraining

SMALL = {"skills": 2, "per_stage": 1, "steps": 20_000, "episodes": 3}
LONG = ["--skills", "6", "--per-stage", "1", "--steps", "6e5", "--episodes", "3"]


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("WURL_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def statuses():
    store = Store()
    return sorted(run.info.status for run in store.client.search_runs([store.experiment_id]))


@pytest.mark.slow
def test_a_killed_and_then_interrupted_run_resumes_to_the_same_skills(empty_home, command):
    def progress():
        return [file.stat().st_mtime_ns for file in empty_home.glob("checkpoints/*/progress*")]

    for how in (signal.SIGKILL, signal.SIGINT):
        before = progress()
        with subprocess.Popen([BIN / "wurl", "pretrain", *LONG], env=os.environ, stderr=subprocess.DEVNULL) as process:
            wait_for(lambda: progress() != before)  # noqa: B023
            children = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(how)
        assert children
        assert all(child.status() == psutil.STATUS_ZOMBIE for child in psutil.wait_procs(children, 20)[1])
        assert Store().versions() == []
        assert "RUNNING" not in statuses()

    done = command("wurl", "pretrain", *LONG)
    assert "Resuming after" in done.stderr
    assert not progress()
    execute(Pretraining(skills=6, per_stage=1, steps=600_000, episodes=3))
    resumed, unbroken = (skills_of(wurl.load(f"freerun/{version}")) for version in (1, 2))
    for own, other in zip(resumed.weights + resumed.biases, unbroken.weights + unbroken.biases, strict=True):
        np.testing.assert_array_equal(own, other)


@contextmanager
def stopping_at(name):
    """A step runner that stops the job as that step begins."""

    def step(now, function, *arguments):
        if now == name:
            raise KeyboardInterrupt
        return function(*arguments)

    with pytest.raises(KeyboardInterrupt):
        yield step


def test_only_the_same_command_resumes(empty_home, capsys):
    with stopping_at("stage-2") as step:
        LibraryJob.execute(Pretraining(**SMALL), step)
    execute(Pretraining(seed=1, **SMALL))
    assert "Resuming" not in capsys.readouterr().err
    execute(Pretraining(**SMALL))
    assert "Resuming" in capsys.readouterr().err


@pytest.mark.parametrize("damage", [lambda content: content[: len(content) // 2], bytes.swapcase])
def test_a_damaged_checkpoint_is_named_and_left_aside(empty_home, capsys, damage):
    options = Pretraining(**SMALL | {"steps": 2000, "simulations": 4})
    with stopping_at("stage-2") as step:
        LibraryJob.execute(options, step)
    for file in empty_home.glob("checkpoints/*/*"):
        file.write_bytes(damage(file.read_bytes()))
    assert execute(options)["reference"] == "freerun/1"
    said = capsys.readouterr().err
    assert "damaged" in said
    assert "Resuming" not in said


def test_whole_progress_outlives_a_damaged_file_beside_it(empty_home, capsys):
    with stopping_at("evaluate") as step:
        LibraryJob.execute(Pretraining(**SMALL), step)
    next(empty_home.glob("checkpoints/*/references")).write_text('{"libr')
    execute(Pretraining(**SMALL))
    assert "Resuming" in capsys.readouterr().err


@pytest.mark.slow
def test_an_environment_that_changed_meanwhile_starts_again(empty_home, monkeypatch, capsys):
    import user_envs

    options = Pretraining(env="user_envs:Crane-v0", simulations=4, rollout_steps=20, **SMALL | {"steps": 500})
    with stopping_at("stage-2") as step:
        LibraryJob.execute(options, step)
    monkeypatch.setattr(user_envs.Crane.__init__, "__defaults__", (0.3, *user_envs.Crane.__init__.__defaults__[1:]))
    execute(options)
    assert "Resuming" not in capsys.readouterr().err


def test_like_commands_at_once_have_checkpoints_of_their_own(empty_home):
    with checkpoint_for(Pretraining()) as first, checkpoint_for(Pretraining()) as second:
        assert first.folder != second.folder


@pytest.mark.slow
def test_three_first_runs_at_once_and_then_a_move(empty_home, tmp_path, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "prefect"))
    line = [BIN / "wurl", "pretrain", "--skills", "2", "--steps", "2e4", "--episodes", "3", "--json"]
    runs = [subprocess.Popen(line, env=os.environ, stdout=subprocess.PIPE, stderr=subprocess.PIPE) for _ in range(3)]
    outputs = [run.communicate(timeout=400) for run in runs]
    assert sorted(json.loads(out or "{}").get("version", 0) for out, _ in outputs) == [1, 2, 3], outputs

    content = wurl.load("freerun/2").content
    for name in ("dépôt d'été 100%", "back again"):
        empty_home = shutil.move(empty_home, tmp_path / name)
        monkeypatch.setenv("WURL_HOME", str(empty_home))
        assert wurl.load("freerun/2").content == content
    assert wurl.load(execute(Pretraining(**SMALL))["reference"]).origin.version == 4
    assert not (tmp_path / "home").exists()


@pytest.mark.slow
def test_a_dead_server_at_registration_loses_no_training(empty_home, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    server = MlflowServer(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url)

    def step(name, function, *arguments):
        if name == "register":
            server.stop()
        return function(*arguments)

    with server, pytest.raises(wurl.WurlError, match="The training is saved"):
        LibraryJob.execute(Pretraining(**SMALL), step)
    with server:
        steps = []
        LibraryJob.execute(
            Pretraining(**SMALL), lambda name, function, *given: (steps.append(name), function(*given))[1]
        )
        assert steps == ["evaluate", "register"]
        monkeypatch.setenv("WURL_HOME", str(tmp_path / "a second client"))
        assert len(wurl.load("freerun/1")) == 2


@pytest.mark.slow
def test_a_full_disk_loses_no_training(empty_home):
    empty_home.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=30m", "tmpfs", empty_home], capture_output=True).returncode:
        pytest.skip("cannot mount a small disk")
    steps = []

    def step(name, function, *arguments):
        steps.append(name)
        if steps == ["stage-1", "stage-2"]:
            (empty_home / "filler").write_bytes(bytes(shutil.disk_usage(empty_home).free))
        if steps == ["stage-1", "stage-2", "evaluate", "register"]:
            (empty_home / "more").write_bytes(bytes(shutil.disk_usage(empty_home).free))
        return function(*arguments)

    try:
        with pytest.raises(wurl.WurlError, match="The training is saved"):
            LibraryJob.execute(Pretraining(**SMALL), step)
        (empty_home / "more").unlink()
        assert LibraryJob.execute(Pretraining(**SMALL), step)["reference"] == "freerun/1"
        assert steps[4:] == ["evaluate", "register"]
    finally:
        subprocess.run(["umount", "--lazy", empty_home], check=True)
