"""Environments with no preset: the survey, the steerable network, and APWD's choice among its commands."""

import gymnasium
import numpy as np
import onnxruntime
import pytest
import torch
from conftest import execute
from gymnasium import spaces
from quick import few_chains  # noqa: F401

import wurl
from wurl.skills.config.options import ControllerTraining, Extending, Pretraining
from wurl.skills.envs.rollout import Rollout
from wurl.skills.envs.survey import resolved, survey
from wurl.skills.rewards.reaching import Reaching

SMALL = {"steps": 16_000, "hidden": (32, 32), "simulations": 16, "batch": 128, "epochs": 12, "learning_rate": 3e-3}
MOVES = np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])


class Table(gymnasium.Env):
    """A puck in the square from 9 to 11, which starts anywhere, and a goal that it should reach."""

    def __init__(self, discrete=False):
        box = spaces.Box(-np.inf, np.inf, (2,), np.float64)
        self.observation_space = spaces.Dict(achieved_goal=box, desired_goal=box)
        self.action_space = spaces.Discrete(5, start=-1) if discrete else spaces.Box(-2, 2, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.goal = self.np_random.uniform(9, 11, (2, 2))
        return {"achieved_goal": self.place, "desired_goal": self.goal}, {}

    def step(self, action):
        assert action in self.action_space
        self.place = (self.place + 0.15 * (action if np.ndim(action) else 1.5 * MOVES[action + 1])).clip(9, 11)
        reward = -np.linalg.norm(self.place - self.goal)
        return {"achieved_goal": self.place, "desired_goal": self.goal}, reward, False, False, {}


gymnasium.register("Table-v0", Table, max_episode_steps=20)
gymnasium.register("Keys-v0", Table, max_episode_steps=20, kwargs={"discrete": True})


def final_place(name, act, seed=0):
    env = gymnasium.wrappers.FlattenObservation(gymnasium.make(name))
    observation, _ = env.reset(seed=seed)
    for _ in range(20):
        observation, *_ = env.step(act(observation))
    return observation[:2]


@pytest.fixture(scope="module")
def table():
    return execute(Pretraining(env="Table-v0", skills=4, **SMALL))


@pytest.fixture(scope="module")
def keys():
    return execute(Pretraining(env="Keys-v0", skills=4, **SMALL))


@pytest.mark.parametrize(
    ("env", "features", "ignore", "steering"),
    [
        ("Table-v0", "achieved_goal", (2, 3), "places"),
        ("Pendulum-v1", "observation", (), "places"),  # gravity, more than the motor, sets its speed
        ("Reacher-v5", (0, 1, 2, 3), (4, 5, 8, 9), "places"),  # 8 and 9 are the way to the goal
        ("user_envs:NoisyCrane-v0", (0, 1), (0, 1, 3, 4, 5), "velocities"),
        ("InvertedPendulum-v5", (0, 1), (), "places"),
        ("Hopper-v4", "position", (), "velocities"),
        ("Humanoid-v5", "position", tuple(range(45, 348)), "velocities"),
    ],
)
def test_defaults_follow_from_what_actions_change(env, features, ignore, steering):
    config = resolved(Pretraining(env=env))
    assert (config.ignore, config.steering) == (ignore, steering)
    assert config.features in (features, "position")


def test_an_object_that_no_trial_touches_is_seen_if_it_is_the_features():
    found = survey("Pusher-v5", {}, "body:object").dynamics
    assert found.rarely_moves
    assert not {17, 18} & set(found.hidden)


@pytest.mark.parametrize(
    "options", [{"method": "diayn"}, {"smoothness": 1}, {"sharing": "weights"}, {"rest": True}, {"learner": "sac"}]
)
def test_an_option_that_it_cannot_heed_means_no_steering(options):
    assert resolved(Pretraining(env="Table-v0", **options)).steering == "none"


@pytest.mark.parametrize("env", ["wurl/FreeRun-v0", "user_envs:Crane-v0", "wurl/Ant-v0"])
def test_places_see_the_position_that_velocities_are_blind_to(env):
    assert {0, 1} <= set(resolved(Pretraining(env=env)).ignore)
    assert not {0, 1} & set(resolved(Pretraining(env=env, steering="places")).ignore)


def test_check_gives_its_reasons():
    reasons = " ".join(wurl.check(env="Table-v0")["survey"])
    assert "do not see desired_goal[0], desired_goal[1]" in reasons
    assert "reach any place" in reasons
    assert "any velocity" in " ".join(wurl.check(env="Hopper-v5")["survey"])


def test_four_skills_take_the_four_corners(table):
    library = wurl.load(table["reference"])
    ends = [final_place("Table-v0", lambda seen, skill=skill: library.act(seen, skill)) for skill in range(4)]
    assert np.abs(np.array(ends) - 10).min() > 0.7
    assert len({tuple(end > 10) for end in ends}) == 4
    assert (table["method"], table["reward_terms"], table["axes"]) == (
        "places_chosen_by_apwd",
        ["place_reaching"],
        ["x", "y"],
    )


def test_the_exported_network_goes_wherever_it_is_told(table, tmp_path):
    wurl.export(table["reference"], tmp_path / "library.onnx")
    wurl.export(tmp_path / "library.onnx", tmp_path / "steer.onnx", steerable=True)
    library, alone = wurl.load(tmp_path / "library.onnx"), onnxruntime.InferenceSession(tmp_path / "steer.onnx")
    for seed, place in enumerate(np.float32([[10, 10], [9.4, 10.5], [10.6, 9.7]])):

        def act(seen, place=place):
            (action,) = alone.run(None, {"observation": np.float32([seen]), "command": place[None]})
            np.testing.assert_array_equal(action[0], library.act(seen, command=place))
            return action[0]

        assert final_place("Table-v0", act, seed) == pytest.approx(place, abs=0.2)
    seen = np.random.default_rng(0).uniform(9, 11, (4, 4))
    np.testing.assert_allclose(library.act(seen, command=table["commands"]), library.act(seen, range(4)), atol=1e-3)
    with pytest.raises(wurl.WurlError, match="finite values of achieved_goal"):
        library.act(seen, command=[1, 2, 3])
    with pytest.raises(wurl.WurlError, match="is a steerable network"):
        wurl.evaluate(tmp_path / "steer.onnx")


def test_a_file_grows_without_training_and_the_fifth_skill_takes_the_middle(table, tmp_path, monkeypatch):
    wurl.export(table["reference"], tmp_path / "four.onnx")
    monkeypatch.setattr("wurl.skills.learners.td3.TD3.update", None)
    result = execute(Extending(library=str(tmp_path / "four.onnx"), name="five"))
    four, five = wurl.load(table["reference"]), wurl.load("five")
    seen = np.random.default_rng(0).uniform(9, 11, (4, 4))
    np.testing.assert_array_equal(five.act(seen, range(4)), four.act(seen, range(4)))
    assert result["commands"][:4] == table["commands"]
    assert result["commands"][4] == pytest.approx([10, 10], abs=0.45)


def test_discrete_skills_are_exported_wrapped_and_controlled(keys, tmp_path):
    assert keys["scores"]["closest_pair_wd"] > 0.8
    wurl.export(keys["reference"], tmp_path / "keys.onnx")
    feed = {"observation": np.full((4, 4), 10, np.float32), "skill": np.arange(4)}
    (actions,) = onnxruntime.InferenceSession(tmp_path / "keys.onnx").run(None, feed)
    assert (actions.dtype, actions.shape) == (np.int64, (4,))
    library = wurl.load(wurl.import_file(tmp_path / "keys.onnx", name="brought-keys")["reference"])
    assert library.action_space == spaces.Discrete(5, start=-1)
    assert final_place("Keys-v0", lambda seen: library.act(seen, command=[10.5, 9.5])) == pytest.approx(
        [10.5, 9.5], abs=0.35
    )

    wrapped = wurl.SkillWrapper(gymnasium.make("Keys-v0"), library, horizon=20)
    wrapped.reset(seed=0)
    assert wrapped.step(0)[0]["achieved_goal"] == pytest.approx(keys["commands"][0], abs=0.4)
    given = {"task": "Keys-v0", "horizon": 2, "steps": 30_000, "simulations": 16, "discount": 0.9}
    controller = execute(ControllerTraining(library=keys["reference"], **given))
    assert controller["scores"]["return"] > controller["constant_actions"]["return"] + 5
    assert wurl.load(controller["reference"]).act([10, 10, 9, 9])[0] in library.action_space


def test_the_hand_is_the_run_of_columns_that_is_near_when_the_object_is_jolted():
    generator = torch.Generator().manual_seed(0)
    state = torch.rand(16, 31, 7, generator=generator)  # the object, a distraction, a spacer and the hand
    state[..., :2] = state[:, :1, :2]
    state[:, 20, 5:] = state[:, 0, :2] + 0.1
    state[:, 20:, :2] += 0.1
    reward = Reaching(torch.tensor([0, 1]), list(range(7)), contact=0.5)
    never = torch.zeros(16, 30, dtype=torch.bool)
    rollout = Rollout(state[:, :-1], None, state[:, 1:], None, never, never, never, None, None)
    reward.observe(Rollout(*(None if field is None else field[:, :15] for field in rollout)))
    assert reward.hand()[0].tolist() == [-1, -1]
    reward.observe(rollout)
    assert reward.hand()[0].tolist() == [5, 6]
    touching, away = reward(state[0, [20, 21]], state[0, [20, 20], :2], torch.ones(2))
    assert touching == pytest.approx(0, abs=1e-6)
    assert away < -0.1
