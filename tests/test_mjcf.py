"""What is worked out from a user's model, and how its simulations are saved, copied and ended."""

import io

import mujoco
import numpy as np
import pytest
import torch

from wurl import WurlError
from wurl.skills.config.environments import ROBOT
from wurl.skills.envs.catalog import make_env
from wurl.skills.training.collector import collect

PLANE = '<geom type="plane" size="1 1 1"/>'
BLOCK = 'vertex="-9 -9 0 9 -9 0 9 9 0 -9 9 0 -9 -9 1 9 -9 1 9 9 1 -9 9 1"'
ARM = """<site name="post" pos="0 0 1.3"/><body name="arm" pos="0 0 1"><joint name="a" axis="0 1 0" damping="1"/>
<geom type="capsule" fromto="0 0 0 .3 0 0" size=".03"/><site name="tip" pos=".2 0 .03"/>
<body pos=".3 0 0"><joint name="b" type="ball" damping="1"/><geom size=".05"/></body></body>"""
BALL = '<body name="ball" pos="2 0 .1"><freejoint/><geom size=".1"/></body>'
TENDONS = """<tendon><spatial name="rope"><site site="post"/><site site="tip"/></spatial>
<fixed name="belt"><joint joint="a" coef="1"/></fixed></tendon>"""


def stool(height, joints="<freejoint/>"):
    """A seat that stands 0.5 high on a telescopic leg, which an action of 1 pulls in to 0.1."""
    return f"""<body name="seat" pos="0 0 {height}">{joints}<geom type="box" size=".2 .2 .02" mass="1"/>
    <body><joint name="leg" type="slide" damping="100"/><geom type="box" size=".3 .3 .02" pos="0 0 -.48" mass="5"/>
    </body></body>"""


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def build(world, actuators='<position joint="leg" kp="5000" gear="2.5"/>', rest="", size=2, seed=0, **arguments):
        (tmp_path / "model.xml").write_text(
            f"""<mujoco><default><general ctrlrange="-1 1"/></default>{rest}
            <worldbody>{world}</worldbody><actuator>{actuators}</actuator></mujoco>"""
        )
        return make_env(ROBOT, {"xml_file": "model.xml"} | arguments, size, seed)

    return build


def ends_within(env, action, steps=20):
    return collect(env, lambda _: torch.tensor(action), steps).terminated.any(1).tolist()


@pytest.mark.parametrize(
    ("ground", "rest", "floor"),
    [
        (PLANE + '<geom type="plane" size="1 1 1" pos="5 0 2" zaxis="-1 0 1"/>', "", 0),
        (PLANE + '<geom type="plane" size="1 1 1" pos="0 0 3" zaxis="0 0 -1"/>', "", 0),
        (PLANE + '<geom type="plane" size="1 1 1" pos="0 0 .4" contype="0" conaffinity="0"/>', "", 0),
        ('<geom type="plane" size="1 1 1" pos="20 0 -2" rgba="0 0 0 0" group="4"/>', "", -2),
        ('<geom type="box" size="9 9 1"/>', "", 1),
        (PLANE + '<body mocap="true"><geom type="box" size="9 9 1"/></body>', "", 1),
        ('<geom type="mesh" mesh="block"/>', f'<asset><mesh name="block" {BLOCK}/></asset>', 1),
        (
            '<geom type="hfield" hfield="mesa"/>',
            '<asset><hfield name="mesa" size="9 9 1 1" nrow="2" ncol="4" elevation="0 1 1 0 0 1 1 0"/></asset>',
            1,
        ),
        ('<geom type="box" size="1 1 1" pos="5 0 0"/>', "", 0),
        ("", "", 0),
    ],
    ids=["wall", "ceiling", "water", "hidden", "box", "mocap", "mesh", "hfield", "only-a-wall", "nothing"],
)
def test_a_robot_stands_and_falls_on_the_ground_that_is_under_it(build, ground, rest, floor):
    env = build(ground + stool(floor + 0.52), rest=rest)
    assert env.standing_height == pytest.approx(0.5)
    assert env.arguments["min_height"] == pytest.approx(floor + 0.225)
    assert ends_within(env, [[0.0], [1.0]]) == [False, True]


def test_ground_that_collides_only_through_a_pair_counts(build):
    world = '<geom name="top" type="box" size="9 9 1" contype="0" conaffinity="0"/>' + stool(1.5)
    env = build(
        world.replace('mass="5"', 'name="foot" mass="5"'), rest='<contact><pair geom1="top" geom2="foot"/></contact>'
    )
    assert ends_within(env, [[0.0], [1.0]]) == [False, True]


