"""Controllers on tasks other than wurl's own navigation."""

import gymnasium
import numpy as np
import pytest
import torch
from conftest import TESTS, execute
from quick import few_chains  # noqa: F401

import wurl
from wurl.hrl.library import Interface, match_columns
from wurl.pipeline.jobs.controller import ControllerJob
from wurl.pipeline.jobs.plans import plan_pipeline
from wurl.skills.config.options import ControllerTraining, Pipeline, Pretraining
from wurl.skills.envs.catalog import make_env
from wurl.skills.evaluation.returns import score_policy
from wurl.skills.models.networks import StackedMLP
from wurl.skills.models.ramps import GoalInputs

FREERUN = str(TESTS / "stored/format-1/library.onnx")
PENDULUM = str(TESTS / "stored/format-1/pendulum.onnx")


def resolve(library=FREERUN, **options):
    return ControllerJob.resolve(ControllerTraining.parse({"library": library} | options))


def train(library=FREERUN, **options):
    return execute(ControllerTraining.parse({"library": library} | options))


@pytest.mark.parametrize(
    ("task", "kwargs", "columns"),
    [
        ("wurl/FreeRunNavigation-v0", {}, (0, 1, 2, 3)),
        ("goal_envs:Errand-v0", {}, (4, 5, 6, 7)),
        ("goal_envs:Errand-v0", {"spare": 4}, (8, 9, 10, 11)),
        ("user_envs:GoalFirst-v0", {}, (2, 3, 4, 5)),
    ],
    ids=["first", "by key", "by key beside one as wide", "by a trial"],
)
def test_the_skills_find_their_columns(task, kwargs, columns):
    assert resolve(task=task, task_kwargs=kwargs).skill_columns == columns


def test_names_match_in_any_order():
    actions = gymnasium.spaces.Discrete(2)
    skills, task = Interface(["arm[0]", "leg[0]"], actions), Interface(["leg[0]", "aim[0]", "arm[0]"], actions)
    assert match_columns(skills, task, (), lambda firsts: None) == [2, 0]


@pytest.mark.parametrize(
    ("own", "other"),
    [
        ({"achieved_goal": 2, "observation": 3}, {"achieved_goal": 2, "observation": 7}),
        ({"observation": 3}, {"state": 5, "target": 3}),
    ],
    ids=["a wider entry", "an entry that is as wide by chance"],
)
def test_a_likeness_of_names_or_widths_is_no_match(own, other):
    skills, task = (
        Interface(
            [f"{key}[{at}]" for key, width in widths.items() for at in range(width)], gymnasium.spaces.Discrete(2)
        )
        for widths in (own, other)
    )
    with pytest.raises(wurl.WurlError, match="cannot tell"):
        match_columns(skills, task, (), lambda firsts: None)


def test_an_ambiguous_task_is_refused_until_its_columns_are_named():
    with pytest.raises(wurl.WurlError, match=r"cannot tell which 4 of the task's 8.*--skill-columns 0-3"):
        resolve(task="goal_envs:Twice-v0")
    assert resolve(task="goal_envs:Twice-v0", skill_columns="4-7").skill_columns == (4, 5, 6, 7)


def test_the_wrapper_finds_a_dicts_entry():
    library = wurl.load(FREERUN)
    dressed = wurl.SkillWrapper(gymnasium.make("goal_envs:Errand-v0", spare=4), library)
    plain = wurl.SkillWrapper(gymnasium.make("wurl/FreeRun-v0"), library)
    dressed.reset(seed=0)
    plain.reset(seed=0)
    np.testing.assert_allclose(dressed.step(3)[0]["observation"], plain.step(3)[0])
    with pytest.raises(wurl.WurlError, match="cannot tell"):
        wurl.SkillWrapper(
            gymnasium.wrappers.FilterObservation(dressed.env, ["achieved_goal", "desired_goal", "noise"]), library
        )


def test_defaults_follow_from_the_task():
    own = resolve(PENDULUM)
    assert (own.task, own.learner, own.horizon, own.hindsight) == ("Pendulum-v1", "q", 4, False)
    short = resolve(PENDULUM, task_kwargs={"max_episode_steps": 50})
    assert short.horizon == 2
    assert short.discount < own.discount
    assert resolve(task="goal_envs:Errand-v0").hindsight
    assert (resolve().learner, resolve().horizon) == ("ppo", 20)
    tuned = resolve(PENDULUM, entropy=0.1)
    assert (tuned.learner, tuned.commands, tuned.primitives) == ("ppo", 0, False)
    with pytest.raises(wurl.WurlError, match="hindsight needs"):
        resolve(PENDULUM, hindsight=True)


