"""What `wurl run` leaves in the registry, judged from the exported files."""

import dataclasses
import json
from pathlib import Path

import gymnasium
import mlflow
import numpy as np
import onnx
import onnxruntime
import ot
import pytest

import wurl
from wurl.registry import bundles
from wurl.registry.store import Store


def session(reference, folder, **options):
    return onnxruntime.InferenceSession(wurl.export(reference, folder / "exported.onnx", **options)["output"])


def test_exported_skills_are_far_apart(demo, tmp_path):
    library, env, paths = session("freerun", tmp_path), gymnasium.make("wurl/FreeRun-v0"), []
    for skill in range(10):
        observation, _ = env.reset()
        for _ in range(100):
            (action,) = library.run(None, {"observation": observation[None], "skill": np.array([skill])})
            observation, *_ = env.step(action[0])
            paths.append(observation)
    paths = np.reshape(paths, (10, 100, 4)).astype(float)
    nearest = [
        min(ot.emd2([], [], ot.dist(a, b, "euclidean")) for b in np.delete(paths, i, 0)) for i, a in enumerate(paths)
    ]
    assert np.mean(nearest) >= 3.1
    assert min(nearest) >= 2.5
    assert demo["library"]["scores"]["nearest_wd"] == pytest.approx(np.mean(nearest), rel=0.01)
    assert demo["library"]["scores"]["dsr"] >= 0.95


def test_the_exported_controller_navigates(demo, tmp_path):
    controller, env = session("freerun-controller", tmp_path), gymnasium.make("wurl/FreeRunNavigation-v0")
    (observation, _), state, total, done, skills = env.reset(), np.zeros((1, 2), np.int64), 0, False, []
    while not done:
        action, state = controller.run(["action", "next_state"], {"observation": observation[None], "state": state})
        observation, reward, terminated, truncated, _ = env.step(action[0])
        total, done = total + reward, terminated or truncated
        skills.append(state[0, 0])
    assert total >= 135
    assert total == pytest.approx(demo["controller"]["scores"]["return"], abs=0.01)
    assert not ((np.flatnonzero(np.diff(skills)) + 1) % 20).any()
    assert Store().find("freerun-controller").tags["library"] == "freerun/1"


def test_mixed_batches_act_as_single_skills_do(library, tmp_path):
    rng = np.random.default_rng(0)
    observations, skills = rng.normal(0, 30, (200, 4)).astype(np.float32), rng.integers(10, size=200)
    actions = library.act(observations, skills)
    assert np.abs(actions).max() == 1
    for skill in (0, 9):
        (alone,) = session("freerun", tmp_path, skill=skill).run(None, {"observation": observations[skills == skill]})
        np.testing.assert_allclose(actions[skills == skill], alone, atol=1e-4)
    np.testing.assert_allclose(library.act(observations[0].tolist(), skills[0]), actions[0], atol=1e-4)
    assert library.act(observations[:0], 0).shape == (0, 2)


@pytest.mark.parametrize("skills", [[-1], [10], [0, -10], [0], [0, 1, 2]])
def test_the_file_itself_refuses_bad_skill_numbers(library, skills):
    rows = 2 if skills in ([0], [0, 1, 2]) else len(skills)
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        onnxruntime.InferenceSession(library.content).run(
            None, {"observation": np.zeros((rows, 4), np.float32), "skill": np.array(skills)}
        )


@pytest.mark.parametrize(
    ("observation", "skill", "message"),
    [([0] * 5, 0, r"\[4\].*\[5\]"), ([0] * 4, -1, "0 to 9"), ([0] * 4, 1.5, "whole"), ([np.nan] * 4, 0, "NaN")],
)
def test_act_names_bad_input(library, observation, skill, message):
    with pytest.raises(wurl.WurlError, match=message):
        library.act(observation, skill)


