"""What an exported file tells, what it does with any input, and what `import` makes of a damaged one."""

import base64
import io
import json
import os
import stat
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from conftest import TESTS, execute
from onnx import numpy_helper
from quick import few_chains  # noqa: F401

import wurl
from wurl.registry import bundles
from wurl.registry.store import Store
from wurl.skills.config.guided import Exploring
from wurl.skills.config.options import ControllerTraining, Extending, Pretraining

STORED = TESTS / "stored/format-1"
TINY = {"steps": 200, "episodes": 3, "simulations": 2, "hidden": "5"}
CRANE = "user_envs:Crane-v0"
SECRET = {"speed": 0.31415, "fuse": "/home/alice/token-s3cret"}


def disclosed(file):
    """All that a file says, with its robot unpacked."""
    entries = {entry.key: entry.value for entry in onnx.load(file).metadata_props}
    robot = ""
    if "wurl.robot" in entries:
        archive = zipfile.ZipFile(io.BytesIO(base64.b64decode(entries["wurl.robot"])))
        robot = "".join(name + archive.read(name).decode() for name in archive.namelist())
    return json.loads(entries["wurl"]), robot


def exported(reference, folder, **options):
    return Path(wurl.export(reference, folder / f"{len(list(folder.iterdir()))}.onnx", **options)["output"])


def files_of(reference, folder):
    store = Store()
    return Path(store.client.download_artifacts(store.run_of(reference), "model", str(folder)))


@pytest.fixture(scope="module")
def private():
    """A version of each kind, for an environment with private arguments."""
    given = TINY | {"env": CRANE, "env_kwargs": SECRET}
    execute(Pretraining(name="private", skills=2, rollout_steps=10, learner="sac", ignore="2", **given))
    execute(Exploring(name="private-policy", **given))
    execute(ControllerTraining(name="private-controller", library="private", task=CRANE, task_kwargs=SECRET, **TINY))


@pytest.mark.parametrize("name", ["private", "private-policy", "private-controller"])
def test_only_the_version_knows_the_arguments(private, name, tmp_path):
    files = [exported(name, tmp_path), *files_of(name, tmp_path).rglob("*.onnx")]
    files += [exported(name, tmp_path, skill=1)] if name == "private" else []
    for file in files:
        assert not [text for text in (b"s3cret", b"alice", b"0.31415,", b"learning_rate") if text in file.read_bytes()]
    found = wurl.evaluate(name, env=CRANE, episodes=3)
    assert found["env_kwargs"] == SECRET
    assert found["verdict"] == disclosed(files[0])[0]["verdict"]
    with pytest.raises(wurl.WurlError, match=r"--env-kwargs.*--with-environment"):
        wurl.evaluate(files[0], env=CRANE)
    assert not wurl.evaluate(files[0], env=CRANE, env_kwargs=SECRET, episodes=3)["env_changed"]


def test_a_bare_file_with_arguments_trains_only_once_they_are_given(private, tmp_path):
    file = str(exported("private", tmp_path))
    for options in (Extending(library=file, env=CRANE), ControllerTraining(library=file, env=CRANE, goals=2)):
        with pytest.raises(wurl.WurlError, match="does not hold the arguments"):
            execute(options)
    with pytest.raises(wurl.WurlError, match="came without its environment"):
        exported(file, tmp_path, with_environment=True)
    child = execute(Extending(library=file, env=CRANE, env_kwargs=SECRET, steps=100, episodes=3, name="grown"))
    assert [child["training"][name] for name in ("hidden", "learner", "ignore", "skills")] == [[5], "sac", [2], 3]


@pytest.mark.parametrize(
    "path", ["/home/alice/a", "~alice/a", Path("/alice"), r"C:\alice", "file:///alice", {"a": ["--in=/alice/a"]}]
)
def test_with_environment_withholds_an_absolute_path(path, tmp_path):
    kwargs = json.loads(Pretraining(env_kwargs={"a": path, "b": "https://b/c", "c": "../b/c"}).model_dump_json())
    file = tmp_path / "old.onnx"
    file.write_bytes(bundles.annotated(wurl.load(STORED / "policy.onnx"), env_kwargs=kwargs["env_kwargs"]).content)
    metadata, _ = disclosed(exported(file, tmp_path, with_environment=True))
    assert metadata["env_kwargs"] == {"a": "<withheld>", "b": "https://b/c", "c": "../b/c"}


