import math

import pytest
import torch

from wurl.estimators import exact_wasserstein
from wurl.skills.config.options import Pretraining
from wurl.skills.config.parts import part_of
from wurl.skills.discovery.growth import Growth
from wurl.skills.envs.rollout import Rollout
from wurl.skills.envs.survey import resolved
from wurl.skills.learners.advantages import advantages
from wurl.skills.models.normalisers import Normaliser
from wurl.skills.rewards.apwd import APWD
from wurl.skills.rewards.base import RewardConfig, Steps
from wurl.skills.rewards.sketches import resample


def grow(**options):
    growth = Growth(resolved(Pretraining.parse({"device": "cpu"} | options)))
    while not growth.done:
        growth.train_stage()
    return growth


def reward_config(**options):
    return part_of(Pretraining(**options), RewardConfig)


def closest_pair(growth):
    samples = resample(growth.samples, 100)
    return exact_wasserstein(samples[:, None], samples).fill_diagonal_(math.inf).min().item()


def returns(terminated, truncated, duration=(1, 1, 1)):
    terminated, truncated, duration = (torch.tensor([row]) for row in (terminated, truncated, duration))
    reward, value = torch.tensor([[1.0, 1.0, 500.0]]), torch.tensor([[3.0, 4.0, 5.0]])
    rollout = Rollout(None, None, None, reward, terminated.bool(), truncated.bool(), None, duration, None)
    return (advantages(rollout, value, torch.tensor([[4.0, 10.0, 0.0]]), 0.9, 1) + value)[0, :2].tolist()


def test_a_time_limit_is_not_a_termination():
    assert returns(terminated=(0, 0, 0), truncated=(0, 1, 0)) == pytest.approx([10, 10])
    assert returns(terminated=(0, 1, 0), truncated=(0, 0, 0)) == pytest.approx([1.9, 1])
    assert returns(terminated=(0, 1, 0), truncated=(0, 1, 0)) == pytest.approx([1.9, 1])


def test_a_longer_step_is_discounted_more():
    assert returns((0, 0, 0), (0, 1, 0), duration=(3, 2, 1)) == pytest.approx([7.6339, 9.1])


@pytest.mark.parametrize("reward", ["margin", "drift", "credit"])
def test_the_reward_favours_leaving_the_nearest_skill(reward):
    frozen = torch.tensor([[1.0, 0.0], [-30.0, 0.0]])[:, None].expand(-1, 16, -1)
    after = torch.tensor([[0.1, 0.0], [-0.1, 0.0]]).repeat(4, 1)[None, None]
    apwd = APWD(reward_config(reward=reward), None, torch.Generator().manual_seed(0))
    toward, away = apwd(Steps(torch.zeros_like(after), after, frozen, after, None)).view(4, 2).T
    assert away.min() > toward.max()


@pytest.mark.parametrize(
    "options", [{}, {"per_stage": 3}, {"per_stage": 2, "sharing": "weights"}, {"reward": "credit"}]
)
def test_ppo_alone_separates_skills(options):
    assert closest_pair(grow(skills=3, steps=450_000, simulations=32, steering="none", **options)) > 3


def test_nothing_separates_without_learning():
    assert closest_pair(grow(skills=3, steps=100_000, steering="none", learning_rate=1e-12)) < 1


@pytest.mark.slow
@pytest.mark.parametrize("steering", ["none", "places"])
def test_skills_that_crash_are_not_chosen(steering):
    growth = grow(env="user_envs:Crane-v0", env_kwargs={"reach": 1}, skills=2, steering=steering)
    skills = growth.skills
    _, survival = growth.collector.play(lambda state: skills(state.unflatten(0, (2, -1))).flatten(0, 1))
    assert survival.mean() > 0.85  # heading straight out crashes after a fifth of the episode
    assert closest_pair(growth) > 0.5


@pytest.mark.slow
def test_ants_learn_to_walk_apart():
    growth = grow(env="wurl/Ant-v0", skills=4, steps=400_000)
    assert closest_pair(growth) > 1.5


def test_a_seed_repeats_exactly_even_with_updates_beside_rollouts():
    first, again, other = (grow(env="Hopper-v5", skills=2, steps=8000, simulations=8, seed=seed) for seed in (1, 1, 2))
    assert torch.equal(first.skills.weights[0], again.skills.weights[0])
    assert not torch.equal(first.skills.weights[0], other.skills.weights[0])


def test_earlier_skills_never_change():
    growth = Growth(resolved(Pretraining(skills=4, per_stage=2, sharing="weights", steps=60_000, device="cpu")))
    observations = torch.randn(1, 9, 4).expand(2, -1, -1)
    growth.train_stage()
    before = growth.skills(observations)
    growth.train_stage()
    assert torch.equal(growth.skills[:2](observations), before)


def test_skills_are_blind_to_ignored_columns():
    skills, observations = grow(skills=2, steps=20_000).skills, torch.randn(2, 9, 4)
    assert torch.equal(skills(observations), skills(observations + torch.tensor([50, -50, 0, 0])))


def test_a_budget_in_steps_covers_the_whole_run():
    assert grow(skills=4, steps=400_000).budget.steps == pytest.approx(400_000, rel=0.05)


def test_the_normaliser_keeps_small_changes_and_drops_constants():
    data = torch.randn(3000, 3) * torch.tensor([0.01, 1e-5, 0]) + torch.tensor([1000, 0, 7])
    normaliser = Normaliser(3, data.device)
    for part in data.sort(0).values.split(700):
        normaliser.update(part)
    assert normaliser(data).std(0).tolist() == pytest.approx([1, 1, 0], abs=0.01)
