import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env

from wurl import WurlError
from wurl.skills.config.environments import ENVIRONMENTS
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.gym.vector import VectorEnv
from wurl.skills.envs.particles import TreeMaze
from wurl.skills.training.collector import collect

STOCK = ["Ant-v5", "HalfCheetah-v5", "Hopper-v5", "Humanoid-v5", "Swimmer-v5", "Walker2d-v5"]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # Gymnasium's HalfCheetah writes a MuJoCo log


def random_actions(env, steps):
    space = env.action_space
    return np.random.default_rng(1).uniform(space.low, space.high, (steps, env.size, *space.shape)).astype(np.float32)


@pytest.mark.parametrize("name", STOCK)
def test_stock_bodies_match_gymnasium_step_for_step(name):
    ours, theirs = make_env(name, {}, 1, 7), gymnasium.make(name)
    np.testing.assert_allclose(ours.observation[0], theirs.reset(seed=7)[0], rtol=1e-6, atol=1e-9)
    assert ours.action_space == theirs.action_space
    endings = 0
    for action in random_actions(ours, 400):
        outcome = ours.step(torch.from_numpy(action))
        observation, reward, terminated, _, info = theirs.step(action[0])
        np.testing.assert_allclose(ours.observation[0], observation, rtol=1e-6, atol=1e-9)
        assert outcome.reward.item() == pytest.approx(reward, rel=1e-5, abs=1e-5)
        assert outcome.terminated.item() == terminated
        assert ours.position[0, 0].item() == pytest.approx(info["x_position"])
        if terminated:
            endings += 1
            ours.reset()
            np.testing.assert_allclose(ours.observation[0], theirs.reset()[0], rtol=1e-6, atol=1e-9)
    assert endings or name in ("HalfCheetah-v5", "Swimmer-v5")


def test_the_papers_ant_is_gymnasiums_with_weaker_motors():
    ours, theirs = gymnasium.make("wurl/Ant-v0"), gymnasium.make("Ant-v5").unwrapped
    theirs.model.actuator_gear[:, 0] = 30
    ours.reset(seed=3)
    theirs.reset(seed=3)
    for step, action in enumerate(random_actions(ours.unwrapped.batch, 200)[:, 0], 1):
        observation, _, terminated, truncated, _ = ours.step(action)
        theirs.step(action)
        expected = np.concatenate([theirs.data.qpos, theirs.data.qvel, theirs.data.cfrc_ext.clip(-1, 1).ravel()])
        np.testing.assert_allclose(observation, expected, rtol=1e-6, atol=1e-9)
        assert (terminated, truncated) == (False, step == 200)
    assert observation.shape == (113,)


def test_draft_physics_is_close_and_can_be_switched_off():
    def final_position(*drafts):
        env = make_env("Ant-v5", {}, 2, 0)
        for draft in drafts:
            env.use_draft_physics(draft)
        for action in random_actions(env, 2):
            env.step(torch.from_numpy(action))
        return env.position

    assert torch.equal(final_position(True, False), final_position())
    assert 0 < (final_position(True) - final_position()).abs().max() < 0.05


def test_a_handover_keeps_the_position_and_the_other_rows():
    env = make_env("Ant-v5", {}, 4, 0)
    before, place = env.state, env.position
    env.hand_over(torch.tensor([True, False, False, False]))
    assert torch.equal(env.position, place)
    assert (env.state != before).any(1).tolist() == [True, False, False, False]


def test_an_ant_on_its_back_has_fallen_though_it_plays_on():
    env = make_env("Ant-v5", {}, 2, 0)
    env.qpos[0, 3:7] = 0, 1, 0, 0
    outcome = env.step(torch.zeros(2, 8))
    assert outcome.fallen.tolist() == [True, False]
    assert not outcome.terminated.any()


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize(
    "name", [name for name, known in ENVIRONMENTS.items() if known.time_limit and (known.batched or known.route)]
)
def test_gymnasiums_checker_accepts(name):
    check_env(gymnasium.make(name).unwrapped, skip_render_check=True)


def test_freerun_by_hand():
    env = gymnasium.make("wurl/FreeRun-v0")
    assert not env.reset()[0].any()
    assert env.step(np.array([1, 0]))[0].tolist() == pytest.approx([0.01, 0, 0.1, 0])
    assert env.step(np.array([5, 0]))[0].tolist() == pytest.approx([0.0298, 0, 0.198, 0])
    for _ in range(98):
        observation, _, _, truncated, _ = env.step(np.array([1, 1]))
    assert truncated
    assert observation[2:].tolist() == pytest.approx([0.7071, 0.7071], abs=1e-3)


