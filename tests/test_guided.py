"""ES, TRPO and imitation: their embeddings, distances and regions, and that each learns."""

import gymnasium
import numpy as np
import ot
import pytest
import torch

from wurl import WurlError
from wurl.estimators import exact_wasserstein, smoothed_wasserstein
from wurl.pipeline.jobs.demonstrations import load_demos
from wurl.skills.config.guided import EMBEDDINGS, Exploring, Imitating, TrustRegionTraining
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.survey import resolved
from wurl.skills.evaluation.returns import score_policy
from wurl.skills.guided.episodes import Episodes
from wurl.skills.guided.fitness import Novelty
from wurl.skills.guided.measure import Measure
from wurl.skills.guided.trainers import TRAINERS
from wurl.skills.learners.trpo import Normal
from wurl.skills.training.collector import collect_episodes

POINT = "wurl/PointWall-v0"
ESTIMATORS = ["dual", "projected", "sliced", "exact", "particle"]


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def trainer_of(options):
    return TRAINERS[type(options)](resolved(options))


def played(policy, env):
    scores, rollout = score_policy(lambda rows: policy(torch.tensor(rows)[None])[0].numpy(), env, {}, 0, episodes=6)
    return scores["return"], rollout


@pytest.mark.parametrize(("n", "m", "width", "smoothing"), [(60, 45, 2, 0.3), (60, 45, 2, 0.05), (80, 130, 9, 1)])
def test_the_dual_reaches_sinkhorns_value(n, m, width, smoothing):
    random = np.random.default_rng(n + width)
    x, y = random.normal(size=(n, width)), 1.5 * random.normal(size=(m, width)) + 1
    expected = ot.solve(ot.dist(x, y, "euclidean"), reg=smoothing).value
    assert smoothed_wasserstein(x, y, smoothing, generator=seeded()) == pytest.approx(expected, rel=2e-3)
    assert smoothed_wasserstein(x, y, smoothing, features=2, generator=seeded()) < expected  # always from below


def test_the_duals_defaults_follow_the_datas_scale():
    x, y = torch.randn(2, 50, 3, generator=seeded()).double()
    small, large = (smoothed_wasserstein(unit * x + 1e3, unit * y + 1e3, generator=seeded()) for unit in (1e-3, 1e3))
    assert large / small == pytest.approx(1e6, rel=1e-4)
    assert smoothed_wasserstein(torch.ones(5, 2), torch.ones(3, 2)) == pytest.approx(0, abs=1e-9)
    with pytest.raises(ValueError, match="smoothing must be at least"):
        smoothed_wasserstein(x, y, 1e-6)


def two_episodes():
    """Of three steps and of one, on the unit square."""
    states = torch.tensor([[0.0, 0], [1, 0], [1, 1], [0, 1], [0, 0], [5, 5], [0, 0], [0, 0]]).view(2, 4, 2)
    actions = torch.tensor([[1.0, 2], [3, 4], [5, 6], [7, 8], [0, 0], [0, 0]]).view(2, 3, 2)
    rewards = torch.tensor([[1.0, 2, 4], [8, 0, 0]])
    return Episodes(torch.cat([states, 0 * states, 0 * states], -1), actions, rewards, torch.tensor([3, 1]))


def embedding_of(name):
    return trainer_of(Exploring(env=POINT, embedding=name, simulations=2)).embedding


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("final-state", [[0, 1], [5, 5]]),
        ("actions", [[1, 2, 3, 4, 5, 6], [7, 8, 0, 0, 0, 0]]),
        ("total-reward", [[7], [8]]),
        ("reward-to-go", [[7, 6, 4], [8, 0, 0]]),
        (lambda states, actions, rewards: [len(states), len(actions), rewards[-1]], [[4, 3, 4], [2, 1, 8]]),
    ],
)
def test_embeddings_of_unequal_episodes(name, expected):
    assert embedding_of(name)(two_episodes()).tolist() == expected


