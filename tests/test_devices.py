"""The GPU path, on a stand-in device that computes on the CPU."""

import pytest
import torch
from conftest import execute
from fake_cuda import FakeCuda
from test_cuda import ROBOT, TINY, each_way
from test_learning import grow

import wurl
from wurl import estimators
from wurl.pipeline.compare.options import Comparing
from wurl.pipeline.compare.plan import cells
from wurl.skills.config.options import Extending, Pretraining
from wurl.skills.discovery.growth import Growth
from wurl.skills.envs.survey import resolved, survey


@each_way
def test_a_library_trains_on_the_device_with_every_sum_in_order(options):
    with FakeCuda() as gpu:
        growth = grow(**TINY | options, device="cuda")
        assert growth.skills.weights[0].is_cuda and growth.samples.is_cuda
    assert growth.skills.weights[0].isfinite().all()
    assert gpu.unordered == 0
    assert not torch.are_deterministic_algorithms_enabled()


@pytest.mark.parametrize(("env", "copies_a_step"), [("wurl/FreeRun-v0", 0), ("Ant-v5", 1), (ROBOT, 1)])
def test_only_a_simulator_on_the_cpu_makes_the_host_wait(env, copies_a_step):
    with FakeCuda() as gpu:
        growth = Growth(resolved(Pretraining.parse(TINY | {"env": env, "device": "cuda", "steering": "none"})))
        stage = growth._next_stage()
        behaviour = stage.learner.behaviour(0.5)
        gpu.waits.clear()
        rollout = growth.collector.collect(behaviour, 5)
        assert gpu.waits.total() == 5 * copies_a_step
        rewarded = stage.objective(rollout, growth.samples, 0.5)
        gpu.waits.clear()
        stage.learner.update(rewarded.rollout, behaviour, 0.5)
        assert gpu.waits.total() == 0


def test_a_library_from_a_gpu_is_registered_and_grows_on_a_cpu_within_its_budget():
    with FakeCuda():
        execute(Pretraining.parse(TINY | {"name": "from-gpu", "device": "cuda", "simulations": 8192, "episodes": 3}))
    assert execute(Extending(library="from-gpu", steps=20_000, episodes=3))["steps"] < 22_000


@pytest.mark.parametrize("name", ["sliced_wasserstein", "projected_wasserstein", "amortized_credit"])
def test_estimators_never_leave_the_device(name):
    with FakeCuda() as gpu:
        x, y = torch.randn(3, 1, 50, 4, device="cuda"), torch.randn(2, 31, 4, device="cuda")
        estimate = getattr(estimators, name)
        estimate(x, y, generator=torch.Generator("cuda"))  # the plan for these sizes is uploaded once
        gpu.waits.clear()
        assert estimate(x, y, generator=torch.Generator("cuda")).is_cuda
        assert gpu.waits.total() == 0


@pytest.mark.parametrize("env", ["wurl/FreeRun-v0", "wurl/TreeMaze-v0", "Ant-v5"])
def test_a_config_is_the_same_on_any_machine(env, monkeypatch):
    def planned():
        rows = cells(Comparing(env=env, methods="apwd,diayn,plain-es", seeds=1), survey(env, {}))
        return resolved(Pretraining(env=env)), [cell.options for cell in rows]

    here = planned()
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: set(range(16)))
    with FakeCuda():
        assert planned() == here


def test_auto_takes_a_gpu_only_if_it_works_and_the_run_is_large():
    def device(**options):
        return Growth(resolved(Pretraining(**options))).device.type

    with FakeCuda():
        assert (device(), device(simulations=8192)) == ("cpu", "cuda")
    with FakeCuda(has_kernels=False):
        assert device(simulations=8192) == "cpu"
        with pytest.raises(wurl.WurlError, match="no kernel image"):
            device(device="cuda")


def test_cells_can_be_planned_for_a_gpu_that_only_a_clusters_workers_have():
    options = Comparing(methods="apwd", seeds=2, device="cuda:63", cluster="tcp://127.0.0.1:1")
    assert [cell.options.device for cell in cells(options, survey(options.env, {}))] == ["cuda:63"] * 2
