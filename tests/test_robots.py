import json
import shutil
import zipfile
from io import BytesIO

import gymnasium
import mujoco
import numpy as np
import onnxruntime
import pytest
import torch
from conftest import TESTS, execute

import wurl
from wurl.pipeline.cli.commands import main
from wurl.skills.config.environments import ROBOT
from wurl.skills.config.options import ControllerTraining, Extending, Pretraining
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.survey import resolved
from wurl.skills.envs.wrappers import own_moves

QUADRUPED, HEXAPOD = (str(TESTS.parent / "examples" / f"{name}.xml") for name in ("quadruped", "hexapod"))
WEDGE = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 2 3 4\nf 1 4 3\n"
# A ball comes first, so nothing about the robot is at the start of qpos.
ROVER = """<mujoco><option timestep="0.01" integrator="implicitfast"/><compiler meshdir="parts"/>
<asset><mesh file="wedge.obj"/></asset>
<worldbody><geom type="plane" size="0 0 1"/>
  <body name="ball" pos="9 9 .1"><freejoint name="ball"/><geom size=".1"/></body>
  <body name="base" pos="0 0 .1"><freejoint name="base"/><geom type="box" size=".2 .1 .03" mass="3"/>
    <geom type="mesh" mesh="wedge" contype="0" conaffinity="0" mass="0"/>
    <geom size=".03" pos=".2 0 -.07" condim="1" priority="1"/>
    <geom size=".03" pos="-.2 0 -.065" condim="1" priority="1"/>
    <body name="wheel" pos="0 .2 0"><joint name="left" axis="0 1 0" armature=".01"/><geom size=".1" mass=".5"/></body>
    <body pos="0 -.2 0"><joint name="right" axis="0 1 0" armature=".01"/><geom size=".1" mass=".5"/></body>
  </body></worldbody>
<actuator><velocity name="port" joint="left" kv=".2" ctrlrange="-9 9"/>
<velocity name="starboard" joint="right" kv=".2" ctrlrange="-9 9"/></actuator></mujoco>"""
ARM = """<mujoco><worldbody><body><joint name="shoulder" axis="0 1 0" damping="1"/>
<geom type="capsule" fromto="0 0 0 .3 0 0" size=".02"/><body name="hand" pos=".3 0 0"><geom size=".03"/></body></body>
</worldbody><actuator><position joint="shoulder" kp="30" ctrlrange="-2 2"/></actuator></mujoco>"""
SMALL = {"hidden": "32,32", "episodes": 3, "episode_steps": 60}


def write_rover(folder, text=ROVER):
    (folder / "parts").mkdir(parents=True, exist_ok=True)
    (folder / "parts" / "wedge.obj").write_text(WEDGE)
    (folder / "body.xml").write_text(text)
    (folder / "my rover.xml").write_text('<mujoco><include file="body.xml"/></mujoco>')
    return folder / "my rover.xml"


def train_rover(folder, steps):
    """Skills in the body's frame, whose model's files are then deleted."""
    given = {"frame": "body", "skills": 6, "rest": True, "steps": steps, "simulations": 56, "seed": 3}
    result = execute(Pretraining.parse(SMALL | given | {"env": write_rover(folder)}))
    shutil.rmtree(folder)
    return result


@pytest.fixture(scope="module")
def rover(tmp_path_factory):
    return train_rover(tmp_path_factory.mktemp("rover é"), 4000)


@pytest.fixture(scope="module")
def trained_rover(tmp_path_factory):
    return train_rover(tmp_path_factory.mktemp("trained"), 150_000)


