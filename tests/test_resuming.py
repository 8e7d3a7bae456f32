"""A loop that is rebuilt from a snapshot ends exactly where the unbroken one does."""

import io

import pytest
import torch
from conftest import TESTS

import wurl
from wurl.hrl.controller import MetaTraining
from wurl.pipeline.jobs.controller import ControllerJob
from wurl.registry import bundles
from wurl.skills.config.guided import Exploring, TrustRegionTraining
from wurl.skills.config.options import ControllerTraining, Pretraining
from wurl.skills.discovery.growth import Growth
from wurl.skills.envs.survey import resolved
from wurl.skills.guided.trainers import TRAINERS
from wurl.skills.training import snapshots


def check_resuming(make, finish, tries=(0.1, 0.45, 0.8, 1)):
    loop, saved = make(), []

    def save():
        snapshots.save(loop, file := io.BytesIO(), {})
        saved.append(file.getvalue())

    loop.budget.at_rest = save
    unbroken = finish(loop)
    save()
    assert len(saved) > 3
    for share in tries:
        again = make()
        snapshots.load(again, io.BytesIO(saved[round(share * (len(saved) - 1))]))
        resumed = finish(again)
        assert again.budget.steps == loop.budget.steps
        for own, other in zip(
            (resumed.shift, *resumed.weights, *resumed.biases),
            (unbroken.shift, *unbroken.weights, *unbroken.biases),
            strict=True,
        ):
            assert torch.equal(own, other), share


def grown(growth):
    while not growth.done:
        growth.train_stage()
    return growth.skills


SHORT = {"skills": 3, "simulations": 6, "episode_steps": 10, "rollout_steps": 10, "steps": 3000, "epochs": 1}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"per_stage": 2, "sharing": "weights", "features": "standardised"},
        {"learner": "sac", "method": "dads", "batch": 32, "steps": 600},
        {"method": "pwd", "rollout_steps": 4, "steps": 1000},
        {"rest": True, "smoothness": 1, "task_weight": 1, "skills": 2},
        {"method": "diayn", "steps": 1000},
        {"steering": "none"},
        {"steering": "places", "per_stage": 1, "batch": 32, "hidden": 8, "steps": 1000},
        {"method": "tf2", "skills": 2, "steps": 1000},
        {"features": "learned", "per_stage": 2, "steps": 1200},
        {"env": "Ant-v5", "per_stage": 2, "rollout_steps": 2, "steps": 1500, "hidden": 16},
        {"env": "Hopper-v5", "per_stage": 2, "rollout_steps": 2, "steps": 3000, "hidden": 16},
    ],
)
def test_a_library(options):
    config = resolved(Pretraining.parse(SHORT | {"device": "cpu"} | options))
    check_resuming(lambda: Growth(config), grown)


@pytest.mark.parametrize(
    "options",
    [
        Exploring(env="wurl/PointWall-v0", steps=4000, simulations=8, embedding="state-visits"),
        TrustRegionTraining(env="Hopper-v5", steps=1000, simulations=4, rollout_steps=32, weight_noise=0.01),
    ],
)
def test_a_policy(options):
    config = resolved(options)
    check_resuming(lambda: TRAINERS[type(config)](config), lambda trainer: trainer.train())


@pytest.mark.parametrize("options", [{}, {"learner": "q", "rollout_steps": 4, "primitives": True}])
def test_a_controller(options):
    file = str(TESTS / "stored/format-1/library.onnx")
    config = ControllerJob.resolve(ControllerTraining(library=file, steps=3000, simulations=4, **options))
    source = bundles.source_of(wurl.load(file))
    check_resuming(lambda: MetaTraining(config, source, bundles.playable), lambda training: training.train().chooser)
