import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import wurl

BIN = Path(sys.executable).parent
TESTS = Path(__file__).parent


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


@pytest.fixture(scope="session")
def demo(command):
    """`wurl run` with its defaults."""
    done = command("wurl", "run", "--seed", "31", "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="session")
def library(demo):
    return wurl.load(demo["library"]["reference"])