def test_the_maze_keeps_points_out_of_walls_and_has_four_leaves():
    env, generator = make_env("wurl/TreeMaze-v0", {}, 4000, 0), torch.Generator().manual_seed(0)
    env.time_limit = 10**6
    paths = []
    for _ in range(30):
        action = torch.rand(env.size, 2, generator=generator) * 2 - torch.tensor([1, 0.8])
        paths.append(collect(env, lambda _: action, 10).next_state[..., :2])  # noqa: B023
    x, y = torch.cat(paths, 1).unbind(-1)
    for (left, right), (bottom, top) in TreeMaze.walls:
        assert not ((x >= left) & (x <= right) & (y >= bottom) & (y <= top)).any()
    assert max(x.diff().abs().max(), y.diff().abs().max()) < 0.11
    assert 0 <= min(x.min(), y.min()) <= max(x.max(), y.max()) <= 2
    leaves = (x[y > 1.8][:, None] - torch.tensor([0.1, 0.7, 1.3, 1.9])).abs().min(1)
    assert leaves.values.max() < 0.101
    assert leaves.indices.unique().tolist() == [0, 1, 2, 3]


def test_navigation_pays_for_goals_in_order_and_then_ends():
    env = gymnasium.make("wurl/FreeRunNavigation-v0")
    observation, _ = env.reset()
    assert observation[4:].tolist() == [-5, 5]
    rewards, arrivals, terminated = [], [], False
    while not terminated:
        observation, reward, terminated, truncated, _ = env.step(observation[4:] - observation[2:4])
        assert not truncated
        rewards.append(reward)
        arrivals += [observation[:2]] * (reward > 0)
    assert np.linalg.norm(np.array(arrivals) - [(-5, 5), (-5, -5), (5, -5)], axis=1).max() <= 1
    assert sum(rewards) == pytest.approx(150 - 0.05 * len(rewards), abs=1e-3)


def test_ant_navigation_ignores_a_goal_out_of_turn():
    env = make_env("wurl/AntNavigation-v0", {}, 2, 0)
    env.body.qpos[:, :2] = [(2, 2), (2, -2)]
    assert env.step(torch.zeros(2, 8)).reward.tolist() == [50, 0]
    np.testing.assert_allclose(env.observation[:, 113:], [(0, -4), (0, 4)], atol=0.1)


@pytest.mark.parametrize(
    ("name", "kwargs", "terminates"),
    [
        ("user_envs:Crane-v0", {}, False),
        ("user_envs:Crane-v0", {"ends_after": 50}, True),
        ("wurl/FreeRun-v0", {}, False),
    ],
)
def test_no_reset_is_stored_as_a_transition(name, kwargs, terminates):
    env = make_env(name, kwargs, 3, 0, at_most=50)
    rollout = collect(env, lambda _: torch.tensor(env.action_space.high).expand(3, -1), 120)
    moves = (rollout.next_state - rollout.state)[..., 0]
    assert 0 < moves.min() <= moves.max() < 0.101
    assert rollout.done[0].nonzero().flatten().tolist() == [49, 99]
    assert rollout.terminated.any() == terminates
    assert (rollout.state[:, 50, 0] < rollout.next_state[:, 49, 0] - 2).all()
    assert rollout.in_first_episode.sum(1).tolist() == [50] * 3


def test_arguments_send_a_stock_task_to_gymnasium():
    env = make_env("Hopper-v5", {"exclude_current_positions_from_observation": False}, 2, 0)
    assert isinstance(env, VectorEnv)
    assert env.observation_size == 12
    assert torch.equal(env.position[:, 0], env.observation[:, 0])


def test_dict_observations_are_flattened():
    env = make_env("user_envs:DictCrane-v0", {}, 2, 0)
    assert sorted(env.observation[0].round().tolist()) == [0, 1, 1000, 1000]


def test_episode_lengths():
    limits = [make_env(f"user_envs:{name}-v0", {}, 1, 0, at_most=2000).time_limit for name in ("Crane", "DictCrane")]
    assert limits == [50, 2000]


def test_float32_bounds_stay_inside_float64_ones():
    space = make_env("user_envs:TenthsCrane-v0", {}, 1, 0).action_space
    assert -0.1 <= float(space.low[0]) < -0.0999999
    assert 0.0999999 < float(space.high[0]) <= 0.1


@pytest.mark.parametrize(
    ("name", "kwargs", "message"),
    [
        ("wurl/FreRun-v0", {}, "FreeRun"),
        ("no_such_module:Env-v0", {}, "no_such_module"),
        ("user_envs:WideCrane-v0", {}, r"shape \(3,\), but returned \(4,\)"),
        ("user_envs:SwitchesCrane-v0", {}, "Box"),
        ("Pendulum-v1", {"gravity": 1}, "gravity"),
        ("wurl/FreeRun-v0", {"size": 1}, "takes no arguments"),
    ],
)
def test_unusable_environments_are_refused(name, kwargs, message):
    with pytest.raises(WurlError, match=message):
        make_env(name, kwargs, 1, 0)
