"""A checkpoint or a finished version is used again only while all that it depends on is the same."""

import importlib
import os
import shutil
import subprocess
import sys

import pytest
from conftest import TESTS, execute
from quick import few_chains  # noqa: F401
from test_losing_nothing import stopping_at

import wurl
from wurl.pipeline.jobs.fingerprints import CODE, identity
from wurl.pipeline.jobs.plans import is_current, job_for
from wurl.skills.config.guided import Imitating
from wurl.skills.config.options import Extending, Pretraining

TINY = {"steps": 200, "episodes": 3, "simulations": 2, "hidden": "4"}
CART = """<mujoco><worldbody><body pos="0 0 {height}"><freejoint/><geom size=".1"/>
<body><joint name="a"/><geom size=".05" pos=".1 0 0"/></body></body></worldbody>
<actuator><motor joint="a" ctrlrange="-1 1"/></actuator></mujoco>"""
OWN = {
    "own_env.py": """
import gymnasium, mujoco, user_envs
from own_parts.rules import BONUS

class Own(user_envs.Crane):
    def __init__(self, folder, table, log):
        super().__init__()
        self.model = mujoco.MjModel.from_xml_path(f"{folder}/scene.xml")
        with open(log, "a") as file:
            print("made", file=file)

gymnasium.register("Own-v0", Own, max_episode_steps=5)
""",
    "own_parts/__init__.py": "",
    "own_parts/rules.py": "from .constants import BONUS",
    "own_parts/constants.py": "BONUS = 1",
    "scene.xml": '<mujoco><include file="cart.xml"/></mujoco>',
    "cart.xml": CART.format(height=1),
    "table.csv": "1,2",
    "unrelated.py": "A = 1",
}


def interrupt(options, step_name="evaluate"):
    with stopping_at(step_name) as step:
        job_for(options).execute(options, step)


def test_an_environment_is_its_code_its_model_and_its_files(tmp_path, monkeypatch):
    (tmp_path / "own_parts").mkdir()
    for name, text in OWN.items():
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("unrelated")
    kwargs = {"folder": str(tmp_path), "table": tmp_path / "table.csv", "log": str(tmp_path / "made.txt")}

    def notices(name):
        before = identity("own_env:Own-v0", kwargs)
        (tmp_path / name).write_text(OWN[name].replace("1", "3") + "\n")
        return identity("own_env:Own-v0", kwargs) != before

    assert all(map(notices, ["own_env.py", "own_parts/constants.py", "cart.xml", "table.csv"]))
    assert not notices("unrelated.py")


@pytest.mark.slow
def test_an_edited_features_function_is_another_run(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_features.py").write_text("def speed(observation):\n    return observation[2:]\n")
    options = Pretraining(features="own_features:speed", skills=2, name="measured", **TINY)
    result = execute(options)
    assert is_current(result, options)
    (tmp_path / "own_features.py").write_text("def speed(observation):\n    return 2 * observation[2:]\n")
    assert not is_current(result, options)


def test_other_code_neither_reuses_nor_resumes(monkeypatch, capsys):
    options = Pretraining(skills=2, name="recoded", **TINY)
    execute(options)
    interrupt(options)
    monkeypatch.setattr("wurl.pipeline.jobs.fingerprints.CODE", "edited")
    assert job_for(options).execute(options, reuse=True)["reference"] == "recoded/2"
    assert "Resuming" not in capsys.readouterr().err


@pytest.mark.slow
def test_the_digest_of_the_code_follows_its_text_and_not_its_place(tmp_path):
    shutil.copytree(TESTS.parent / ".typing/wurl", tmp_path / "wurl")

    def digest():
        line = [sys.executable, "-c", "from wurl.pipeline.jobs.fingerprints import CODE; print(CODE)"]
        return subprocess.check_output(line, cwd=tmp_path, env=os.environ, text=True).strip()

    assert digest() == CODE
    with (tmp_path / "wurl/estimators/distances.py").open("a") as file:
        file.write("EDITED = True\n")
    assert digest() != CODE


def test_an_edited_robot_gets_defaults_of_its_own(tmp_path, capsys):
    file = tmp_path / "cart.xml"
    file.write_text(CART.format(height=0.1))
    options = Pretraining(env=file, skills=2, episode_steps=5, **TINY)
    finished = execute(options)
    interrupt(options)
    file.write_text(CART.format(height=0.4).replace('size=".1"', 'size=".4"'))
    assert not is_current(finished, options)
    top_speed = execute(options)["training"]["top_speed"]
    assert top_speed == pytest.approx(2 * finished["training"]["top_speed"], rel=0.05)
    assert "Resuming" not in capsys.readouterr().err


@pytest.mark.parametrize(
    "options",
    [
        Extending(library="moving@best", steps=200, episodes=3, name="moved"),
        pytest.param(
            Imitating(env="wurl/FreeRun-v0", demos="moving@best", skill=0, name="mimic", **TINY), marks=pytest.mark.slow
        ),
    ],
)
@pytest.mark.slow
def test_an_alias_that_moved_still_means_its_first_version(options, capsys):
    first = execute(Pretraining(skills=2, name="moving", alias="best", **TINY))["reference"]
    interrupt(options)
    execute(Pretraining(skills=2, name="moving", alias="best", seed=1, **TINY))
    config = wurl.load(execute(options)["reference"]).read_file("config.json")
    assert f'"{first}"' in config.decode()
    assert "Resuming" in capsys.readouterr().err
