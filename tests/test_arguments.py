"""An environment gets its arguments as they were typed, whichever way they travel."""

import enum
import json
import math
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from conftest import execute
from quick import few_chains  # noqa: F401
from user_envs import Crane

import wurl
from wurl.pipeline.cli.commands import main
from wurl.pipeline.compare.options import Comparing
from wurl.pipeline.compare.plan import cells
from wurl.pipeline.jobs.plans import plan_pipeline
from wurl.skills.config.options import ControllerTraining, Extending, Pipeline, Pretraining
from wurl.skills.config.resolve import Survey

TYPED = {
    "limits": [math.inf, -math.inf, math.nan, 1.0, 1, True, 2**70],
    "table": {1: "one", "1": "text", (2, 3): None, None: ()},
    "size": (4, [5, (6,)]),
    "nothing": None,
    "gain": np.float32(0.1),
    "exact": np.float64(0.1),
    "grid": np.array([[1, np.inf], [np.nan, -0.0]], np.float16),
    "empty": np.zeros((0, 3), np.uint8),
    "words": np.array(["a", "bc"]),
    "folder": Path("maps/a"),
}
TYPED_TEXT = repr(TYPED)  # shows every type, and NaN equals itself
TINY = {"steps": 100, "episodes": 3, "simulations": 2, "hidden": "4", "rollout_steps": 10}


def fussy(**kwargs):
    assert repr(kwargs) == TYPED_TEXT
    return Crane()


gymnasium.register("Fussy-v0", fussy, max_episode_steps=10)


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_training_and_every_later_command_get_the_types(tmp_path):
    result = execute(Pretraining(env="Fussy-v0", env_kwargs=TYPED, skills=2, **TINY))
    config = strict(wurl.load(result["reference"]).read_file("config.json"))
    assert repr(Pretraining.parse(config).env_kwargs) == TYPED_TEXT
    file = wurl.export("fussy", tmp_path / "fussy.onnx", with_environment=True)["output"]
    for reference in ("fussy", file):
        assert strict(json.dumps(wurl.evaluate(reference, episodes=3)))["env_kwargs"] == config["env_kwargs"]
    assert not execute(Extending(library=file, steps=100, episodes=3))["env_changed"]
    assert not execute(ControllerTraining(library="fussy", task="Fussy-v0", task_kwargs=TYPED, **TINY))["env_changed"]


def test_a_comparison_and_a_pipeline_hand_the_types_on():
    given = {"env": "Fussy-v0", "env_kwargs": TYPED, "task": "Fussy-v0"}
    options = Comparing(methods="apwd", seeds=1, controller_options={"task_kwargs": TYPED}, **given)
    (cell,) = cells(Comparing.parse(strict(json.dumps(options.given()))), Survey("fussy", []))
    assert repr(cell.options.env_kwargs) == repr(cell.controller["task_kwargs"]) == TYPED_TEXT
    first, second = plan_pipeline(Pipeline(**given))
    controller = ControllerTraining.parse(strict(json.dumps(second)) | {"library": "fussy"})
    assert repr(first.env_kwargs) == repr(controller.task_kwargs) == TYPED_TEXT


@pytest.mark.slow
def test_the_types_survive_prefect(tmp_path):
    given = {"env": "Fussy-v0", "env_kwargs": TYPED, "task": "Fussy-v0", "skills": 2, "name": "flown"}
    assert wurl.run(**given, **TINY)["controller"]["library"] == "flown/1"
    wurl.extend("flown", steps=100, episodes=3)
    (tmp_path / "config.json").write_bytes(wurl.load("flown/2").read_file("config.json"))
    assert main(["extend", "flown/1", "--config", str(tmp_path / "config.json")]) == 0
    assert wurl.load("flown/3").metadata["weights_sha256"] == wurl.load("flown/2").metadata["weights_sha256"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('{"a": [-Infinity, 1e-3, null]}', [-math.inf, 0.001, None]),
        ("{'a': {1: (2, None), 3: 1e999}}", {1: (2, None), 3: math.inf}),
        ('{"a": {"wurl.float": "inf"}}', math.inf),
    ],
)
def test_a_flag_is_json_or_a_python_literal(text, value):
    assert Pretraining.parse({"env_kwargs": text}).env_kwargs == {"a": value}


def test_ordinary_values_are_stored_as_plain_json():
    plain = {"a": [1, 2.5, None, True], "b": {"c": "d"}}
    assert Pretraining(env_kwargs=plain).given() == {"env_kwargs": plain}


@pytest.mark.parametrize("value", [len, {1}, b"x", enum.IntEnum("Mode", "A").A, np.array([None]), 1j])
def test_what_cannot_be_stored_is_refused_by_name(value):
    with pytest.raises(wurl.WurlError, match=r"env_kwargs: outer\['inner'\]\[0\] has the type \w+, which cannot"):
        wurl.pretrain(env_kwargs={"outer": {"inner": [value]}})