@pytest.mark.parametrize("name", ["state-visits", "state-action-visits"])
def test_visit_frequencies_ignore_order_and_padding(name):
    embed, episodes = embedding_of(name), two_episodes()
    first = embed(episodes)
    shuffled = episodes._replace(states=episodes.states[:, [2, 0, 1, 3]], actions=episodes.actions[:, [2, 0, 1]])
    torch.testing.assert_close(embed(shuffled)[0], first[0])
    torch.testing.assert_close(embed(episodes.padded(40)), first)
    assert (first[0] - first[1]).norm() > 0.3
    other_actions = embed(episodes._replace(actions=-episodes.actions))
    assert torch.equal(other_actions, first) == (name == "state-visits")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda s, a, r: r, "returned 3 numbers, then 1"),
        (lambda s, a, r: np.nan, "finite"),
        ("json:nope", "cannot import"),
        (lambda s: s, "must be a function of"),
    ],
)
def test_a_faulty_embedding_is_named(function, message):
    with pytest.raises(WurlError, match=message):
        embedding_of(function)(two_episodes())


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_estimator_credits_the_outlier(estimator):
    x, y = torch.randn(2, 30, 2, generator=seeded())
    x[7] += 8
    measure = Measure(Exploring(env=POINT, estimator=estimator), lambda gap: gap, 8, x, seeded())
    assert measure.credit(x, y).argmax() == 7


@pytest.mark.parametrize("given", [{}, {"smoothing": 0.01}, {"cost_scale": 0.2}])
def test_the_dual_settles_however_little_it_is_smoothed(given):
    x, y = torch.randn(2, 32, 6, generator=seeded()) + torch.tensor([0, 1.0]).view(2, 1, 1)
    measure = Measure(Exploring(env=POINT, bandwidth=4, **given), lambda gap: gap, 4, x, seeded())
    exact = float(exact_wasserstein(x, y))
    assert exact * 0.97 < measure.credit(x, y).mean() * measure.scale < exact * 1.25


@pytest.mark.parametrize("regulariser", ["wasserstein", "nsr", "kl", "js", "hellinger", "tv"])
def test_every_regulariser_pays_for_novelty_until_exploration_ends(regulariser):
    novelty, returns = Novelty(Exploring(env=POINT, regulariser=regulariser), seeded()), torch.zeros(20)
    usual = torch.randn(20, 2, generator=seeded())
    novelty(usual, returns, 0)
    usual[10:] += 9
    fitness = sum(novelty(usual, returns, 0.1).values())
    assert fitness[10:].min() > fitness[:10].max()
    assert not sum(novelty(usual, returns, 0.9).values()).any()


