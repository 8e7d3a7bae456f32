"""The one training loop: for skills, controllers, ES and TRPO alike."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import torch

from wurl.skills.envs.base import BatchEnv
from wurl.skills.envs.rollout import Rollout
from wurl.skills.learners.base import Behaviour, Diagnostics, Learner
from wurl.skills.training.budget import Budget

OVERLAPPED = 24  # rollouts in a row, after which the updates catch up and a checkpoint may be written

Gather = Callable[[Behaviour, float], tuple[Rollout, Diagnostics]]  # a rewarded rollout, for a progress from 0 to 1
Log = Callable[[Diagnostics], None]


def no_log(diagnostics: Diagnostics) -> None:
    pass


def train(
    learner: Learner, env: BatchEnv, budget: Budget, gather: Gather, schedule: Iterable[float], draft: float, log: Log
) -> None:
    """One rollout and one update for each progress in `schedule`, on coarse physics until that reaches `draft`.

    Where the simulator releases the GIL, each update runs beside the next rollout, which is then one update behind.
    """
    schedule = iter(schedule)
    in_a_row = OVERLAPPED if env.releases_gil and learner.overlaps else 1
    rate = Rate(budget)
    with ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(torch.get_num_threads(),)) as pool:
        while True:
            pending: tuple[Rollout, Behaviour, float] | None = None
            measured: Diagnostics = {}
            for progress in islice(schedule, in_a_row):
                env.use_draft_physics(progress < draft)
                behaviour = learner.behaviour(progress)
                update = pool.submit(learner.update, *pending) if pending else None
                rollout, latest = gather(behaviour, progress)
                if update:
                    log(measured | update.result())
                pending = rollout, behaviour, progress
                measured = latest | {"steps_per_second": rate()}
            if not pending:
                break
            log(measured | learner.update(*pending))
            budget.at_rest()
    env.use_draft_physics(False)


class Rate:
    """Steps a second since the last call."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.mark = budget.steps, time.perf_counter()

    def __call__(self) -> float:
        steps, then = self.mark
        self.mark = self.budget.steps, time.perf_counter()
        return (self.mark[0] - steps) / (self.mark[1] - then)
