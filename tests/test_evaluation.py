"""Scores, twins, the control of constant actions, and verdicts."""

import itertools

import numpy as np
import pytest
import torch
from gymnasium import spaces

from wurl.skills.evaluation.distances import Visits, distances
from wurl.skills.evaluation.returns import judge_policy, score_policy
from wurl.skills.evaluation.scores import evaluate
from wurl.skills.evaluation.verdicts import constant_actions

FREE_RUN = "wurl/FreeRun-v0"
DRIFTER = "odd_envs:Drifter-v0"
COMPASS = [(1, 0), (0, 1), (-1, 0), (0, -1)]
CORNERS = [(1, 1), (1, -1), (-1, -1), (-1, 1)]


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr("wurl.skills.evaluation.scores.CHAINS", 4)
    monkeypatch.setattr("wurl.skills.evaluation.switching.CHAIN_STEPS", 40)
    monkeypatch.setattr("wurl.skills.evaluation.dsr.STEPS", 100)


def held(actions, env=FREE_RUN, features="observation", kwargs=None, **more):
    table = np.array(actions, np.float32)
    return evaluate(lambda _, skill: table[skill], len(table), env, kwargs or {}, features, 200, seed=0, **more)


def assert_all_alike(found):
    count = len(found.cards)
    assert not found.distances.any()
    assert found.scores["nearest_wd"] == found.scores["all_pairs_wd"] == 0
    assert [len(card["twins"]) for card in found.cards] == [count - 1] * count


def test_nine_straight_runs_and_one_at_rest():
    angles = np.arange(9) * 2 * np.pi / 9
    runs = np.stack([np.cos(angles), np.sin(angles)], 1)
    found = held([*runs, (0, 0)])
    assert found.scores["nearest_wd"] == pytest.approx(3.43, abs=0.1)
    assert found.scores["dsr"] > 0.9
    assert found.metadata["verdict"] == "good"


def test_twins_are_exposed():
    found = held([(1, 0), (1, 0), (-1, 0)])
    assert found.scores["closest_pair_wd"] == 0
    assert found.scores["nearest_wd"] == pytest.approx(found.scores["all_pairs_wd"] / 2)
    assert found.scores["dsr"] == pytest.approx(2 / 3, abs=0.1)
    assert found.verdict == ("twins", "2 of its 3 skills behave as another one does")


def test_coverage_counts_cells():
    assert held([(1, 0), (0, 1)]).scores["coverage"] == 19  # ten cells along each axis, sharing the first


def test_an_episode_that_ends_early_adds_no_later_states():
    found = held([(10, -2), (0, -2)], "user_envs:Crane-v0", (0,), {"ends_after": 9})
    assert found.scores["nearest_wd"] == pytest.approx(1, abs=0.05)  # each is 0.1 * (1 + ... + 9) / 9 from the start
    assert found.scores["fall_rate"] == found.scores["chaining_fall_rate"] == 1
    assert found.verdict == ("falls in many episodes", "100% of its episodes end in a fall")


@pytest.mark.parametrize(
    ("env", "kwargs", "skills", "episodes"),
    [
        (FREE_RUN, {}, 7, 9),
        ("Pendulum-v1", {}, 26, 3),
        ("Ant-v5", {}, 7, 3),
        (DRIFTER, {"source": "hidden"}, 2, 31),
    ],
)
def test_copies_of_one_policy_are_at_distance_zero(env, kwargs, skills, episodes):
    width = {"Pendulum-v1": 1, "Ant-v5": 8}.get(env, 2)

    def act(observations, _):
        return np.tanh(observations @ np.random.default_rng(0).normal(size=(observations.shape[1], width)), dtype="f")

    found = evaluate(act, skills, env, kwargs, "observation", 30, 0, episodes)
    assert_all_alike(found)
    assert found.scores["dsr"] == pytest.approx(1 / skills)


@pytest.mark.parametrize("source", ["seed", "numpy", "hidden"])
def test_skills_whose_actions_change_nothing_are_at_distance_zero(source):
    found = held(COMPASS, DRIFTER, kwargs={"speed": 0, "source": source})
    assert_all_alike(found)
    assert found.constant_actions["all_pairs_wd"] == 0
    assert found.scores["dsr"] == pytest.approx(1 / 4, abs=0.25 if source == "hidden" else 1e-6)
    assert found.verdict.verdict == "twins"


def test_far_apart_starts_hide_neither_a_difference_nor_a_near_copy():
    found = held([*COMPASS, (0.99, 0.01)], DRIFTER, kwargs={"spread": 100})
    assert [card["twins"] for card in found.cards] == [[4], [], [], [], [0]]
    assert found.distances[0, 2] == pytest.approx(2 * 0.05 * 10.5, rel=0.01)  # the mean of 1 to 20 steps each way


