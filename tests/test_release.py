"""A store, its exported files and its configs, as wurl 0.1.0 wrote them."""

import io
import json
import tarfile
import zipfile

import numpy as np
import onnx
import pytest
from conftest import TESTS
from onnx import numpy_helper
from quick import few_chains  # noqa: F401

import wurl
from wurl.pipeline.cli.commands import main
from wurl.pipeline.jobs.plans import job_for
from wurl.registry import bundles
from wurl.registry.exports import bare
from wurl.registry.robots import as_trained, without_paths
from wurl.registry.store import Store
from wurl.skills.config.environments import ROBOT
from wurl.skills.envs.catalog import make_env

STORED = TESTS / "stored/format-1"
VERSIONS = {
    "freerun/1": ["pretrain"],
    "freerun/2": ["extend", "freerun/1"],
    "freerun-controller/1": ["train-controller", "freerun/1"],
    "pendulum/1": ["pretrain"],
    "pointwall-es/1": ["es"],
    "rover/1": ["pretrain"],
    "rover-controller/1": ["train-controller", "rover/1"],
}


@pytest.fixture(scope="module", autouse=True)
def old_home(tmp_path_factory):
    """The store, moved here, with commands that need no Prefect server."""
    folder = tmp_path_factory.mktemp("old home")
    with tarfile.open(STORED / "home.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WURL_HOME", str(folder))
        patch.setattr("wurl.pipeline.api._launch", lambda flow, options: job_for(options).execute(options))
        yield folder


def weights(model):
    tensors = onnx.load_from_string(model.content).graph.initializer
    networks = [numpy_helper.to_array(own) for own in tensors if own.name.startswith("chooser_")]
    if model.kind == "policy":
        networks = [numpy_helper.to_array(own) for own in tensors if not own.name.startswith("where_")]
    else:
        skills = bundles.skills_of(model)
        networks += [skills.shift, *skills.weights, *skills.biases]
    return np.concatenate([np.ravel(own) for own in networks])


def repeated(reference, command, folder, capsys):
    (folder / "config.json").write_bytes(wurl.load(reference).read_file("config.json"))
    capsys.readouterr()
    status = main([*command, "--config", str(folder / "config.json"), "--name", f"again-{folder.name}", "--json"])
    printed = capsys.readouterr()
    assert status == 0, printed.err
    return wurl.load(json.loads(printed.out)["reference"])


def test_the_files_act_as_they_did():
    library = wurl.load(STORED / "library.onnx")
    assert library.act([0, 0, 0.1, -0.2], 9) == pytest.approx([0.40785, 0.00355], abs=1e-4)
    action, state = wurl.load(STORED / "controller.onnx").act([0, 0, 0.1, -0.2, -5, 5])
    assert action == pytest.approx([-0.32086, 0.01143], abs=1e-4)
    assert state.tolist() == [5, 19]


def test_they_take_no_commands():
    with pytest.raises(wurl.WurlError, match="takes no commands"):
        wurl.load(STORED / "library.onnx").act([0, 0, 0, 0], command=[1, 0])


def test_the_store_opens_whole():
    assert set(VERSIONS) <= {version["reference"] for version in Store().versions()}
    assert wurl.show("pendulum/1")["env_kwargs"] == {"g": 4.0}
    assert wurl.load("freerun@champion").content == (STORED / "library.onnx").read_bytes()
    assert wurl.load("rover/1").robot == wurl.load(STORED / "rover.onnx").robot


@pytest.mark.parametrize("name", ["library", "controller", "policy", "pendulum", "rover"])
def test_a_file_evaluates_in_its_own_environment(name):
    found = wurl.evaluate(STORED / f"{name}.onnx", episodes=3)
    assert not found["env_changed"]
    assert found["env_kwargs"].keys() == wurl.load(STORED / f"{name}.onnx").metadata["env_kwargs"].keys()
    assert np.isfinite(list(found["scores"].values())).all()


@pytest.mark.parametrize(("reference", "score"), [("freerun/2", "nearest_wd"), ("pointwall-es/1", "return")])
def test_a_version_scores_as_it_did(reference, score):
    stored = wurl.show(reference)["scores"][score]
    assert wurl.evaluate(reference, episodes=3)["scores"][score] == pytest.approx(stored, rel=0.02)


@pytest.mark.parametrize("reference", ["rover/1", "pendulum/1", STORED / "library.onnx", STORED / "rover.onnx"])
def test_a_library_extends(reference):
    parent = wurl.load(reference)
    result = wurl.extend(reference, steps=300, episodes=3, name="heir")
    child = wurl.load(result["reference"])
    observations = np.random.default_rng(0).normal(size=(len(parent), parent.observation_size))
    skills = np.arange(len(parent))
    np.testing.assert_array_equal(child.act(observations, skills), bare(parent).act(observations, skills))
    np.testing.assert_allclose(child.act(observations, skills), parent.act(observations, skills), atol=1e-3)
    assert len(child) == len(parent) + 1
    assert not result["env_changed"]
    assert result["env_kwargs"] == parent.metadata["env_kwargs"]
    assert child.robot == (parent.robot and without_paths(parent.robot))


