"""Seconds through the interfaces that users call, for a small and a large input each. It fills a store of its own."""

import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from common import Table, arguments, best_time, scratch_home, training_rate

WURL = str(Path(sys.executable).with_name("wurl"))


class Slow(gymnasium.Env):
    """A plain Python environment whose step computes for about a millisecond."""

    observation_space, action_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,)), gymnasium.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.place = np.zeros(2, np.float32)
        return self.place, {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        sum(range(60_000))
        self.place = self.place + 0.1 * action
        return self.place, 0, False, False, {}


gymnasium.register("Slow-v0", Slow, max_episode_steps=100)


def command(*words: object) -> tuple[Any, float, float]:
    """What wurl prints as JSON, its seconds, and the peak gigabytes of its largest process."""
    start = time.perf_counter()
    with subprocess.Popen([WURL, *map(str, words), "--json"], stdout=subprocess.PIPE) as process:
        assert process.stdout
        output, (_, _, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    return json.loads(output), time.perf_counter() - start, usage.ru_maxrss / 2**20


def sizes() -> None:
    table = Table("Skills", "Steps", "pretrain", "Beyond training", "GB", "evaluate", "report", "Controller steps/s")
    for skills, steps in ((10, 2e6), (10, 2e6), (10, 2e7), (100, 2e7)):  # the first also makes the databases
        library, seconds, memory = command("pretrain", "--skills", skills, "--steps", int(steps), "--seed", 101)
        later = [command(*words)[1] for words in (("evaluate", "freerun"), ("report", "freerun"))]
        controller = command("train-controller", "freerun", "--steps", "2e6")[0]
        rate = round(controller["steps"] / controller["seconds"])
        table.row(skills, library["steps"], seconds, seconds - library["seconds"], memory, *later, rate)


def starts() -> None:
    command("import", Path(__file__).parents[1] / "tests/stored/format-1/library.onnx", "--name", "stored")
    command("export", "stored", "--output", "stored.onnx")
    python, table = [sys.executable, "-c"], Table("Command", "Seconds")
    for words in (
        [*python, "import wurl"],
        [WURL, "--help"],
        [*python, "import wurl; wurl.load('stored.onnx')"],
        [WURL, "list"],
        [WURL, "show", "stored"],
    ):
        table.row(" ".join(words[1:]), best_time(partial(subprocess.run, words, capture_output=True, check=True), 5))


def rates() -> None:
    from wurl.skills.config.options import Pretraining
    from wurl.skills.envs.survey import resolved

    table = Table("Training", "Steps a second")
    runs = [{"method": method, "skills": 2, "per_stage": 2} for method in ("apwd", "pwd", "tf1", "tf2")]
    runs += [{"method": method, "per_stage": 10} for method in ("apwd", "pwd", "diayn", "dads", "metra")]
    runs += [{"features": "learned"}, {"learner": "sac", "per_stage": 10, "steps": 50_000}]
    for options in runs:
        config = resolved(Pretraining.parse({"steps": 300_000, "steering": "none", "device": "cpu"} | options))
        table.row(str(options), round(training_rate(config)))
    slow = resolved(Pretraining(env="interfaces:Slow-v0", skills=2, per_stage=2, minutes=0.1, rollout_steps=25))
    cores = os.sched_getaffinity(0)
    for used in (cores, {min(cores)}):
        os.sched_setaffinity(0, used)
        table.row(f"A slow Python environment, on {len(used)} of the cores", round(training_rate(slow)))
    os.sched_setaffinity(0, cores)


def demonstrations() -> None:
    from wurl.pipeline.jobs.demonstrations import load_demos
    from wurl.skills.config.guided import Imitating
    from wurl.skills.envs.catalog import make_env

    env, table = make_env("HalfCheetah-v5", {}, 1, 0), Table("Rows of 17 columns", "CSV", ".npz", "numpy.loadtxt")
    for episodes in (5, 200):
        states = np.random.default_rng(0).normal(size=(episodes, 1000, 17))
        rows = np.column_stack([np.arange(episodes).repeat(1000), states.reshape(-1, 17)])
        header = ",".join(["episode", *(f"obs_{column}" for column in range(17))])
        np.savetxt("demos.csv", rows, "%.8g", ",", header=header, comments="")
        np.savez("demos.npz", observations=states)
        loads = [
            partial(load_demos, Imitating(env="HalfCheetah-v5", demos=f"demos.{end}"), env) for end in ("csv", "npz")
        ]
        loads.append(partial(np.loadtxt, "demos.csv", delimiter=",", skiprows=1))
        table.row(len(rows), *(f"{best_time(load):.3f}" for load in loads))


if __name__ == "__main__":
    ROWS = {row.__name__: row for row in (starts, sizes, rates, demonstrations)}
    with scratch_home() as environment:
        os.environ.update(environment)
        (work := Path(environment["WURL_HOME"]).with_name("work")).mkdir()
        os.chdir(work)
        for row in arguments(__doc__, ROWS).rows:
            ROWS[row]()