def test_a_withheld_path_must_be_given_and_joins_the_rest(private, tmp_path):
    file = exported("private", tmp_path, with_environment=True)
    assert b"alice" not in file.read_bytes()
    assert disclosed(file)[0]["training"]["rollout_steps"] == 10
    for kwargs in (None, {"speed": 1}):
        with pytest.raises(wurl.WurlError, match="without the paths in fuse"):
            wurl.evaluate(file, env=CRANE, env_kwargs=kwargs)
    found = wurl.evaluate(file, env=CRANE, env_kwargs={"fuse": None}, episodes=3)
    assert found["env_kwargs"] == {"speed": 0.31415, "fuse": None}


def test_a_robot_of_format_1_leaves_only_when_asked_and_without_its_folder(tmp_path, monkeypatch):
    assert "home/user" in disclosed(STORED / "rover.onnx")[1]
    monkeypatch.setenv("WURL_HOME", str(tmp_path / "home"))
    wurl.import_file(STORED / "rover.onnx")
    bare = exported("rover", tmp_path)
    for file in (bare, exported(STORED / "rover.onnx", tmp_path, skill=0), files_of("rover", tmp_path) / "model.onnx"):
        metadata, robot = disclosed(file)
        assert not robot
        assert not metadata.keys() & {"env_kwargs", "training", "robot"}
    with pytest.raises(wurl.WurlError, match=r"--env FILE\.xml"):
        wurl.evaluate(bare)

    whole = exported("rover", tmp_path, with_environment=True)
    assert "<worldbody>" in disclosed(whole)[1]
    assert "home/user" not in str(disclosed(whole))
    monkeypatch.setenv("WURL_HOME", str(tmp_path / "another"))
    assert not wurl.evaluate(whole, episodes=3)["env_changed"]


def test_a_bare_file_without_arguments_does_all_that_its_version_does(tmp_path):
    file = exported(STORED / "library.onnx", tmp_path)
    assert wurl.evaluate(file, episodes=3)["scores"]["nearest_wd"] == pytest.approx(2.6, abs=0.05)
    assert len(execute(Extending(library=str(file), steps=200, episodes=3, name="from-bare"))["skills"]) == 11
    execute(ControllerTraining(library=str(file), goals="1,1 2,2", name="on-bare", **TINY))
    controller = exported("on-bare", tmp_path)
    assert os.fsencode(tmp_path) not in controller.read_bytes()
    assert wurl.evaluate(controller, episodes=3)["scores"] == wurl.show("on-bare")["scores"]
    for each in (file, controller):
        assert "<polyline" in Path(wurl.report(each, output=tmp_path / "a.html", clips=False)["output"]).read_text()


@pytest.mark.parametrize(("name", "skill"), [("library", None), ("rover", 1), ("controller", None), ("policy", None)])
def test_any_observation_gives_an_action_within_bounds(name, skill, tmp_path):
    old = wurl.load(STORED / f"{name}.onnx")
    session = onnxruntime.InferenceSession(exported(STORED / f"{name}.onnx", tmp_path, skill=skill))
    rng = np.random.default_rng(0)
    shape = 200, old.observation_size
    more = {"library": [np.ones(200, int)], "controller": [np.zeros((200, 2), int)]}.get(old.kind, [])

    def actions(rows):
        return session.run(None, dict(zip((port.name for port in session.get_inputs()), [rows, *more], strict=False)))[
            0
        ]

    def old_actions(rows):
        return old.act(rows, *more)[0] if old.kind == "controller" else old.act(rows, *more)

    usual = rng.normal(size=shape).astype(np.float32)
    np.testing.assert_allclose(actions(usual), old_actions(usual), atol=1e-6)
    huge = rng.choice(np.float32([3.4e38, -3.4e38, 0]), shape)
    broken = rng.choice(np.float32([np.nan, np.inf, -np.inf, 0]), shape)
    for found in (actions(huge), actions(broken), old_actions(huge)):
        assert ((old.action_space.low <= found) & (found <= old.action_space.high)).all()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_the_export_check_ignores_a_lowered_precision(device):
    library = wurl.load(STORED / "library.onnx")
    skills = bundles.skills_of(library).to(torch.device(device))
    singles = [bundles.single_skill(library, skills, number) for number in range(10)]
    observations = np.random.default_rng(0).normal(size=(4000, 4)).astype(np.float32)
    torch.set_float32_matmul_precision("medium")
    try:
        bundles.check_library(library, singles, skills, observations)
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")