@pytest.mark.slow
def test_shared_weights_that_numpy_2_0_wrote_still_extend(old_home):
    parent = wurl.pretrain(sharing="weights", skills=2, steps=300, episodes=3, name="shared")["reference"]
    (file,) = old_home.glob(f"artifacts/{Store().run_of(parent)}/artifacts/model/shared.npz")
    usual = wurl.extend(parent, steps=300, episodes=3, name="heir")
    with np.load(file) as arrays:
        kept = dict(arrays)
    with zipfile.ZipFile(file, "a") as archive, archive.open("allow_pickle.npy", "w") as entry:
        np.save(entry, False)
    child = wurl.load(wurl.extend(parent, steps=300, episodes=3, name="heir")["reference"])
    np.testing.assert_array_equal(weights(child), weights(wurl.load(usual["reference"])))
    assert list(np.load(io.BytesIO(child.read_file("shared.npz")))) == list(kept)


LIBRARIES = {"freerun/1": "velocities", "freerun/2": "none", "pendulum/1": "places", "rover/1": "velocities"}


@pytest.mark.parametrize(("reference", "steering"), LIBRARIES.items())
def test_a_config_with_a_random_search_or_a_gait_trains_a_library_like_its_own(reference, steering, tmp_path, capsys):
    old = wurl.load(reference)
    again = repeated(reference, VERSIONS[reference], tmp_path, capsys)
    assert (len(again), again.metadata["training"]["steering"]) == (len(old), steering)
    assert all(again.metadata[name] == old.metadata[name] for name in ("features", "episode_steps", "env_kwargs"))


@pytest.mark.parametrize("reference", sorted(VERSIONS.keys() - LIBRARIES))
def test_a_config_trains_the_same_weights(reference, tmp_path, capsys):
    again = repeated(reference, VERSIONS[reference], tmp_path, capsys)
    close = np.isclose(weights(again), weights(wurl.load(reference)), rtol=0.01, atol=2e-3)
    assert close.mean() > 0.95 if "rover" in reference else close.all()  # its physics magnifies the skills' rounding


SMALL = ["--hidden", "8", "--simulations", "4", "--env", "wurl/PointWall-v0"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "flags"),
    [
        (["extend", "pendulum/1"], ["--skills", "auto", "--most-skills", "2"]),
        (["extend", "rover/1"], ["--skills", "2"]),
        (["train-controller", "freerun/1"], ["--goals", "1,1", "--simulations", "2", "--task-kwargs", '{"radius": 2}']),
        (["pretrain"], [*SMALL, "--features", "standardised", "--skills", "2", "--rest"]),
        (["trpo"], SMALL),
        (["imitate"], [*SMALL, "--demos", "pointwall-es"]),
    ],
)
def test_so_does_a_config_of_today(command, flags, tmp_path, capsys):
    assert main([*command, *flags, "--steps", "400", "--episodes", "3", "--name", tmp_path.name]) == 0
    again = repeated(tmp_path.name, command, tmp_path, capsys)
    np.testing.assert_array_equal(weights(again), weights(wurl.load(tmp_path.name)))


@pytest.mark.parametrize(
    ("library", "changes", "message"),
    [("freerun/2", {}, "freerun/2 has 12 already"), ("freerun/1", {"hidden": [9]}, r"hidden: .*\[9\].*\[8\]")],
)
def test_the_config_of_an_extension_needs_its_parent(library, changes, message):
    config = json.loads(wurl.load("freerun/2").read_file("config.json"))
    with pytest.raises(wurl.WurlError, match=message):
        wurl.extend(**config | changes | {"library": library})


def test_an_old_gait_says_what_paid_it_and_that_nothing_has_judged_it(tmp_path):
    wurl.export("rover/1", tmp_path / "rover.onnx")
    wurl.import_file(tmp_path / "rover.onnx", name="brought")
    tags = Store().find("brought").tags
    assert (tags["method"], tags["verdict"]) == ("apwd_on_fixed_headings", "not judged")
    assert wurl.load("freerun/1").metadata["method"] == "apwd"


def test_an_old_robot_keeps_the_root_and_the_columns_that_it_had(tmp_path):
    (file := tmp_path / "arm.xml").write_text(
        """<mujoco><worldbody><geom type="plane" size="0 0 1"/>
        <body pos="0 0 1"><joint name="elbow" axis="0 1 0"/><geom size=".1" pos=".3 0 0"/></body>
        <body pos="2 0 .1"><freejoint/><geom size=".1"/></body></worldbody>
        <tendon><fixed name="cord"><joint joint="elbow" coef="1"/></fixed></tendon>
        <actuator><general tendon="cord" dyntype="filter" dynprm=".1" ctrlrange="-1 1"/></actuator></mujoco>"""
    )
    kwargs = {"xml_file": str(file)}
    old = make_env(ROBOT, as_trained(ROBOT, kwargs, wurl.load("rover/1").metadata), 1, 0)
    new = make_env(ROBOT, kwargs, 1, 0)
    assert (old.observation_size, list(old.position_columns)) == (15, [1, 2])  # it took the ball for the robot
    assert (new.observation_size, list(new.position_columns)) == (16, [])