def test_a_model_steps_as_mujoco_steps_it():
    env = gymnasium.make(ROBOT, xml_file=QUADRUPED, reset_noise=0)
    model = mujoco.MjModel.from_xml_path(QUADRUPED)
    mujoco.mj_resetDataKeyframe(model, data := mujoco.MjData(model), 0)
    np.testing.assert_allclose([env.action_space.low, env.action_space.high], model.actuator_ctrlrange.T, rtol=1e-6)
    env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(5):
        data.ctrl[:] = action = env.action_space.sample()
        mujoco.mj_step(model, data, 10)
        np.testing.assert_allclose(env.step(action)[0], np.r_[data.qpos, data.qvel], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("file", [QUADRUPED, HEXAPOD])
def test_the_middle_of_the_working_range_stands_and_a_body_on_its_side_has_fallen(file):
    env = make_env(ROBOT, {"xml_file": file}, 2, 0)
    working = env.working_range(0.5)
    holding = torch.tensor((working.low + working.high) / 2).expand(2, -1)
    assert not any(env.step(holding).terminated.any() for _ in range(50))
    assert env.state[:, 2].min() > 0.8 * env.standing_height and env.position.abs().max() < 0.1
    env.qpos[1, 2:7] = 0.5, 0.7071, 0.7071, 0, 0
    assert env.step(holding).terminated.tolist() == [False, True]


def test_defaults_come_from_the_model_and_arguments_win(tmp_path):
    file = str(write_rover(tmp_path))
    env = make_env(ROBOT, {"xml_file": file}, 1, 0)
    assert env.arguments | {"min_height": 0} == dict(root="base", keyframe=-1, frame_skip=4, min_height=0, max_tilt=60)
    assert list(env.position_columns) == [7, 8]
    assert resolved(Pretraining(env=file)).ignore == (*range(9), *range(16, 22))
    other = make_env(ROBOT, {"xml_file": file, "root": "ball", "frame_skip": 7}, 1, 0)
    assert list(other.position_columns) == [0, 1] and other.control_period == pytest.approx(0.07)


def test_a_draft_that_diverges_gives_way_to_the_real_physics():
    env = make_env(ROBOT, {"xml_file": QUADRUPED}, 2, 0)
    env.use_draft_physics(True)
    assert env.simulator.substeps < env.frame_skip
    env.simulator.coarse_model.opt.gravity[2] = 1e14
    env.simulator.batch.set_models(env.simulator.coarse_model)
    real, resumed = (make_env(ROBOT, {"xml_file": QUADRUPED}, 2, 0) for _ in range(2))
    action = torch.tensor([0, 0.8, -1.6] * 4).expand(2, -1)
    assert not env.step(action).terminated.any()
    real.step(action)
    assert torch.equal(env.state, real.state)
    resumed.load_state_dict(env.state_dict())
    for each in env, resumed:
        each.use_draft_physics(True)
        assert each.simulator.substeps == env.frame_skip


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</worldbody>", "", "cannot load"),
        ("wedge.obj", "lost/wedge.obj", "lost/wedge.obj"),
        ('joint="right" kv=".2" ctrlrange="-9 9"', 'joint="right"', "no control range for starboard"),
        ('joint="left"', 'joint="lfet"', "lfet"),
        (ROVER[ROVER.index("<actuator>") : -9], "", "no actuators"),
    ],
)
@pytest.mark.parametrize("command", ["check", "es"])
def test_a_broken_model_is_named_in_one_line(tmp_path, capsys, monkeypatch, command, old, new, message):
    monkeypatch.setattr("wurl.pipeline.services.up.prefect_api", lambda meanwhile: meanwhile())
    assert main([command, "--env", str(write_rover(tmp_path, ROVER.replace(old, new)))]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and "my rover.xml" in line


def test_a_stock_id_never_takes_the_stock_model_for_a_users(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(wurl.WurlError, match=r"ant\.xml"):
        make_env("Ant-v5", {"xml_file": "ant.xml"}, 1, 0)
    shutil.copy(QUADRUPED, "ant.xml")
    assert make_env("Ant-v5", {"xml_file": "ant.xml"}, 1, 0).action_space.shape == (12,)


@pytest.mark.slow
def test_body_frame_skills_go_forward_back_and_round_and_one_stands(trained_rover):
    cards = trained_rover["skills"]
    for name, least in ("forward", 0.4), ("turn", 60):
        assert min(card[name] for card in cards) < -least < least < max(card[name] for card in cards)
    assert cards[6]["speed"] < 0.1 and abs(cards[6]["turn"]) < 20


def test_body_frame_skills_act_alike_at_any_yaw_and_place(rover):
    library, rng = wurl.load(rover["reference"]), np.random.default_rng(0)
    assert rover["name"] == "my-rover" and len(library) == 7
    seen = 0.2 * rng.normal(size=(7, library.observation_size))
    seen[:, 10] += 1
    seen[:, 10:14] /= np.linalg.norm(seen[:, 10:14], axis=1, keepdims=True)
    turned = seen.copy()
    for row, angle in zip(turned, rng.uniform(-6, 6, 7), strict=True):
        yaw = np.array([np.cos(angle / 2), 0, 0, np.sin(angle / 2)])
        mujoco.mju_mulQuat(row[10:14], yaw, row[10:14].copy())
        mujoco.mju_rotVecQuat(row[22:25], row[22:25].copy(), yaw)
        row[7:9] += 50
    np.testing.assert_allclose(library.act(turned, np.arange(7)), library.act(seen, np.arange(7)), atol=2e-3)


def test_own_moves_are_seen_from_the_body():
    env = make_env(ROBOT, {"xml_file": QUADRUPED}, 1, 0)
    before, after = env.state.clone(), env.state.clone()
    before[0, 3:7] = after[0, 3:7] = torch.tensor([0.7071, 0, 0, 0.7071])  # facing north
    after[0, :2] += torch.tensor([-1.0, 2.0])
    assert own_moves(env, before, after)[0].tolist() == pytest.approx([2, 1, 0], abs=1e-4)


def test_the_file_describes_itself_and_the_version_holds_the_robot(rover, tmp_path):
    session = onnxruntime.InferenceSession(wurl.export(rover["reference"], tmp_path / "rover.onnx")["output"])
    text = session.get_modelmeta().custom_metadata_map["wurl"]
    metadata = json.loads(text)
    assert metadata["control_period"] == pytest.approx(0.04) and "robots/" not in text
    assert metadata["action_space"]["names"] == ["port", "starboard"]
    assert metadata["observation_space"]["names"][13:17] == ["qpos.base[6]", "qpos.left", "qpos.right", "qvel.ball[0]"]
    given = metadata["example"]["inputs"]
    (action,) = session.run(None, {"observation": np.float32(given["observation"]), "skill": np.int64(given["skill"])})
    np.testing.assert_allclose(action, metadata["example"]["outputs"]["action"], atol=1e-5)
    stored = zipfile.ZipFile(BytesIO(wurl.load(rover["reference"]).read_file("robot.zip")))
    assert stored.read("wedge.obj").decode() == WEDGE


@pytest.mark.slow
def test_another_store_needs_only_the_exported_file(rover, tmp_path, monkeypatch):
    wurl.export(rover["reference"], file := tmp_path / "rover.onnx", with_environment=True)
    monkeypatch.setenv("WURL_HOME", str(tmp_path / "elsewhere"))
    same = wurl.evaluate(file, episodes=3, seed=3)
    assert same["scores"] == rover["scores"] and not same["env_changed"]
    weaker = write_rover(tmp_path, ROVER.replace('kv=".2"', 'kv=".02"'))
    assert wurl.evaluate(file, env=weaker, episodes=3)["env_changed"]


@pytest.mark.slow
def test_a_controller_reaches_unseen_goals(trained_rover):
    given = {"library": trained_rover["reference"], "horizon": 5, "steps": 350_000, "simulations": 64, "episodes": 10}
    result = execute(ControllerTraining.parse(given))
    assert result["scores"]["goals_reached"] > 0.8 and result["horizon"] == 5


@pytest.mark.slow
def test_a_library_grows_on_the_robot_that_it_holds(rover):
    child = wurl.load(execute(Extending(library=rover["reference"], steps=3000, episodes=3, name="more"))["reference"])
    assert len(child) == 8 and child.robot == wurl.load(rover["reference"]).robot


@pytest.mark.slow
def test_an_arm_learns_to_put_its_hand_in_different_places(tmp_path):
    (file := tmp_path / "arm.xml").write_text(ARM)
    given = {"env": file, "features": "body:hand", "skills": 2, "steps": 20_000, "simulations": 16}
    result = execute(Pretraining.parse(SMALL | given))
    assert result["scores"]["nearest_wd"] > 0.4 and result["axes"] == ["body:hand[0]", "body:hand[2]"]
    assert result["skills"][0]["heading"] is None
    assert wurl.report(result["reference"], output=tmp_path / "arm.html", clips=False)["output"]


def test_check_reports_the_plan_and_a_body_that_cannot_stand(tmp_path):
    found = wurl.check(env=QUADRUPED, simulations=16)
    assert (found["features"], found["skills"], found["problems"]) == ("position", 8, [])
    assert found["seconds"] == pytest.approx(found["steps"] / found["steps_per_second"])
    (limp := tmp_path / "limp.xml").write_text((TESTS.parent / QUADRUPED).read_text().replace('kp="35"', 'kp="0.1"'))
    assert "falls" in wurl.check(env=limp, simulations=16)["problems"][0]