@pytest.mark.parametrize("env", ["Hopper-v5", "wurl/AntNavigation-v0", "Pendulum-v1", "dm_control/cartpole-swingup-v0"])
def test_the_two_members_of_a_pair_start_alike(env):
    batch = make_env(env, {}, 4, 0, at_most=5)
    batch.reset_like(np.arange(batch.size) // 2 * 2)
    states = collect_episodes(batch, lambda state: torch.zeros(4, len(batch.action_space.low))).next_state
    assert torch.equal(states[::2], states[1::2])
    assert not torch.equal(states[0], states[2])


def test_the_walls_hold():
    point = gymnasium.make(POINT)
    observation, _ = point.reset(seed=0)
    total = 0
    for _ in range(50):
        observation, reward, *_ = point.step(np.array([1, -0.2 * observation[1]]))
        total += reward
    assert observation[0] < 13.7
    assert total == pytest.approx(-775, abs=30)
    ant = make_env("wurl/AntWall-v0", {}, 1, 0)
    assert collect_episodes(ant, lambda state: torch.zeros(1, 8)).reward.sum() == pytest.approx(-6000, rel=0.03)
    ant.reset()
    ant.qpos[0, 0], ant.qvel[0, 0] = 3.5, 12  # thrown at the back of the pocket
    assert collect_episodes(ant, lambda state: torch.zeros(1, 8)).next_state[..., 0].max() < 4.7


def test_first_episodes_are_short_and_still_rank_like_whole_ones():
    given = {"steps": 8000, "simulations": 4, "first_noise": 1e-6, "last_noise": 1e-6, "embedding": "reward-to-go"}
    trainer, curve = trainer_of(Exploring(env=POINT, first_episode_steps=10, **given)), []
    trainer.train(lambda logged: curve.append((trainer.budget.steps, logged["return"])))
    steps, returns = np.transpose(curve)
    assert np.diff(steps)[0] < 4 * 15
    assert np.diff(steps)[-1] == 4 * 50
    assert returns == pytest.approx(-25 * 50, rel=0.1)  # standing 25 from the goal


def test_caution_charges_for_tipping_over_and_decay_shrinks_the_policy():
    def trained(**options):
        given = {"steps": 1, "simulations": 16, "first_noise": 3, "first_episode_steps": 60}
        trainer, curve = trainer_of(Exploring(env="wurl/AntWall-v0", **given, **options)), []
        return trainer.train(curve.append).weights[0].norm(), curve[0]["return"]

    (size, paid), (shrunk, charged) = trained(caution=0, weight_decay=0), trained(caution=100, weight_decay=0.9)
    assert charged < paid - 500
    assert shrunk < size / 5


def test_trpos_rollouts_hold_every_phase_of_an_episode_and_its_curve_only_whole_ones():
    trainer, curve = trainer_of(TrustRegionTraining(env="Pendulum-v1", steps=5000)), []
    trainer.train(curve.append)
    assert len(trainer.env.age.unique()) == 16
    assert max(logged["return"] for logged in curve) < -900


@pytest.mark.slow
def test_es_passes_the_wall():
    total, rollout = played(trainer_of(Exploring(env=POINT, seed=41)).train(), POINT)
    assert total > -600
    assert rollout.next_state[:, -1, 0].min() > 14.3


@pytest.mark.parametrize("region", ["wasserstein", "kl"])
@pytest.mark.slow
def test_trpo_swings_the_pendulum_up(region):
    options = TrustRegionTraining(env="Pendulum-v1", region=region, steps=80_000, seed=41)
    assert played(trainer_of(options).train(), "Pendulum-v1")[0] > -600  # a random policy scores about -1,200


@pytest.mark.parametrize(
    "given",
    [{"embedding": name} for name in EMBEDDINGS if name != "actions"]
    + [{"estimator": name} for name in ESTIMATORS]
    + [{"region": "kl", "weight_noise": 0.017}],
    ids=str,
)
def test_trpo_improves_within_every_region(given):
    policy = trainer_of(TrustRegionTraining(env=POINT, steps=24_000, **given)).train()
    assert played(policy, POINT)[0] > -1100  # standing still scores -1,250


@pytest.mark.parametrize("embedding", ["actions", "final-state", "total-reward"])
def test_the_wasserstein_region_is_bounded(embedding):
    trainer = trainer_of(TrustRegionTraining(env=POINT, embedding=embedding, simulations=200))
    trainer.rollout = trainer.collector.collect(
        lambda state: 0.5 * torch.randn(200, 2, generator=trainer.generator), 50
    )
    old = Normal(torch.zeros(200, 50, 2), torch.full((2,), 0.5))
    region = trainer._region(old)
    assert region.contains(old._replace(mean=old.mean + 0.002))
    assert not region.contains(old._replace(mean=old.mean + 0.3))


def test_imitation_follows_states_alone(tmp_path):
    env = make_env("wurl/FreeRun-v0", {}, 3, 0)
    shown = collect_episodes(env, lambda state: torch.tensor([-3.0, 4]) - state[:, :2] - 2 * state[:, 2:])
    np.savez(tmp_path / "states.npz", observations=shown.state)
    trainer = trainer_of(Imitating(env="wurl/FreeRun-v0", demos=tmp_path / "states.npz", steps=300_000))
    trainer.follow(load_demos(trainer.config, trainer.env))
    end = played(trainer.train(), "wurl/FreeRun-v0")[1].next_state[0, -1, :2]
    assert end.tolist() == pytest.approx([-3, 4], abs=0.6)


def test_unmarked_episodes_are_not_taken_for_one(tmp_path):
    np.savez(tmp_path / "states.npz", observations=np.zeros((500, 4)))
    trainer = trainer_of(Imitating(env="wurl/FreeRun-v0", demos=tmp_path / "states.npz"))
    with pytest.raises(WurlError, match="500 steps, but episodes of wurl/FreeRun-v0 end after 100"):
        trainer.follow(load_demos(trainer.config, trainer.env))