def change_bias(proto, skill, value):
    tensor = next(tensor for tensor in proto.graph.initializer if tensor.name == "bias0")
    bias = numpy_helper.to_array(tensor).copy()
    bias[skill % len(bias)] += value
    tensor.CopyFrom(numpy_helper.from_array(bias, "bias0"))


@pytest.mark.parametrize(
    ("old", "skill", "value", "message"),
    [(True, 0, 0.1, "its own example"), (True, 7, np.nan, "NaN"), (False, 7, 1e-3, "weights differ")],
)
def test_import_refuses_damaged_weights(old, skill, value, message, tmp_path):
    proto = onnx.load(STORED / "library.onnx" if old else exported(STORED / "library.onnx", tmp_path))
    change_bias(proto, skill, value)
    onnx.save(proto, tmp_path / "damaged.onnx")
    with pytest.raises(wurl.WurlError, match=message):
        wurl.import_file(tmp_path / "damaged.onnx")
    assert "damaged/1" not in [version["reference"] for version in Store().versions()]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda metadata: metadata.pop("scores"), "scores"),
        (lambda metadata: metadata.pop("env_kwargs"), "env_kwargs"),
        (lambda metadata: metadata["scores"].update(dsr="high"), "dsr"),
        (lambda metadata: metadata["scores"].update(dsr=float("nan")), "not JSON"),
        (lambda metadata: metadata["skills"].pop(), "has 10 skills"),
        (lambda metadata: metadata["skills"][3].update(twins="0"), "twins"),
        (lambda metadata: metadata["training"].update(hidden="wide"), "hidden"),
        (lambda metadata: metadata["observation_space"].update(shape=[5]), "shape"),
        (lambda metadata: metadata["example"]["inputs"].pop("skill"), "skill"),
        (lambda metadata: metadata["example"].update(outputs={}), "action"),
    ],
)
def test_import_refuses_malformed_metadata(change, message, tmp_path):
    proto = onnx.load(STORED / "library.onnx")
    metadata = json.loads(proto.metadata_props[0].value)
    change(metadata)
    proto.metadata_props[0].value = json.dumps(metadata)
    onnx.save(proto, tmp_path / "odd.onnx")
    with pytest.raises(wurl.WurlError, match=rf"odd\.onnx .*{message}"):
        wurl.import_file(tmp_path / "odd.onnx")


@pytest.mark.parametrize("file", sorted(STORED.glob("*.onnx")), ids=lambda file: file.stem)
def test_import_takes_every_kind_of_whole_file(file, tmp_path):
    again = exported(wurl.import_file(file, name=f"whole-{file.stem}")["reference"], tmp_path)
    assert wurl.load(wurl.import_file(again, name=f"whole-{file.stem}")["reference"]).content == again.read_bytes()


def test_a_report_without_clips_never_replaces_one_with_them(tmp_path, monkeypatch):
    def logged(**options):
        wurl.report("filmed", output=tmp_path / "page.html", **options)
        store = Store()
        return Path(store.client.download_artifacts(store.run_of("filmed"), "report.html", str(tmp_path))).read_text()

    def fail(*arguments):
        raise wurl.WurlError("cannot open /home/alice/map")

    wurl.import_file(STORED / "library.onnx", name="filmed")
    assert "<img" not in logged(clips=False)
    monkeypatch.setattr("wurl.pipeline.report.video.clips", lambda *arguments: [b"clip"] * 10)
    with_clips = logged()
    assert with_clips.count("<img") == 10
    monkeypatch.setattr("wurl.pipeline.report.video.clips", fail)
    assert logged(clips=False) == logged() == with_clips
    assert "alice" not in (tmp_path / "page.html").read_text()


def test_an_output_keeps_its_permissions_and_a_new_one_follows_the_umask(tmp_path):
    file = tmp_path / "skills.onnx"
    before = os.umask(0o027)
    try:
        wurl.export(STORED / "library.onnx", file)
        assert stat.S_IMODE(file.stat().st_mode) == 0o640
        file.chmod(0o600)
        wurl.export(STORED / "library.onnx", file)
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
    finally:
        os.umask(before)
