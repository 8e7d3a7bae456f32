"""Every reward with either learner, the spaces that they measure in, and what each refuses."""

import math

import numpy as np
import onnx
import pytest
import torch
from test_learning import closest_pair, grow, reward_config

import wurl
from wurl.estimators import exact_wasserstein, projected_wasserstein
from wurl.registry import bundles
from wurl.skills.config.options import Pretraining
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.survey import resolved
from wurl.skills.learners.distributions import Squashed
from wurl.skills.learners.sac import Replay
from wurl.skills.rewards.apwd import APWD
from wurl.skills.rewards.base import Steps, Widths
from wurl.skills.rewards.potentials import TF1, TF2
from wurl.skills.rewards.pwd import PWD
from wurl.skills.training.collector import collect


def seeded():
    return torch.Generator().manual_seed(0)


@pytest.mark.parametrize("method", ["pwd", "tf1", "tf2", "diayn", "diayn-i", "dads", "dads-i", "metra"])
def test_each_method_separates_two_skills(method):
    assert closest_pair(grow(method=method, skills=2, per_stage=2, steps=100_000, simulations=16)) > 3


@pytest.mark.parametrize("options", [{}, {"method": "diayn"}, {"sharing": "weights", "per_stage": 2}])
def test_sac_separates_skills(options):
    assert closest_pair(grow(learner="sac", skills=2, steps=40_000, simulations=24, steering="none", **options)) > 3


def test_sac_separates_nothing_without_learning():
    assert closest_pair(grow(learner="sac", skills=2, steps=20_000, steering="none", learning_rate=1e-12)) < 1


def test_sac_skills_export_and_read_back():
    growth = grow(env="user_envs:Crane-v0", learner="sac", skills=2, steps=3000, simulations=4)
    library = bundles.build_library(growth.skills, growth.config, growth.collector.env)
    onnx.checker.check_model(library.content, full_check=True)
    skills, observations = bundles.skills_of(library), np.random.default_rng(0).normal(1000, 1, (50, 3)).astype("f")
    bundles.check_library(
        library, [bundles.single_skill(library, skills, n) for n in (0, 1)], growth.skills, observations
    )


def test_the_squashed_density_is_torchs():
    output = torch.randn(1, 50, 6, generator=seeded()) / 2
    action, log_density = Squashed(0).draw(output, seeded())
    normal = torch.distributions.Normal(output[..., :3], output[..., 3:].clamp_max(1).exp())
    oracle = torch.distributions.TransformedDistribution(normal, torch.distributions.TanhTransform())
    tame, offset = (action.abs() < 0.9).all(-1), 3 * math.log(2 * math.pi * math.e) / 2
    torch.testing.assert_close(
        log_density[..., 0][tame], oracle.log_prob(action).sum(-1)[tame] + offset, atol=5e-3, rtol=0
    )


def test_replay_keeps_only_the_latest():
    replay = Replay(5)
    for part in torch.arange(9.0).view(1, 9, 1).split(3, 1):
        replay.add([part])
    assert set(replay[replay.rows(200, seeded())][0].flatten().tolist()) == {4, 5, 6, 7, 8}


def test_pwd_pays_the_whole_distance_at_the_last_step():
    after, other = torch.randn(1, 1, 10, 2, generator=seeded()), torch.randn(1, 10, 2, generator=seeded()) * 2 + 3
    ended = torch.arange(10)[None] == 9
    paid = PWD(reward_config(projections=1000), None, seeded())(Steps(after, after, other, after, ended)).flatten()
    assert not paid[:9].any()
    assert paid[9] / 1000 == pytest.approx(projected_wasserstein(after[0, 0], other[0], 1000).item(), rel=0.01)


def test_the_minimum_heeds_the_nearest_skill_and_the_mean_all():
    earlier = torch.tensor([[1.0], [-30], [-40]])[:, None].expand(-1, 8, -1)
    after = torch.tensor([[0.1], [-0.1]]).repeat(4, 1)[None, None]
    steps = Steps(torch.zeros_like(after), after, earlier, after, None)
    nearest, mean = (APWD(reward_config(aggregate=how), None, seeded())(steps).flatten() for how in ("min", "mean"))
    assert nearest[0] < nearest[1]
    assert mean[0] > mean[1]


def test_the_test_functions_track_the_distance():
    def estimate(kind, gap):
        samples = torch.randn(2, 100, 4, generator=seeded())
        samples[1, :, 0] += gap
        potentials = kind(reward_config(model_steps=150), Widths(4, 4), seeded())
        potentials.fit(samples[:, None])
        return potentials.estimate(samples).item(), exact_wasserstein(*samples).item()

    smoothed, exact = estimate(TF2, 16)
    assert smoothed == pytest.approx(exact, rel=0.03)
    assert estimate(TF1, 16)[0] > 3 * estimate(TF1, 2)[0] > 0


def test_standardising_lets_a_narrow_column_count():
    speed = [100, 0.1]
    growth = grow(
        env="user_envs:Crane-v0",
        env_kwargs={"speed": speed},
        skills=4,
        steps=40_000,
        hidden=(32, 32),
        features="standardised",
    )
    assert torch.pdist(growth.samples.mean(1)[:, :2] / torch.tensor(speed)).min() > 20  # the corners are 51 apart


@pytest.mark.parametrize(("per_stage", "steps"), [(2, 200_000), (4, 80_000)])
@pytest.mark.slow
def test_learned_features_find_the_position_among_noise(per_stage, steps):
    growth = grow(
        env="user_envs:NoisyCrane-v0", features="learned", skills=4, per_stage=per_stage, steps=steps, rollout_steps=25
    )
    assert torch.pdist(growth.samples.mean(1)[:, :2]).min() > 1.2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "tf1", "skills": 3}, "two skills"),
        ({"method": "diayn", "per_stage": 2}, "cannot add"),
        ({"method": "metra", "skills": "auto"}, "cannot add"),
        ({"method": "dads", "env": "Ant-v5", "steering": "velocities"}, "cannot heed method"),
    ],
)
def test_a_method_says_what_it_cannot_do(options, message):
    with pytest.raises(wurl.WurlError, match=message):
        resolved(Pretraining(**options))


@pytest.mark.parametrize("name", ["wurl/PointPush-v0", "wurl/PointBilliard-v0"])
def test_the_point_moves_the_object_and_stays_in_its_room(name):
    env, generator = make_env(name, {}, 16, 0), seeded()
    env.qpos[:, 2] = math.pi / 2
    ahead = collect(env, lambda _: torch.tensor([[1.0, 0]]).expand(16, 2), 8).next_state
    assert (ahead[:, -1, 4] - ahead[:, 0, 4]).min() > 1
    wild = collect(
        env, lambda _: torch.rand(16, 2, generator=generator) * torch.tensor([1, 2]) - torch.tensor([0, 1]), 300
    )
    moves = (wild.next_state - wild.state)[..., :3]
    assert moves[..., :2].norm(dim=-1).max() < 1.05
    assert moves[..., 2].abs().max() < 0.26
    x, y = wild.next_state[..., :2].unbind(-1)
    assert not any(
        ((x > left) & (x < right) & (y > low) & (y < high)).any() for (left, right), (low, high) in env.walls
    )


@pytest.mark.slow
def test_some_skills_learn_to_push_the_block():
    blocks = grow(env="wurl/PointPush-v0", skills=5, steps=150_000, simulations=32).samples[..., 2:].mean(1)
    assert (blocks - torch.tensor([0, 4])).norm(dim=1).max() > 1.5
