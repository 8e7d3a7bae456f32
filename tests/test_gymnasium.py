"""What wurl makes of a Gymnasium environment's endings, randomness and mistakes."""

import random

import numpy as np
import pytest
import torch

from wurl import WurlError
from wurl.skills.envs.catalog import make_env
from wurl.skills.training.collector import collect, collect_episodes

ENDINGS = {
    "a bonus after costs of effort": ([0, -0.1, -0.1, 99.9], {}, False),
    "a sparse goal": ([0, 0, 0, 1], {}, False),
    "the last of several goals": ([0] * 6 + [50] + [0] * 6 + [50], {}, False),
    "the end of a cost on time": ([-1, -1, -1], {}, False),
    "a free last step": ([-1, -1, 0], {}, False),
    "the end of a cost on distance": ([-3, -2, -0.5], {}, False),
    "a landing": ([1, -2, 3, 60, -1, 0.5, 0, 0, 0, 100], {}, False),
    "a crash": ([1, -2, 3, 60, -1, -100], {}, True),
    "a penalty after costs": ([-0.05, -0.1, -0.08, -100], {}, True),
    "the end of pay for staying up": ([1, 1, 1], {}, True),
    "an unpaid last step": ([1, 1, 0], {}, True),
    "a penalty alone": ([0, 0, -1], {}, True),
    "a dive": ([0.01] * 10 + [0.2, 0.6, 1.2, 2.4], {}, True),
    "a fall backwards": ([-0.001, -0.4, -0.9, -0.7], {}, True),
    "no rewards": ([0, 0, 0], {}, True),
    "is_success": ([1, 1, 1], {"is_success": np.float32(1)}, False),
    "success": ([0, 0, 0], {"success": True}, False),
    "a stated failure": ([-1, -1, -1], {"is_success": False}, True),
}


@pytest.mark.parametrize(("rewards", "info", "fallen"), ENDINGS.values(), ids=ENDINGS)
def test_an_ending_is_a_fall_unless_it_is_a_success(rewards, info, fallen):
    env = make_env("odd_envs:Scripted-v0", {"rewards": rewards, "info": info}, 1, 0)
    rollout = collect(env, lambda state: torch.zeros(1, 2), 2 * len(rewards))
    assert rollout.terminated.sum() == 2
    assert torch.equal(rollout.fallen, rollout.terminated & fallen)


def test_the_mountain_cars_flag_is_no_fall():
    rollout = collect(make_env("MountainCarContinuous-v0", {}, 2, 0), lambda state: state[:, 1:].sign(), 200)
    assert rollout.terminated.any(1).all()
    assert not rollout.fallen.any()


@pytest.mark.parametrize(
    ("name", "kwargs"),
    [("InvertedPendulum-v5", {}), ("Hopper-v5", {"healthy_reward": 0}), ("Ant-v5", {"frame_skip": 5})],
)
def test_the_endings_of_flailing_bodies_are_falls(name, kwargs):
    env = make_env(name, kwargs, 2, 0)
    generator = torch.Generator().manual_seed(0)
    rollout = collect(env, lambda state: torch.randn(2, *env.action_space.shape, generator=generator).sign(), 200)
    assert rollout.terminated.any()
    assert torch.equal(rollout.fallen, rollout.terminated)


@pytest.fixture
def two_processes(monkeypatch):
    monkeypatch.setattr("wurl.skills.envs.gym.vector.usable_cores", lambda: [0, 1])
    monkeypatch.setattr("wurl.skills.envs.gym.vector.WORTH_A_PROCESS", 1e-12)


def paired_states(source):
    env = make_env("odd_envs:Drifter-v0", {"source": source}, 4, 0)
    env.reset_like(np.array([0, 1, 0, 1]))
    states = collect_episodes(env, lambda state: torch.zeros(4, 2)).next_state
    env.close()
    return states, len(env.workers)


@pytest.mark.parametrize("source", ["seed", "unseeded", "numpy", "python", "own", "space"])
def test_paired_rows_share_starts_and_noise_whatever_their_source(source):
    states, _ = paired_states(source)
    assert torch.equal(states[:2], states[2:])
    assert not torch.equal(states[0], states[1])
    assert len(states[0].diff(dim=0).unique(dim=0)) == 19
    assert torch.equal(states, paired_states(source)[0])


def test_rows_are_paired_across_processes(two_processes):
    states, workers = paired_states("numpy")
    assert workers == 1
    assert torch.equal(states[:2], states[2:])


def test_pairing_leaves_the_global_generators_as_they_were():
    env = make_env("odd_envs:Drifter-v0", {"source": "numpy"}, 2, 0)
    np.random.seed(1)
    random.seed(1)
    env.reset_like(np.zeros(2, int))
    env.step(torch.zeros(2, 2))
    assert (np.random.random(), random.random()) == (np.random.RandomState(1).random(), random.Random(1).random())


def step_with_a_fault_in_the_last_row(fault):
    env = make_env("odd_envs:Faulty-v0", {"fault": fault}, 2, 0, features="info:load")
    try:
        return env.step(torch.tensor([[0.0, 0], [1, 1]]))
    finally:
        env.close()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("four values", r"step of odd_envs:Faulty-v0 returned 4 values; it must return \(observation, reward, term"),
        ("nothing", "returned one NoneType"),
        ("bare reset", r"reset of .* returned one ndarray; it must return \(observation, info\)"),
        ("no reward", "None as reward; it must be one number"),
        ("text reward", "'1.5' as reward"),
        ("two rewards", r"array\(\[1., 1.\]\) as reward"),
        ("two endings", "as terminated; it must be True or False"),
        ("no truncation", "None as truncated"),
        ("list info", r"\[\] as info; it must be a dict"),
        ("text observation", r"declares observations in Box.* but returned \['a', 'b'\]"),
        ("dict observation", "but returned {'place'"),
        ("wider info", "info:load, which held 1 numbers and now 2"),
    ],
)
def test_a_departure_from_the_interface_is_one_line(fault, message):
    with pytest.raises(WurlError, match=message) as error:
        step_with_a_fault_in_the_last_row(fault)
    assert "\n" not in str(error.value)


def test_a_workers_fault_is_the_same_line(two_processes):
    with pytest.raises(WurlError, match=r"^the step of odd_envs:Faulty-v0 returned 4 values"):
        step_with_a_fault_in_the_last_row("four values")


def test_a_reset_without_a_seed_is_refused():
    with pytest.raises(WurlError, match="must take the arguments seed and options"):
        make_env("odd_envs:Seedless-v0", {}, 1, 0)


def test_arrays_of_one_number_are_that_number():
    outcome = step_with_a_fault_in_the_last_row("arrays of one")
    assert (outcome.reward.tolist(), outcome.terminated.tolist()) == ([0, 2.5], [False, False])
