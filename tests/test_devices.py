"""What a CPU can check of the GPU path. Tensors on the meta device hold no numbers, so any wait for one is an error."""

import pytest
import torch

from wurl import estimators
from wurl.pipeline.compare.options import Comparing, cells
from wurl.skills.config.options import Pretraining
from wurl.skills.config.presets import with_preset
from wurl.skills.discovery import growth as stages
from wurl.skills.training import hardware

META = torch.device("meta")


class MetaGenerator(torch.Generator):
    device = META


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"env": "wurl/TreeMaze-v0"},
        {"learner": "sac", "replay": 500},
        {"reward": "credit", "features": "standardised", "per_stage": 3},
        {"method": "diayn"},
        {"method": "dads-i"},
        {"method": "pwd"},
        {"method": "tf2", "skills": 2},
        {"rest": True, "per_stage": 4, "smoothness": 1, "top_speed": 1},
    ],
    ids=str,
)
def test_a_rollout_its_reward_and_an_update_never_leave_the_device(monkeypatch, options):
    torch.ones(1, device=META).roll(1).exp()  # loads the meta kernels, which need the real Generator
    with monkeypatch.context() as setup:  # which may wait
        setup.setattr(stages, "pick_device", lambda name: META)
        setup.setattr(torch, "Generator", lambda device=None: MetaGenerator())
        setup.setattr(torch.Tensor, "__int__", lambda tensor: 0)
        given = {"skills": 3, "simulations": 12, "episode_steps": 5, "rollout_steps": 5, "epochs": 1, "device": "cpu"}
        growth = stages.Growth(with_preset(Pretraining.parse(given | options)))
        stage = growth._begin()
    monkeypatch.setattr(
        "wurl.skills.models.networks.adam", lambda *arguments, **settings: None
    )  # torch's, with no meta kernel
    behaviour = stage.learner.behaviour(0.5)
    rollout = stage.payment(growth.arena.explore(behaviour, 5), growth.samples, 0.5)
    stage.learner.update(rollout, behaviour)
    assert all(field.is_meta for field in rollout)
    assert all(own.is_meta for network in stage.learner.networks for own in network.parameters())


@pytest.mark.parametrize("name", ["sliced_wasserstein", "projected_wasserstein", "amortized_credit"])
def test_estimators_never_leave_the_device(name):
    x, y = torch.empty(3, 1, 50, 4, device=META), torch.empty(2, 30, 4, device=META)
    assert getattr(estimators, name)(x, y).shape[:2] == (3, 2)


def test_a_gpu_gets_larger_batches_but_never_fewer_updates(monkeypatch):
    def updates(**options):
        config = with_preset(Pretraining(**options))
        return config.simulations, config.steps / config.simulations

    usual = updates(device="cpu"), updates(env="Ant-v5", device="cpu")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(hardware, "usable_cores", lambda: range(16))
    assert updates() == (8192, usual[0][1]) and updates(env="Ant-v5") == (1280, usual[1][1])
    assert updates(steps=4_000_000) == (128, usual[0][1]) and updates(steps=1000)[0] == usual[0][0]


def test_cells_can_be_planned_for_a_gpu_that_only_a_clusters_workers_have():
    planned = cells(Comparing(methods="apwd", seeds=2, device="cuda:63", cluster="tcp://127.0.0.1:1"))
    assert [cell.options.device for cell in planned] == ["cuda:63"] * 2
