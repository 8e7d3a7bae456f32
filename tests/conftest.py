import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from playwright.sync_api import sync_playwright

import wurl
from wurl.pipeline.jobs.plans import job_for
from wurl.pipeline.services.processes import Service, answers, free_port
from wurl.processes import collect_less

collect_less()
BIN = Path(sys.executable).parent
TESTS = Path(__file__).parent


def execute(options):
    """A training command without its Prefect server."""
    return job_for(options).execute(options)


def wait_for(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class MlflowServer:
    """A real one on loopback, which serves artifacts over HTTP and can be started again."""

    def __init__(self, folder):
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        self.arguments = ["mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
        self.arguments += ["--backend-store-uri", f"sqlite:///{folder}/server.db"]
        self.arguments += ["--artifacts-destination", str(folder / "served")]

    def __enter__(self):
        self.service = Service("mlflow-server", self.arguments, {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"})
        self.service.wait_until(lambda: answers(f"{self.url}/health"))
        return self

    def stop(self, *_):
        self.service.__exit__()

    __exit__ = stop


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("no GPU")


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """Keep the tests out of the user's own store and Prefect profile."""
    folder = tmp_path_factory.mktemp("wurl home é")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("PREFECT_API", "PREFECT_PROFILE", "MLFLOW_TRACKING", "MLFLOW_REGISTRY")):
                patch.delenv(name)
        patch.setenv("WURL_HOME", str(folder))
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        yield folder


@pytest.fixture(scope="session")
def command():
    def run(*arguments, cwd=TESTS, **environment):
        program, *rest = map(str, arguments)
        return subprocess.run(
            [BIN / program, *rest], cwd=cwd, env=os.environ | environment, capture_output=True, text=True, timeout=400
        )

    return run


@pytest.fixture(scope="module")
def browser():
    """It can find no host but this machine."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("no chromium")
    with sync_playwright() as playwright:
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=chromium, args=[rules])


@pytest.fixture(scope="session")
def demo(command):
    """`wurl run` with its defaults."""
    done = command("wurl", "run", "--seed", "31", "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="session")
def library(demo):
    return wurl.load(demo["library"]["reference"])