def test_a_version_describes_itself_and_holds_no_pickle(demo, tmp_path):
    store = Store()
    version = store.find("freerun/1")
    assert version.description.splitlines()[0] == "10 skills for wurl/FreeRun-v0: good."
    assert 'wurl.load("freerun/1")' in version.description
    assert float(version.tags["dsr"]) == pytest.approx(demo["library"]["scores"]["dsr"], abs=1e-4)
    assert store.client.get_run(version.run_id).info.status == "FINISHED"
    assert len(store.client.get_metric_history(version.run_id, "reward/velocity_tracking")) > 30

    folder = Path(mlflow.artifacts.download_artifacts(run_id=version.run_id, dst_path=tmp_path, tracking_uri=store.uri))
    assert (folder / "trajectories.png").read_bytes().startswith(b"\x89PNG")
    suffixes = {file.suffix for file in folder.rglob("*")}
    assert suffixes == {"", ".png", ".html", ".onnx", ".json", ".npz", ".yaml", ".txt"}
    assert len(list(folder.glob("model/skills/*.onnx"))) == 10
    assert np.load(folder / "model/samples.npz", allow_pickle=False)["features"].shape == (10, 1024, 4)
    assert json.loads((folder / "model/config.json").read_text())["seed"] == 31
    onnx.checker.check_model(folder / "model/model.onnx", full_check=True)


@pytest.mark.slow
def test_mlflow_loads_a_version_without_wurl(library, command, tmp_path):
    program = """
import sys; sys.modules["wurl"] = sys.modules["torch"] = None
import mlflow, numpy as np
inputs = {"observation": np.ones((1, 4), np.float32), "skill": np.array([3])}
print(mlflow.pyfunc.load_model("models:/freerun/1").predict(inputs)["action"][0].tolist())
"""
    done = command("python", "-c", program, cwd=tmp_path, MLFLOW_TRACKING_URI=Store().uri)
    assert json.loads(done.stdout or "null") == pytest.approx(library.act(np.ones(4), 3).tolist()), done.stderr


def test_a_file_loads_without_the_training_stack(library, command, tmp_path):
    (tmp_path / "skills.onnx").write_bytes(library.content)
    program = """
import sys, wurl
wurl.load("skills.onnx").act([0, 0, 0, 0], 1), wurl.SkillWrapper
print({"torch", "mlflow", "prefect", "onnx"} & set(sys.modules))
"""
    assert command("python", "-c", program, cwd=tmp_path).stdout == "set()\n"


def test_references(demo):
    store = Store()
    store.client.set_registered_model_alias("freerun", "champion", "1")
    assert {str(wurl.load(name).origin) for name in ("freerun", "freerun/1", "freerun@champion")} == {"freerun/1"}
    assert next(v for v in store.versions() if v["reference"] == "freerun/1")["aliases"] == ["champion"]


def test_damaged_foreign_and_newer_files_are_refused(library, tmp_path):
    foreign, newer = (onnx.load_from_string(library.content) for _ in range(2))
    del foreign.metadata_props[:]
    newer.metadata_props[-1].value = json.dumps(library.metadata | {"format_version": 99})
    contents = library.content[:-999], foreign.SerializeToString(), newer.SerializeToString()
    for content, message in zip(contents, ("not a whole ONNX", "not one that wurl", "upgrade wurl"), strict=True):
        (tmp_path / "file.onnx").write_bytes(content)
        with pytest.raises(wurl.WurlError, match=message):
            wurl.load(tmp_path / "file.onnx")


def test_an_export_that_differs_from_torch_is_caught(library):
    skills, observations = bundles.skills_of(library), np.zeros((3, 4), np.float32)
    singles = [bundles.single_skill(library, skills, number) for number in range(10)]
    bundles.check_library(library, singles, skills, observations)
    with pytest.raises(wurl.WurlError, match="does not act"):
        bundles.check_library(library, singles, dataclasses.replace(skills, shift=skills.shift + 1), observations)
