"""Reward terms: what they charge, what a version says of them, and how to add one."""

import traceback

import pytest
import torch
from conftest import TESTS, execute
from test_learning import grow

import wurl
from wurl.pipeline.jobs.library import ExtensionJob
from wurl.registry.store import Store
from wurl.skills.config.guided import Exploring, TrustRegionTraining
from wurl.skills.config.methods import METHODS, TOGETHER, Method
from wurl.skills.config.options import ControllerTraining, Extending, Pretraining
from wurl.skills.discovery.growth import Growth
from wurl.skills.envs.survey import resolved
from wurl.skills.rewards.apwd import APWD
from wurl.skills.rewards.base import Reward

TINY = {"skills": 3, "simulations": 6, "episode_steps": 10, "rollout_steps": 5, "epochs": 1, "steps": 500, "hidden": 8}
ROBOT = str(TESTS.parent / "examples/quadruped.xml")


class OwnAxis(Reward):
    """Skill i earns its move along feature i."""

    def __call__(self, steps):
        return torch.stack([move[..., skill] for skill, move in enumerate(steps.after - steps.before)])


def test_a_new_reward_is_a_class_and_a_row(monkeypatch):
    monkeypatch.setitem(METHODS, "own-axis", Method("test_rewards:OwnAxis", TOGETHER))
    result = execute(Pretraining(method="own-axis", name="axes", skills=2, steps=60_000, simulations=16, episodes=3))
    assert (result["method"], result["reward_terms"]) == ("own-axis", ["own-axis"])
    assert [card["heading"] for card in result["skills"]] == pytest.approx([0, 90], abs=25)


def test_an_unknown_method_is_an_error():
    with pytest.raises(wurl.WurlError, match=r"method: must be one of apwd, .*'metro'"):
        Pretraining.parse({"method": "metro"})


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ({"steering": "none"}, "apwd"),
        ({"env": "Ant-v5", "steering": "none"}, "apwd"),
        ({"features": "learned"}, "metra+apwd"),
        ({"refine": 0}, "velocities_chosen_by_apwd"),
        ({"env": ROBOT, "frame": "body", "refine": 0}, "velocities_chosen_by_apwd"),
    ],
)
def test_the_name_says_apwd_only_where_apwd_pays(monkeypatch, options, method):
    paid = APWD.__call__
    growth = grow(**TINY | options)
    monkeypatch.setattr(APWD, "__call__", lambda reward, steps: -paid(reward, steps))
    reversed_ = grow(**TINY | options)
    assert growth.provenance.method == method
    assert torch.equal(growth.samples, reversed_.samples) == ("apwd" not in growth.provenance.terms)


def test_a_term_that_never_fired_did_not_pay():
    assert grow(**TINY, steering="none", smoothness=1).provenance.terms == ["apwd", "action_rate_penalty"]
    assert "fall_penalty" in grow(**TINY, env="user_envs:Crane-v0", env_kwargs={"reach": 0.05}).provenance.terms


def rewarded(change, **options):
    growth = Growth(resolved(Pretraining.parse(TINY | {"per_stage": 4, "steering": "none"} | options)))
    stage = growth._next_stage()
    rollout = growth.collector.collect(stage.learner.behaviour(0), 5)
    return stage.objective(change(rollout), growth.samples, 0.5)


def test_the_resting_skill_is_charged_more_the_faster_it_goes():
    speeds = torch.tensor([0.01, 0.05, 0.2, 1, 5])[:, None]  # the limit is 0.1 a step
    found = rewarded(lambda rollout: rollout._replace(next_state=rollout.state + speeds), rest=True, top_speed=1)
    assert (found.rollout.reward[-1].diff() < 0).all()


@pytest.mark.parametrize("failed", [True, False])
def test_only_a_failure_costs_anything(failed):
    def ending(rollout):
        return rollout._replace(terminated=~rollout.terminated, fallen=rollout.fallen | failed)

    found = rewarded(ending)
    assert found.terms["fall_penalty"].unique().tolist() == [-10 * failed]
    assert found.rollout.done.all()
    assert found.rollout.terminated.unique().tolist() == [failed]  # or it would forfeit the rewards to come


@pytest.mark.parametrize(
    ("env", "spelling", "name"),
    [
        ("wurl/Ant-v0", "0,1", "position"),
        ("wurl/Ant-v0", "1,0", "position"),
        ("wurl/Ant-v0", "qpos.root[0],qpos.root[1]", "position"),
        ("Ant-v5", "info:x_position,info:y_position", "position"),
        ("Hopper-v5", "qpos.rootx", "position"),
        (ROBOT, "0-1", "position"),
        ("Ant-v5", "motion.forward,motion.sideways,motion.turn", "motion"),
    ],
)
def test_spelling_does_not_pick_the_algorithm(env, spelling, name):
    assert resolved(Pretraining(env=env, features=spelling)) == resolved(Pretraining(env=env, features=name))


