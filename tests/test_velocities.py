"""Steerable networks for whatever travels."""

import math

import gymnasium
import numpy as np
import pytest
import torch
from conftest import execute
from quick import few_chains  # noqa: F401
from test_learning import closest_pair, grow

import wurl
from wurl.skills.config.options import ControllerTraining, Extending, Pretraining
from wurl.skills.discovery.growth import Growth
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.survey import resolved
from wurl.skills.models.networks import Pass, StackedMLP, matrices
from wurl.skills.rewards.tracking import averaged, tracking
from wurl.skills.training.collector import collect

UNTRAINED = {"skills": 4, "steps": 3000, "episode_steps": 10, "hidden": 16, "refine": 0, "learning_rate": 0.01}


@pytest.fixture(scope="module")
def runner():
    return execute(Pretraining(name="runner", skills=4, episodes=3))


def test_the_file_moves_at_any_velocity_that_it_is_told(runner):
    library = wurl.load(runner["reference"])
    space = library.metadata["command_space"]
    assert space["names"] == ["velocity of x", "velocity of y"]
    assert space["high"] == pytest.approx([0.9, 0.9], abs=0.15)  # its speed is capped at 1
    env = gymnasium.make("wurl/FreeRun-v0")
    observation, _ = env.reset()
    for command in [0.5, -0.3], [-0.7, 0], [0, 0]:
        for _ in range(30):
            observation, *_ = env.step(library.act(observation, command=command))
        assert observation[2:] == pytest.approx(command, abs=0.1)


def test_it_grows_without_training(runner, monkeypatch):
    monkeypatch.setattr("wurl.skills.learners.ppo.PPO.update", None)
    child = execute(Extending(library=runner["reference"], episodes=3))
    assert child["commands"][4] == pytest.approx([0, 0], abs=0.2)  # the middle is the widest gap


def test_apwd_trains_on_the_skills_where_it_gains():
    weak = {"skills": 4, "per_stage": 4, "steps": 120_000}
    growth = grow(**weak, refine=0.8)
    assert growth.provenance.method == "velocities_chosen_by_apwd+apwd"
    refined = closest_pair(growth)
    paths, _ = growth.collector.play_skills(growth.placement.latest(4))
    growth.samples = paths.flatten(1, 2)
    assert refined > 1.05 * closest_pair(growth)


def test_swaying_costs_less_than_straying_and_standing_earns_nothing():
    command = torch.ones(3, 40, 1)
    velocity = torch.stack([1 + 0.5 * (-1) ** torch.arange(40.0), torch.full((40,), 0.5), torch.zeros(40)])[..., None]
    means = averaged(velocity, torch.zeros(3, 40, dtype=torch.bool), velocity.mean(1), 10)
    swaying, slow, still = tracking(command, *means, 10, None).mean(1).tolist()
    assert swaying > 0.9
    assert (slow, still) == pytest.approx((0.5, 0), abs=1e-6)


def test_a_turned_skill_drives_a_turned_body_along_the_turned_path():
    steerable = grow(env="wurl/Ant-v0", **UNTRAINED).placement.steerable
    skills = steerable.skills(torch.tensor([[2.0, 0], [0, 2]]))
    env = make_env("wurl/Ant-v0", {}, 2, 0)
    env.qpos[:], env.qvel[:] = env.model.qpos0, 0
    env.qpos[1, 3:7] = -math.sqrt(0.5), 0, 0, -math.sqrt(0.5)  # a quarter turn, with the quaternion's other sign
    env.step(torch.zeros(2, 8))
    (x, y), turned = collect(env, lambda state: skills(state[:, None])[:, 0], 15).next_state[:, -1, :2].tolist()
    assert math.hypot(x, y) > 0.02
    assert turned == pytest.approx([-y, x], abs=5e-3)


def test_one_actor_of_a_baseline_has_that_symmetry_too():
    config = resolved(Pretraining(env="wurl/Ant-v0", method="diayn", skills=4, simulations=4, hidden=16))
    learner = Growth(config)._next_stage().learner
    env = make_env("wurl/Ant-v0", {}, 4, 0)
    env.qpos[:], env.qvel[:] = env.model.qpos0, 0
    turns = np.arange(4) * np.pi / 4
    env.qpos[:, 3], env.qpos[:, 6] = np.cos(turns), np.sin(turns)
    env.step(torch.zeros(4, 8))
    seen = learner.actor_inputs(env.state[:, None])
    torch.testing.assert_close(seen, seen[:1].expand_as(seen), atol=1e-3, rtol=0)


def test_the_budget_grows_only_for_a_body_that_keeps_falling():
    def more_steps(env):
        given = UNTRAINED | {"env": env, "episode_steps": 300, "steps": 40_000}
        return grow(**given, overtime=20_000).budget.steps - grow(**given).budget.steps

    assert more_steps("Swimmer-v5") == 0
    assert more_steps("Humanoid-v5") > 10_000


def test_a_named_position_serves_for_features_cards_and_goals():
    crane = {"env": "user_envs:Crane-v0", "position": "info:offset"}
    result = execute(Pretraining(**crane, name="placed", skills=4, steps=60_000, episodes=3))
    assert (result["features"], result["axes"]) == ("position", ["x", "y"])
    assert min(card["distance"] for card in result["skills"]) > 3
    best = wurl.find("placed", toward="4,4")["skills"][0]
    assert abs(best["heading"] - 45) < 45
    given = {"goals": "2,2", "horizon": 5, "steps": 40_000, "simulations": 16, "episodes": 3}
    assert execute(ControllerTraining(library="placed", env=crane["env"], **given))["scores"]["goals_reached"] == 1


def test_going_back_by_hand_gives_autograds_gradients():
    network = StackedMLP([5, 7, 6, 2], 1, 1, 1, torch.Generator().manual_seed(0))
    inputs, slope = torch.randn(9, 5, requires_grad=True), torch.randn(9, 2)
    parameters = [own.normal_().requires_grad_() for own in network.parameters()]
    *expected, of_inputs = torch.autograd.grad((network(inputs[None]) * slope).sum(), [*parameters, inputs])
    by_hand = Pass(inputs.detach(), matrices(parameters))
    torch.testing.assert_close(by_hand.gradients(slope), expected)
    torch.testing.assert_close(by_hand.slope_in_last(slope, 2), of_inputs[:, -2:])


@pytest.mark.slow
def test_skills_on_a_line_keep_spaced_speeds():
    means = grow(env="HalfCheetah-v5", skills=4, steps=500_000).samples.mean((1, 2)).sort().values
    assert means.diff().min() > 0.15 * (means[-1] - means[0]) > 0.3