def test_run_names_a_users_environment_for_both_halves():
    _, second = plan_pipeline(Pipeline(env="user_envs:Crane-v0", env_kwargs={"speed": 0.2}))
    assert (second["env"], second["env_kwargs"]) == ("user_envs:Crane-v0", {"speed": 0.2})


@pytest.mark.parametrize(("key", "passing"), [("success", 1), ("is_success", 0)])
def test_passing_a_goal_counts_as_the_task_says(key, passing):
    def straight_on(observations):
        return observations[:, 2:4] / np.abs(observations[:, 2:4]).max(1, keepdims=True)

    scores, _ = score_policy(straight_on, "goal_envs:Errand-v0", {"key": key}, 0, 8)
    assert scores["success_rate"] == passing


def test_a_task_that_knows_no_success_has_no_rate():
    scores, _ = score_policy(lambda seen: np.zeros((len(seen), 1), np.float32), "Pendulum-v1", {}, 0, 3)
    assert "success_rate" not in scores


def test_ramps_freeze_into_a_plain_network():
    generator = torch.Generator().manual_seed(0)
    inputs = GoalInputs([4, 5], torch.tensor([[0, 1], [2, 3]]), generator)
    states = 50 + 3 * torch.randn(1, 300, 6, generator=generator)
    inputs.update(states)
    network = StackedMLP([inputs.width, 16, 3], 1, 1, 1, generator)
    torch.testing.assert_close(inputs.freeze(network, 1)(states), network(inputs(states)), atol=1e-3, rtol=0)


def test_q_learns_a_sparse_goal_in_hindsight():
    result = train(task="goal_envs:Errand-v0", steps=24_000, horizon=4, episodes=20, name="errand")
    assert result["scores"]["success_rate"] >= 0.9 > 0.3 >= result["constant_actions"]["success_rate"]
    assert result["reward_terms"] == ["goal_nearness"]


def test_q_swings_a_pendulum_up_and_its_file_is_whole(tmp_path):
    result = train(PENDULUM, steps=100_000, episodes=20, name="swing")
    assert result["scores"]["return"] > -300
    wurl.export(result["reference"], file := tmp_path / "swing.onnx", with_environment=True)
    assert wurl.import_file(file, name="swing-again")["extras"] == result["extras"]
    assert wurl.evaluate(file, episodes=20)["scores"] == result["scores"]
    wurl.report(file, output=tmp_path / "swing.html", clips=False)


@pytest.fixture(scope="module")
def slider():
    given = {"env": "goal_envs:Slider-v0", "skills": 3, "steps": 16_000, "hidden": "64,64", "episodes": 3}
    return execute(Pretraining.parse(given))["reference"]


def test_a_goal_that_is_a_command_needs_no_learning(slider):
    result = train(slider, env="goal_envs:Slider-v0")
    assert result["scores"]["success_rate"] == 1
    assert result["extras"] == [{"command": "desired_goal", "learned_on": False}]
    seen = make_env("goal_envs:Slider-v0", {}, 5, 0).observation.numpy()
    commanded = wurl.load(slider).act(seen, command=seen[:, 2:4])
    np.testing.assert_allclose(wurl.load(result["reference"]).act(seen)[0], commanded, atol=1e-4)


def test_it_learns_on_where_the_task_differs_and_the_library_stays(slider):
    before = wurl.load(slider).sha256
    given = {"task": "goal_envs:Slider-v0", "task_kwargs": {"twist": 1.8}}
    assert train(slider, **given, steps=1)["scores"]["success_rate"] < 0.3
    result = train(slider, **given, steps=20_000)
    assert result["scores"]["success_rate"] > 0.9
    assert result["extras"][0]["learned_on"]
    assert wurl.load(slider).sha256 == before


def test_commands_get_the_budget_of_a_chooser(slider):
    assert resolve(slider, env="goal_envs:Slider-v0", commands=5).steps > 10_000


def test_more_commands_are_the_steerable_networks_own(slider):
    result = train(slider, env="goal_envs:Slider-v0", learner="ppo", commands=5, steps=500, episodes=3)
    seen = np.random.default_rng(0).uniform(-1, 1, (5, 6))
    actions, _ = wurl.load(result["reference"]).act(seen, [(3 + extra, 9) for extra in range(5)])
    commands = [extra["command"] for extra in result["extras"]]
    np.testing.assert_allclose(actions, wurl.load(slider).act(seen, command=commands), atol=1e-4)
