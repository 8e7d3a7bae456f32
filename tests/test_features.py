"""Named features, the options that shape skills, a task's own columns, and slow environments."""

import gymnasium
import numpy as np
import psutil
import pytest
import torch
import user_envs
from conftest import TESTS, execute

import wurl
from wurl.skills.config.options import ControllerTraining, Extending, Pretraining
from wurl.skills.discovery.growth import Growth
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.columns import feature_columns
from wurl.skills.envs.survey import resolved
from wurl.skills.training.collector import collect


def grown(**options):
    growth = Growth(resolved(Pretraining.parse({"device": "cpu"} | options)))
    while not growth.done:
        growth.train_stage()
    return growth


def features_after_a_step(name, features, kwargs=None):
    features = Pretraining(features=features).features
    env = make_env(name, kwargs or {}, 2, 0, features=features)
    env.step(torch.tensor(env.action_space.high).expand(2, -1))
    return env, env.state[:, feature_columns(env, features)]


def test_a_dict_key_an_info_key_and_a_function_name_the_same_place():
    env, by_key = features_after_a_step("user_envs:DictCrane-v0", "place")
    assert by_key.shape == (2, 2) and (by_key > 999).all()
    _, offset = features_after_a_step("user_envs:DictCrane-v0", "info:offset")
    torch.testing.assert_close(offset + 1000, by_key)
    _, both = features_after_a_step("user_envs:Crane-v0", "user_envs:height, info:offset")
    torch.testing.assert_close(both[:, 0], both[:, 2], atol=1e-4, rtol=0)
    _, doubled = features_after_a_step("user_envs:Crane-v0", lambda seen: 2 * seen[:2])
    torch.testing.assert_close(doubled, 2 * by_key)
    assert env.column_names == ["place[0]", "place[1]", "mode[0]", "mode[1]"]


@pytest.mark.parametrize("kwargs", [{}, {"reset_noise_scale": 0}])
def test_a_body_is_found_in_the_batched_and_in_gymnasiums_environment(kwargs):
    env, torso = features_after_a_step("Ant-v5", "body:torso", kwargs)
    torch.testing.assert_close(torso, torch.cat([env.position, env.state[:, :1]], 1), atol=0.02, rtol=0)


@pytest.mark.parametrize(
    ("name", "features", "message"),
    [
        ("user_envs:DictCrane-v0", "plaice", "place, mode"),
        ("user_envs:Crane-v0", "info:ofset", "holds offset"),
        ("user_envs:Crane-v0", "body:hook", "needs a MuJoCo model"),
        ("Ant-v5", "body:head", "it names world, torso"),
        ("user_envs:Crane-v0", "user_envs:nothing", "cannot import"),
        ("user_envs:Crane-v0", lambda seen: None, "finite numbers"),
        ("wurl/FreeRun-v0", "motion", "free joint"),
    ],
)
def test_a_wrong_feature_is_explained(name, features, message):
    with pytest.raises(wurl.WurlError, match=message):
        features_after_a_step(name, features)


def test_a_stored_function_is_imported_only_when_the_user_names_it():
    given = {"features": "user_envs:northing", "skills": 2, "steps": 40_000, "episodes": 3, "name": "by-function"}
    result = execute(Pretraining.parse(given))
    assert result["scores"]["nearest_wd"] > 5 and {round(card["heading"] / 180 + 0.5) for card in result["skills"]} == {
        0,
        1,
    }
    with pytest.raises(wurl.WurlError, match="add --features user_envs:northing"):
        wurl.evaluate("by-function")
    with pytest.raises(wurl.WurlError, match="add --features user_envs:northing"):
        execute(Extending(library="by-function"))
    assert wurl.evaluate("by-function", features="user_envs:northing", episodes=3)["scores"] == result["scores"]


