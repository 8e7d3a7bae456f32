import numpy as np
import pytest

from wurl.skills.evaluation.scores import evaluate


def scores(actions, env="wurl/FreeRun-v0", features="observation", kwargs=None):
    table = np.array(actions, np.float32)
    return evaluate(lambda _, skill: table[skill], len(table), env, kwargs or {}, features, 200, seed=0).scores


def test_nine_straight_runs_and_one_at_rest():
    angles = np.arange(9) * 2 * np.pi / 9
    runs = np.stack([np.cos(angles), np.sin(angles)], 1)
    found = scores([*runs, (0, 0)])
    assert found["nearest_wd"] == pytest.approx(3.43, abs=0.1)
    assert found["dsr"] > 0.95


def test_twins_are_exposed():
    found = scores([(1, 0), (1, 0), (-1, 0)])
    assert found["closest_pair_wd"] == 0
    assert found["nearest_wd"] == pytest.approx(found["all_pairs_wd"] / 2)
    assert found["dsr"] == pytest.approx(2 / 3, abs=0.1)


def test_coverage_counts_cells():
    assert scores([(1, 0), (0, 1)])["coverage"] == 19  # ten cells along each axis, sharing the first


def test_an_episode_that_ends_early_adds_no_later_states():
    found = scores([(10, -2), (0, -2)], "user_envs:Crane-v0", (0,), {"ends_after": 9})
    assert found["nearest_wd"] == pytest.approx(1, abs=0.05)  # each is 0.1 * (1 + ... + 9) / 9 from the start
    assert found["fall_rate"] == found["chaining_fall_rate"] == 1