def test_a_difference_shows_through_noise_that_no_seed_reaches():
    found = held(COMPASS, DRIFTER, kwargs={"spread": 0.05, "source": "hidden"})
    assert found.scores["closest_pair_wd"] == pytest.approx(2**0.5 * 0.05 * 10.5, rel=0.1)


def test_chaos_is_not_distance():
    assert_all_alike(held([(0, 0), (1e-3, 1e-3), (-1e-3, -1e-3)], "odd_envs:Chaos-v0"))


def test_near_copies_are_twins_even_with_no_other_skill_to_compare():
    assert [card["twins"] for card in held([(1, 0), (1, 0.01)], episodes=3).cards] == [[1], [0]]


def test_one_episode_that_ends_a_step_sooner_moves_no_other_state():
    features = torch.randn(1, 10, 200, 20, generator=torch.Generator().manual_seed(0)).expand(2, -1, -1, -1)
    live = torch.ones(2, 10, 200, dtype=torch.bool)
    live[1, 0, 190:] = False
    assert distances(Visits(features[:, :, 0], features, live))[0, 1] < 0.05  # other states would be about 4 away


def test_constant_actions_take_the_corners_and_the_middle_first():
    box = spaces.Box(np.float32([0, -3]), np.float32([10, -1]))
    assert constant_actions(box, 2).tolist() == [[10, -1], [0, -3]]
    assert set(map(tuple, constant_actions(box, 9))) == set(itertools.product((0, 5, 10), (-3, -2, -1)))
    for width in (1, 17):
        assert len(np.unique(constant_actions(spaces.Box(-1, 1, (width,)), 256), axis=0)) == 256


def test_constant_actions_play_the_same_episodes():
    found = held([(2,), (-2,), (0,)], "Pendulum-v1")
    assert found.metadata["constant_actions"] | {"chaining_fall_rate": 0} == found.scores
    assert found.verdict.verdict == "no better than constant actions"


def test_saturation_and_constant_actions_keep_to_the_skills_own_bounds():
    bounds = torch.full((2,), -0.1), torch.full((2,), 0.1)
    found = held([(0.1, 0.1), (-0.1, -0.1), (0.1 * np.tanh(2), 0)], bounds=bounds, episodes=3)
    assert [card["saturation"] for card in found.cards] == [1, 1, 0.5]
    assert found.constant_actions["closest_pair_wd"] == pytest.approx(found.distances[0, 1].item() / 2, rel=0.02)


@pytest.mark.parametrize(
    ("actions", "env", "kwargs", "verdict"),
    [
        (np.array(COMPASS) * 1e-3, DRIFTER, {"noise": 0}, "never moves its features"),
        (COMPASS, DRIFTER, {"noise": 0, "speed": 0}, "never moves its features"),
        (CORNERS, "odd_envs:Brittle-v0", {}, "falls when switched"),
        (CORNERS, DRIFTER, {}, "good"),
    ],
)
def test_a_librarys_verdict(actions, env, kwargs, verdict):
    assert held(actions, env, kwargs=kwargs).verdict.verdict == verdict


def test_constant_actions_that_break_the_environment_cost_no_scores():
    with pytest.warns(UserWarning, match="too fast"):
        found = held(np.array(CORNERS) / 2, "odd_envs:Brittle-v0", kwargs={"breaks": True})
    assert found.constant_actions == {}
    assert found.scores["nearest_wd"] == pytest.approx(0.05 * 20.5, rel=0.01)


def judged(act, env, **kwargs):
    scores, rollout = score_policy(act, env, kwargs, 0, 6)
    return scores, judge_policy(rollout, env, kwargs, 0)


def test_a_policy_is_judged_against_the_best_constant_action_on_the_same_episodes():
    homing, good = judged(lambda seen: -np.sign(seen), DRIFTER, spread=1)
    assert good["verdict"] == "good"
    assert homing["return"] > good["constant_actions"]["return"]

    northeast, idle = judged(np.ones_like, DRIFTER, speed=0)
    assert idle["constant_actions"] == pytest.approx(northeast)
    assert idle["verdict"] == "no better than constant actions"


def test_a_policy_that_falls_is_told_from_one_that_arrives():
    _, falling = judged(lambda seen: np.zeros_like(seen[:, :1]), "InvertedPendulum-v5")
    assert falling["verdict"] == "falls in many episodes"
    _, arriving = judged(lambda seen: np.sign(seen[:, 1:]), "MountainCarContinuous-v0")
    assert (arriving["verdict"], arriving["constant_actions"]["return"]) == ("good", 0)
