"""The helper behind every child process."""

import os
import subprocess
import sys
import time

import loky.backend.context
import psutil
import pytest
from conftest import wait_for

from wurl.errors import WurlError
from wurl.pipeline.compare.options import Comparing
from wurl.pipeline.compare.workers import workers_for
from wurl.processes import Child, ChildDiedError, ChildError, has_ended, process_tag, usable_cores


def test_a_child_answers_survives_errors_and_reports_its_death(tmp_path):
    def refuse():
        raise WurlError("no")

    with Child(log=tmp_path / "log") as child:
        assert child.call(lambda given: print("noise", flush=True) or given, {1: float("inf")}) == {1: float("inf")}
        with pytest.raises(WurlError, match="no"):
            child.call(refuse)
        with pytest.raises(ChildError, match="ZeroDivisionError"):
            child.call(lambda: 1 / 0)
        with pytest.raises(ChildDiedError):
            child.call(os._exit, 1)
    assert (tmp_path / "log").read_text() == "noise\n"


def test_closing_stops_a_busy_child_and_what_it_started():
    with Child() as child:
        grandchild = child.call(lambda: subprocess.Popen(["sleep", "100"]).pid)
        child.send(time.sleep, 100)
    assert has_ended(process_tag(child.process.pid, time.time()))
    assert has_ended(process_tag(grandchild, time.time()))


def test_a_busy_child_ends_with_its_killed_parent():
    program = """
import subprocess, time
from wurl.processes import Child
child = Child()
child.call(lambda: subprocess.Popen(["sleep", "100"]).pid)
child.send(time.sleep, 100)
print(flush=True)
time.sleep(100)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        family = [process_tag(own.pid, time.time()) for own in psutil.Process(parent.pid).children(recursive=True)]
        parent.kill()
        wait_for(lambda: all(map(has_ended, family)), 20)
    assert len(family) == 2


def test_a_process_id_that_is_used_again_is_another_process():
    assert not has_ended(process_tag())
    assert has_ended(process_tag(os.getpid(), psutil.Process().create_time() - 60))
    assert not has_ended("another-machine 99999999 0")


@pytest.mark.parametrize(
    "files",
    [{"cpu.max": "250000 100000"}, {"cpu/cpu.cfs_quota_us": "250000", "cpu/cpu.cfs_period_us": "100000"}],
)
def test_cores_respect_a_cgroups_quota(files, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    def moved(function):
        return lambda path, *rest: function(str(path).replace("/sys/fs/cgroup", str(tmp_path)), *rest)

    monkeypatch.setattr(os, "cpu_count", lambda: 16)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(8, 16)))
    monkeypatch.setattr(os.path, "exists", moved(os.path.exists))
    monkeypatch.setattr(loky.backend.context, "open", moved(open), raising=False)
    assert usable_cores() == [8, 9, 10]


def test_compares_workers_keep_to_their_share_and_are_replaced_after_a_crash(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "64")
    count = min(2, len(usable_cores()))
    share = len(usable_cores()) // count
    with workers_for(Comparing.parse({"workers": count}), 10) as workers:
        with pytest.raises(ChildDiedError):
            workers.call(os._exit, 1)
        for _ in range(count):
            assert workers.call(lambda: (len(usable_cores()), os.environ["OMP_NUM_THREADS"])) == (share, str(share))
    with pytest.raises(WurlError, match="has stopped"):
        workers.call(os.getpid)