@pytest.mark.slow
def test_the_resting_skill_brakes():
    growth = grown(skills=2, rest=True, steps=450_000)
    env = make_env("wurl/FreeRun-v0", {}, 3, 0)
    env.state = torch.tensor([[0, 0, 0.6, -0.6]] * 3)
    speeds = collect(env, lambda state: growth.skills(state[:, None])[:, 0], 40).next_state[:, -1, 2:].norm(dim=1)
    assert speeds[2] < 0.1 < 0.8 < speeds[:2].min()  # coasting would leave 0.38


@pytest.mark.slow
def test_smoothness_calms_the_actions():
    def jerk(smoothness):
        growth = grown(
            env="HalfCheetah-v5", features="observation", skills=2, steps=50_000, simulations=32, smoothness=smoothness
        )
        env = make_env("HalfCheetah-v5", {}, 2, 0)
        return collect(env, lambda state: growth.skills(state[:, None])[:, 0], 100).action.diff(dim=1).abs().mean()

    assert jerk(5) < 0.5 * jerk(0)


@pytest.mark.slow
def test_task_weight_pulls_every_skill_towards_the_reward():
    def earned(task_weight):
        growth = grown(
            env="wurl/PointWall-v0",
            features="1",
            skills=2,
            per_stage=2,
            steps=40_000,
            steering="none",
            rollout_steps=25,
            task_weight=task_weight,
        )
        env = make_env("wurl/PointWall-v0", {}, 2, 0)
        return collect(env, lambda state: growth.skills(state[:, None])[:, 0], 50).reward.sum(1)

    assert earned(2).min() > earned(0).min() + 50


def test_a_task_can_put_the_skills_columns_anywhere():
    file = str(TESTS / "stored/format-1/library.onnx")
    given = {"library": file, "task": "user_envs:GoalFirst-v0", "steps": 2000, "simulations": 4, "episodes": 3}
    controller = wurl.load(
        execute(ControllerTraining.parse(given | {"skill_columns": "2-5", "name": "x"}))["reference"]
    )
    library, seen = wurl.load(file), np.random.default_rng(0).normal(size=(9, 6))
    actions, state = controller.act(seen)
    np.testing.assert_allclose(actions, library.act(seen[:, 2:], state[:, 0]), atol=1e-6)

    usual = wurl.SkillWrapper(gymnasium.make("wurl/FreeRunNavigation-v0"), library)
    moved = wurl.SkillWrapper(gymnasium.make("user_envs:GoalFirst-v0"), library, skill_columns=range(2, 6))
    usual.reset(seed=0), moved.reset(seed=0)
    np.testing.assert_allclose(np.roll(usual.step(1)[0], 2), moved.step(1)[0])
    with pytest.raises(wurl.WurlError, match="names 3 columns"):
        execute(ControllerTraining.parse(given | {"skill_columns": "2-4"}))


def slow_rollout(monkeypatch, cores, **kwargs):
    monkeypatch.setattr("wurl.skills.envs.gym.vector.usable_cores", lambda: [0] * cores)
    env = make_env("user_envs:Crane-v0", {"delay": 0.002, "ends_after": 3} | kwargs, 5, 0, features="info:offset")
    workers = [psutil.Process(worker.process.pid) for worker in env.workers]
    try:
        return collect(env, lambda state: torch.tensor([[1.0, -2]]) * torch.tensor([[1, 1.1]] * 5), 7), workers
    finally:
        env.close()


def test_a_slow_environment_spreads_over_processes_with_the_same_result(monkeypatch):
    (alone, nobody), (spread, workers) = slow_rollout(monkeypatch, 1), slow_rollout(monkeypatch, 3)
    assert (len(nobody), len(workers)) == (0, 2) and not any(worker.is_running() for worker in workers)
    assert all(map(torch.equal, alone[:-1], spread[:-1]))
    with pytest.raises(wurl.WurlError, match="NaN or infinity in column 2"):
        slow_rollout(monkeypatch, 2, breaks_after=4)


def test_an_environment_that_would_differ_in_another_process_stays_in_this_one(monkeypatch):
    step = user_envs.Crane.step
    monkeypatch.setattr(user_envs.Crane, "step", lambda env, action: step(env, action * 0 + [0, -1]))
    assert slow_rollout(monkeypatch, 2)[1] == []
