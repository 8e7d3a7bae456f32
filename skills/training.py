"""The loop that alternates rollouts and updates, for skills and controllers alike."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch
from torch import Tensor

from wurl.skills.collector import Rollout
from wurl.skills.envs.base import BatchEnv
from wurl.skills.learners.ppo import PPO, Behaviour


@contextmanager
def few_torch_threads() -> Iterator[None]:
    """Networks this small gain little from threads, and idle ones spin on the cores that physics needs."""
    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, threads // 4))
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


def train(learner: PPO, env: BatchEnv, gather: Callable[[Behaviour], Rollout], schedule: Iterable[float]) -> None:
    """One rollout and one update for each progress, from 0 to 1, in `schedule`.

    Where the simulator releases the GIL, each update runs beside the next rollout, which is then one update behind.
    """
    waiting = None
    with ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(torch.get_num_threads(),)) as pool:
        for progress in schedule:
            env.use_draft_physics(progress < learner.options.draft)
            behaviour = learner.behaviour(progress)
            if not env.releases_gil:
                learner.update(gather(behaviour), behaviour)
                continue
            update = pool.submit(learner.update, *waiting) if waiting else None
            waiting = gather(behaviour), behaviour
            if update:
                update.result()
    if waiting:
        learner.update(*waiting)
    env.use_draft_physics(False)
