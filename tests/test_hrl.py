import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

import wurl
from wurl.hrl.skill_env import SkillEnv
from wurl.skills.envs.catalog import make_env


class Compass:
    observation_size, action_space = 4, spaces.Box(-1, 1, (2,))

    def __len__(self):
        return 3

    def act(self, observation, skill):
        return np.array([(-5, 5), (-5, -5), (5, -5)], np.float32)[skill] - np.asarray(observation)[..., :2]


def test_the_wrapper_and_the_batched_environment_agree():
    single = wurl.SkillWrapper(gymnasium.make("wurl/FreeRunNavigation-v0"), Compass(), horizon=7)
    batch = SkillEnv(make_env("wurl/FreeRunNavigation-v0", {}, 2, 0), Compass(), horizon=7)
    assert single.action_space == spaces.Discrete(3)
    (observation, _), terminated, goals = single.reset(), False, 0
    while not terminated:
        observation, reward, terminated, truncated, info = single.step(goals)
        outcome = batch.step(torch.tensor([goals, 2]))
        np.testing.assert_allclose(batch.state[0], observation, atol=1e-5)
        assert outcome.reward[0].item() == pytest.approx(reward, abs=1e-4)
        assert outcome.terminated.tolist() == [terminated, False]
        assert outcome.duration.tolist() == [info["steps"], 7]
        assert not truncated
        goals += reward > 0
    assert goals == 3
    assert info["steps"] < 7


@pytest.mark.parametrize("ends_after", [None, 50])
def test_a_skill_cut_short_earns_and_lasts_only_until_then(ends_after):
    task = make_env("user_envs:Crane-v0", {"ends_after": ends_after}, 1, 0)

    class Rightward(Compass):
        observation_size, action_space = 3, task.action_space

        def act(self, observation, skill):
            return np.array([(10, -2)], np.float32)

    env = SkillEnv(task, Rightward(), horizon=47, discount=0.5)
    env.step(torch.tensor([0]))
    outcome = env.step(torch.tensor([0]))
    assert (outcome.duration.item(), outcome.reward.item()) == (3, 1.75)
    assert outcome.terminated.item() == bool(ends_after)
    assert env.state[0, 0].item() == pytest.approx(1005, abs=0.2)
    env.reset(outcome.truncated)
    assert env.state[0, 0].item() == pytest.approx(1000, abs=0.2)
    assert env.step(torch.tensor([0])).duration.item() == 47


@pytest.mark.parametrize(
    ("task", "horizon", "message"),
    [("Pendulum-v1", 20, "3 columns"), ("wurl/Ant-v0", 20, "action space"), ("wurl/FreeRun-v0", 0, "horizon")],
)
def test_a_task_that_does_not_suit_is_refused(task, horizon, message):
    with pytest.raises(wurl.WurlError, match=message):
        wurl.SkillWrapper(gymnasium.make(task), Compass(), horizon)