def test_the_fall_rule_and_a_handover_follow_the_terrain(build):
    steps = '<geom type="box" size="1 1 1"/><geom type="box" size="1 1 2" pos="5 0 0"/>'
    env = build(PLANE + steps + stool(1.5), size=4)
    env.qpos[:, :3] = [(-5, 0, 0.5), (-5, 0, 0.5), (5, 0, 2.5), (5, 0, 2.5)]
    env.step(torch.zeros(4, 1))
    for _ in range(4):
        env.hand_over(torch.tensor([True, False, True, False]))
        np.testing.assert_allclose(env.qpos[:, 2], [0.5, 0.5, 2.5, 2.5], atol=0.03)
    assert ends_within(env, [[0.0], [1.0], [0.0], [1.0]]) == [False, True, False, True]


def test_a_root_at_the_level_of_the_floor_has_not_fallen(build):
    base = """<body><freejoint/><geom type="box" size=".2 .2 .05" pos="0 0 .05"/>
    <body pos="0 0 .2"><joint name="turret"/><geom size=".1"/></body></body>"""
    env = build(PLANE + base, '<motor joint="turret"/>')
    assert ends_within(env, [[0.0], [0.0]]) == [False, False]
    assert env.risk(env.state).max() < 0.01


@pytest.mark.parametrize(
    ("axes", "columns"), [(["0 0 1", "1 0 0"], [1]), (["1 0 0", "0 0 1"], [0]), (["0 0 1", "1 0 0", "0 1 0"], [1, 2])]
)
def test_a_root_travels_whatever_the_order_of_its_slides(build, axes, columns):
    env = build(stool(0.5, "".join(f'<joint type="slide" axis="{axis}"/>' for axis in axes)))
    assert list(env.position_columns) == columns
    assert ends_within(env, [[0.0], [1.0]]) == [False, True]
    env.qpos[:, columns] = [[3], [7]]
    for _ in range(4):
        env.hand_over(torch.tensor([True, True]))
    assert env.position[:, 0].tolist() == [3, 7]


@pytest.mark.parametrize(
    "actuator",
    [
        '<motor tendon="rope"/>',
        '<motor tendon="belt"/>',
        '<motor jointinparent="a"/>',
        '<motor site="tip" gear="0 0 1"/>',
        '<motor site="post" refsite="tip" gear="0 0 1"/>',
        '<motor cranksite="tip" slidersite="post" cranklength=".4"/>',
        '<adhesion body="arm" ctrlrange="0 1"/>',
        '<orientation joint="b"/>',
    ],
)
def test_the_robot_is_what_the_actuators_move_and_not_a_loose_ball(build, actuator):
    env = build(PLANE + BALL + ARM, actuator, TENDONS)
    assert env.arguments["root"] == "arm"
    assert env.position_size == 0
    assert env.own_columns == [*range(7, 12), *range(18, 22)]


@pytest.mark.parametrize(
    ("actuator", "low", "high"),
    [
        ('<position joint="a" kp="30"/>', [0.1], [0.5]),
        ('<position jointinparent="a" kp="30" gear="2"/>', [0.2], [1]),
        ('<pid joint="a" kp="30" ki="2" input="pos"/>', [0.1], [0.5]),
        ('<pid joint="a" kp="30" velrange="-5 5"/>', [0.1, -5], [0.5, 5]),
        ('<pid joint="a" kp="30" kv="1" input="vel" velrange="-1 1"/>', [-1], [1]),
        ('<dcmotor joint="a" motorconst=".1" resistance="1" input="pos" controller="30"/>', [0.1], [0.5]),
        ('<intvelocity joint="a" kp="30" actrange="-1 1"/>', [-1], [1]),
        ('<motor joint="a"/>', [-1], [1]),
    ],
)
def test_only_position_setpoints_are_narrowed_about_the_start_pose(build, actuator, low, high):
    env = build(ARM, actuator, '<keyframe><key qpos=".3 1 0 0 0"/></keyframe>')
    working = env.working_range(0.2)
    np.testing.assert_allclose([working.low, working.high], [low, high], atol=1e-6)
    assert len(set(env.action_names)) == len(low)


def test_activations_are_observed_as_mujoco_steps_them(build):
    world = ARM + '<body pos="2 0 0"><joint name="door"/><geom size=".1"/></body>'
    actuators = """<general name="door" joint="door" dyntype="filter" dynprm=".1"/>
    <pid name="elbow" joint="a" kp="3" ki="1" slewmax="2" input="pos"/><motor joint="a"/>"""
    env = build(world, actuators, reset_noise=0)
    model = mujoco.MjModel.from_xml_path("model.xml")
    data = mujoco.MjData(model)
    data.ctrl = 0.5
    mujoco.mj_step(model, data, 20)
    env.step(torch.full((2, 3), 0.5))
    np.testing.assert_allclose(env.observation[0], np.r_[data.qpos, data.qvel, data.act], atol=1e-6)
    assert env.column_names[11:] == ["act.door", "act.elbow[0]", "act.elbow[1]"]
    assert env.own_columns == [0, 1, 2, 3, 4, 6, 7, 8, 9, 12, 13]
    blind = build(world, actuators, activations=False)
    assert blind.observation_size == 11
    assert blind.own_columns == env.own_columns[:-2]


