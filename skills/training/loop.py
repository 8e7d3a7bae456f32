"""The loop that alternates rollouts and updates, for skills and controllers alike."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice

import torch
from torch import Tensor

from wurl.skills.envs.base import BatchEnv
from wurl.skills.envs.rollout import Rollout
from wurl.skills.learners.base import Behaviour, Learner
from wurl.skills.training.budget import Budget
from wurl.skills.training.collector import stagger

OVERLAPPED = 24  # rollouts in a row, after which the updates catch up and the loop is at rest


@contextmanager
def torch_threads(few: bool = True) -> Iterator[None]:
    """Small networks gain little from threads, and idle ones spin on the cores that physics needs."""
    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, threads // 4) if few else threads)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class RewardScale:
    """Divides rewards by their recent root mean square, so that no setting depends on their unit."""

    typical: Tensor | None = None

    def __call__(self, reward: Tensor) -> Tensor:
        latest = reward.square().mean().sqrt() + 1e-12
        self.typical = latest if self.typical is None else self.typical.lerp(latest, 0.05).maximum(latest / 2)
        return reward / self.typical


class Returns:
    """The mean return of each simulation's last episode; until one has ended, the return at the present rate."""

    def __init__(self, env: BatchEnv) -> None:
        self.so_far, self.limit = torch.zeros(env.size), env.time_limit
        self.last = torch.full((env.size,), torch.nan)

    def stagger(self, env: BatchEnv) -> None:
        """Put the simulations out of step. The episodes that this cuts short do not count."""
        stagger(env)
        self.so_far = torch.where(env.age > 0, torch.nan, 0)

    def __call__(self, rewards: Tensor, rollout: Rollout) -> float:
        for reward, done in zip(rewards.T, rollout.done.T, strict=True):
            self.so_far = self.so_far + reward
            self.last = torch.where(done, self.so_far, self.last)
            self.so_far = self.so_far.masked_fill(done, 0)
        if self.last.isnan().all():
            return float(rewards.sum() / rollout.duration.sum()) * self.limit
        return float(self.last.nanmean())


def train(
    learner: Learner, env: BatchEnv, budget: Budget, gather: Callable[[Behaviour], Rollout], schedule: Iterable[float]
) -> None:
    """One rollout and one update for each progress, from 0 to 1, in `schedule`.

    Where the simulator releases the GIL, each update runs beside the next rollout, which is then one update behind.
    """
    schedule, in_a_row = iter(schedule), OVERLAPPED if env.releases_gil and learner.beside_rollouts else 1
    with ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(torch.get_num_threads(),)) as pool:
        while True:
            waiting: tuple[Rollout, Behaviour] | None = None
            for progress in islice(schedule, in_a_row):
                env.use_draft_physics(progress < learner.options.draft)
                behaviour = learner.behaviour(progress)
                update = pool.submit(learner.update, *waiting) if waiting else None
                waiting = gather(behaviour), behaviour
                if update:
                    update.result()
            if not waiting:
                break
            learner.update(*waiting)
            budget.at_rest()
    env.use_draft_physics(False)
