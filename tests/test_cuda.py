"""On a real GPU. With --noconftest these need neither Prefect nor MLflow."""

import io
from pathlib import Path

import pytest
import torch
from test_learning import closest_pair, grow

from wurl.skills.config.options import Pretraining
from wurl.skills.discovery.growth import Growth
from wurl.skills.envs.survey import resolved
from wurl.skills.training import snapshots

pytestmark = pytest.mark.cuda

TINY = {"skills": 3, "simulations": 6, "episode_steps": 5, "rollout_steps": 5, "epochs": 1, "steps": 400, "hidden": 8}
ROBOT = str(Path(__file__).parents[1] / "examples/quadruped.xml")
PLAIN = {"steering": "none"}

each_way = pytest.mark.parametrize(
    "options",
    [
        {},
        PLAIN,
        {"env": "wurl/TreeMaze-v0", "skills": "auto", "most_skills": 3, "batch": 16},
        {"learner": "sac", "replay": 500, "batch": 32},
        PLAIN | {"reward": "credit", "features": "standardised", "per_stage": 3},
        {"features": "learned"},
        {"method": "diayn"},
        {"method": "dads-i"},
        {"method": "pwd"},
        {"method": "tf2", "skills": 2},
        {"rest": True, "per_stage": 4, "smoothness": 1, "top_speed": 1, "task_weight": 1},
        {"env": "Ant-v5", "per_stage": 2},
        {"env": "Ant-v5", "method": "metra"},
        {"env": "Hopper-v5"},
        {"env": ROBOT, "frame": "body"},
        {"env": "user_envs:Crane-v0"},
        {"env": "user_envs:Crane-v0", "steering": "places", "batch": 16},
        {"steering": "places", "batch": 16, "action_repeat": 2, "standardise": True, "refine": 0.2},
    ],
    ids=lambda options: " ".join(map(str, options.values()))[-40:],
)


@each_way
def test_a_seed_repeats(options):
    first, again = (grow(**TINY | options, device="cuda").skills for _ in range(2))
    assert first.weights[0].is_cuda
    assert first.weights[0].isfinite().all()
    assert all(map(torch.equal, first.weights + first.biases, again.weights + again.biases))


@pytest.mark.parametrize("options", [{}, {"env": "wurl/TreeMaze-v0"}, {"env": "wurl/Ant-v0", "steps": 400_000}])
def test_skills_come_apart(options):
    assert closest_pair(grow(skills=3, device="cuda", **options)) > 0.8


@pytest.mark.parametrize("options", [{}, PLAIN, {"env": "wurl/TreeMaze-v0", "batch": 16}, {"env": "Hopper-v5"}])
def test_a_resumed_run_ends_as_an_unbroken_one(options):
    config = resolved(Pretraining.parse(TINY | {"steps": 6000, "device": "cuda"} | options))
    whole, resumed = Growth(config), Growth(config)
    saved = []

    def save():
        saved.append(io.BytesIO())
        snapshots.save(whole, saved[-1], {})

    whole.budget.at_rest = save
    while not whole.done:
        whole.train_stage()
    snapshots.load(resumed, io.BytesIO(saved[len(saved) // 3].getvalue()))
    while not resumed.done:
        resumed.train_stage()
    assert all(map(torch.equal, whole.skills.weights, resumed.skills.weights))