def test_other_columns_are_not_taken_for_the_position():
    assert resolved(Pretraining(env="Ant-v5", features="0,1")).features == (0, 1)  # its observation starts at z
    assert resolved(Pretraining(env="wurl/Ant-v0", features="0")).features == (0,)


ON_POLICY = {"training/policy_loss", "training/value_loss", "training/kl", "training/explained_variance"}
LIBRARY = str(TESTS / "stored/format-1/library.onnx")


@pytest.mark.parametrize(
    ("options", "names"),
    [
        (
            Pretraining(**TINY, smoothness=1),
            ON_POLICY | {"training/clip_fraction", "training/nearest", "reward/apwd", "reward/action_rate_penalty"},
        ),
        (
            Pretraining(**TINY, learner="sac", batch=16),
            {"training/policy_loss", "training/value_loss", "training/temperature", "training/explained_variance"},
        ),
        (ControllerTraining(library=LIBRARY, steps=4000, simulations=4), ON_POLICY | {"reward/guidance"}),
        (TrustRegionTraining(env="wurl/PointWall-v0", steps=1500, simulations=4), ON_POLICY | {"reward/task"}),
        (
            Exploring(env="wurl/PointWall-v0", steps=3000, simulations=4),
            {"training/fitness", "training/step_norm", "reward/task", "reward/wasserstein"},
        ),
    ],
    ids=["ppo", "sac", "controller", "trpo", "es"],
)
def test_every_learner_logs_its_diagnostics(options, names):
    result = execute(options.parse(options.given() | {"name": f"logged-{type(options).__name__}", "episodes": 3}))
    metrics = Store().client.get_run(result["run_id"]).data.metrics
    assert names < set(metrics)
    assert all(abs(metrics[name]) < 1e9 for name in names)
    assert metrics["training/steps_per_second"] > 0
    assert metrics.get("training/explained_variance", 0) <= 1


def test_the_diagnostics_show_how_far_an_update_went():
    def last(learning_rate):
        logged = []
        growth = Growth(resolved(Pretraining(**TINY | {"epochs": 4}, steering="none", learning_rate=learning_rate)))
        growth.train_stage(logged.append)
        return logged[0]["kl"], logged[0]["clip_fraction"]

    assert last(1e-12) == pytest.approx((0, 0), abs=1e-6)
    assert min(last(0.1)) > 0.05


def test_the_training_estimate_does_not_mistake_scatter_for_distance():
    logged = []
    given = {
        "env": "Pendulum-v1",
        "skills": 2,
        "per_stage": 2,
        "steps": 20_000,
        "steering": "none",
        "learning_rate": 1e-12,
    }
    Growth(resolved(Pretraining(**given, episode_steps=50, rollout_steps=50))).train_stage(logged.append)
    assert sum(own["nearest"] for own in logged) / len(logged) < 0.4  # these twins' samples are about 1 apart


def test_the_bar_ends_on_the_score(capsys):
    result = execute(Pretraining(**TINY, name="barred", episodes=3))
    assert f"nearest_wd {result['scores']['nearest_wd']:.5g}" in " ".join(capsys.readouterr().err.split())


def test_a_file_grows_under_the_limits_and_in_the_features_of_its_skills(tmp_path):
    limits = {"top_speed": 0.3, "smoothness": 2, "fall_penalty": 0}
    execute(Pretraining(**TINY | limits, name="limited", features="0,1", episodes=3))
    wurl.export("limited", tmp_path / "limited.onnx")
    config = ExtensionJob.resolve(Extending(library=str(tmp_path / "limited.onnx"), features="0,1"))
    assert config.model_dump(include=set(limits)) == limits


def test_a_baseline_is_not_named_after_the_distance():
    given = {"env": "wurl/PointWall-v0", "steps": 1000, "simulations": 4, "episodes": 3}
    plain, steered = (execute(Exploring(**given, regulariser=name)) for name in ("none", "wasserstein"))
    assert (plain["method"], plain["reward_terms"]) == ("plain-es", ["task"])
    assert (steered["method"], steered["reward_terms"]) == ("es", ["task", "wasserstein"])


def test_neither_an_error_nor_a_runs_table_shows_the_value_of_an_argument():
    with pytest.raises(wurl.WurlError, match="token") as refusal:
        resolved(Pretraining(env="Pendulum-v1", env_kwargs={"token": "hunter2"}))
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value, limit=0))
    result = execute(Exploring(env="Pendulum-v1", env_kwargs={"g": 9.125}, steps=1, simulations=2, episodes=3))
    assert Store().client.get_run(result["run_id"]).data.params["env_kwargs"] == "['g']"