def test_a_model_that_may_sleep_moves_as_mujoco_moves_it(build):
    env = build(PLANE + ARM + BALL, '<motor joint="a"/>', '<option><flag sleep="enable"/></option>', reset_noise=0)
    model = mujoco.MjModel.from_xml_path("model.xml")
    data = mujoco.MjData(model)
    data.ctrl = 0.5
    mujoco.mj_step(model, data, 20 * 30)
    collect(env, lambda _: torch.full((2, 1), 0.5), 30)
    assert data.ntree_awake < model.ntree
    np.testing.assert_allclose(env.observation[0], np.r_[data.qpos, data.qvel], atol=1e-3)


def with_every_kind_of_state(build, seed):
    world = PLANE + stool(0.5) + BALL + '<body mocap="true" pos="2 0 1"><geom size=".1"/></body>'
    actuators = """<position joint="leg" kp="900" timeconst=".05" delay=".06" nsample="30"/>
    <plugin joint="leg" plugin="mujoco.pid" actdim="1"><config key="ki" value="40"/></plugin>"""
    rest = """<size nuserdata="2"/><option><flag sleep="enable"/></option>
    <extension><plugin plugin="mujoco.pid"/></extension>"""
    return build(world, actuators, rest, size=4, seed=seed)


@pytest.fixture(params=["model", "Ant-v5", "Humanoid-v5"])
def make(request, build):
    if request.param == "model":
        return lambda seed: with_every_kind_of_state(build, seed)
    return lambda seed: make_env(request.param, {}, 4, seed, features="body:torso")


def shake(env, steps, rows=(0, 1, 2, 3)):
    generator = torch.Generator().manual_seed(steps)
    return collect(env, lambda _: 0.1 * torch.randn(4, *env.action_space.shape, generator=generator)[list(rows)], steps)


@pytest.mark.parametrize("coarse", [False, True])
def test_a_saved_state_carries_on_exactly(make, coarse):
    env, resumed = make(0), make(1)
    env.use_draft_physics(coarse)
    env.simulator.batch.mocap_pos[..., 2] = 0.15
    shake(env, 7)
    torch.save(env.state_dict(), file := io.BytesIO())
    resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    for each in env, resumed:
        each.reset(torch.tensor([True, False, False, False]))
    assert all(map(torch.equal, shake(env, 8)[:-1], shake(resumed, 8)[:-1]))


def test_rows_that_are_reset_alike_stay_alike(make):
    env, leaders = make(0), [0, 0, 3, 3]
    shake(env, 7)
    env.reset_like(np.array(leaders))
    rollout = shake(env, 8, leaders)
    assert all(torch.equal(field, field[leaders]) for field in rollout[:-1])
    assert not torch.equal(rollout.state[0, 0], rollout.state[3, 0])


@pytest.mark.parametrize("speed", [1e5, 1e12, np.nan])
def test_a_simulation_that_diverges_falls_on_the_spot_and_alone(make, speed, capfd, tmp_path):
    env, twin = make(0), make(0)
    before = env.state
    env.qvel[1, :7] = speed
    rollout, usual = shake(env, 3), shake(twin, 3)
    assert rollout.terminated[1].tolist() == rollout.fallen[1].tolist() == [True, False, False]
    assert torch.equal(rollout.next_state[1, 0], before[1])
    assert rollout.next_state.isfinite().all()
    assert -1 < rollout.reward[1, 0] <= 0
    assert torch.equal(rollout.next_state[[0, 2, 3]], usual.next_state[[0, 2, 3]])
    assert capfd.readouterr() == ("", "")
    assert not (tmp_path / "MUJOCO_LOG.TXT").exists()


def test_a_model_that_some_actions_blow_up_goes_on(build):
    damper = '<general joint="a" gaintype="affine" gainprm="0 0 50" ctrlrange="-1 .3"/>'  # negative above zero
    env = build(ARM, damper, '<option integrator="implicitfast"/>')
    assert ends_within(env, [[-0.5], [0.3]]) == [False, True]


@pytest.mark.parametrize(
    ("actuator", "rest"),
    [
        ('<position joint="leg" kp="1e8"/>', ""),
        ('<motor joint="leg" gear="1e12"/>', '<option><flag autoreset="disable"/></option>'),
        ('<general joint="leg" dyntype="filter" dynprm="1e-4" forcerange="-1 1"/>', ""),
    ],
)
def test_a_model_that_always_diverges_is_an_error(build, capfd, actuator, rest):
    env = build(PLANE + stool(0.5), actuator, rest)
    env.use_draft_physics(True)
    with pytest.raises(WurlError, match=r"unstable.*timestep"):
        ends_within(env, [[0.1], [0.2]])
    assert capfd.readouterr() == ("", "")


def test_an_action_of_nan_is_an_error(build):
    with pytest.raises(WurlError, match="action was not finite"):
        build(stool(0.5)).step(torch.tensor([[0], [np.nan]]))


def test_risk_is_worked_out_on_the_device_of_the_states(make):
    env = make(0)
    assert env.risk(env.state.to("meta")).shape == (4,)
