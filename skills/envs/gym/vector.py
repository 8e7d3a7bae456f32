"""Any Gymnasium environment, on as many cores as its step is worth."""

import math
import multiprocessing
import pickle
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from wurl.errors import WurlError
from wurl.processes import usable_cores
from wurl.skills.envs.base import BatchEnv, Outcome, named_columns, unbounded
from wurl.skills.envs.gym.flat import make_flat
from wurl.skills.envs.gym.seeding import global_state
from wurl.skills.envs.gym.shard import Shard, measure
from wurl.skills.envs.gym.worker import Here, Worker

POSITION = {"info:x_position": "x", "info:y_position": "y"}  # as Gymnasium's MuJoCo tasks give it
WORTH_A_PROCESS = 1.5e-3  # seconds of stepping for each message to it
WORTH_IT_IN_TRAINING = 4e-4  # which is long enough to repay its start


class VectorEnv(BatchEnv):
    """Observations are flattened. Each simulation has its own seed, so the number of processes changes no result."""

    def __init__(
        self, name: str, kwargs: dict[str, Any], size: int, seed: int, measures: Sequence[str], aside: bool = False
    ) -> None:
        """With `aside`, this process steps none itself if it can help it, and so is free to learn meanwhile."""
        super().__init__(size, seed)
        self.name = name
        self.releases_gil = aside
        self.workers: list[Worker] = []
        with make_flat(name, kwargs) as spare:
            seconds = self._try_out(spare, measures)
            self._describe(spare)
        self.shard_arguments = name, kwargs, self.measures, self.resting_reward
        # A daemon, such as Dask's worker, may have no children.
        cores = 1 if multiprocessing.current_process().daemon else len(usable_cores())
        processes = max(1, min(cores, int(size * seconds / (WORTH_IT_IN_TRAINING if aside else WORTH_A_PROCESS))))
        self.share = math.ceil(size / processes)
        own = 0 if aside and cores > 1 else self.share
        if own < size and not self._start_workers(own):
            for worker in self.workers:
                worker.close()
            self.workers = []
            self.share = own = size
        self.shards: list[Here | Worker] = [Here(*self.shard_arguments, own)] if own else []
        self.shards += self.workers
        self.reseed()

    @property
    def first_env(self) -> gymnasium.Env:
        """Unless it was made `aside`."""
        assert isinstance(self.shards[0], Here)
        return self.shards[0].shard.envs[0]

    def _try_out(self, env: gymnasium.Env, measures: Sequence[str]) -> float:
        """Take one step at rest, twice from the same seed. The result is the seconds that it takes."""
        actions = env.action_space
        assert isinstance(actions, spaces.Box)
        self.action_space = spaces.Box(_inward(actions.low, np.inf), _inward(actions.high, -np.inf))
        self.middle = ((actions.low + actions.high) / 2).astype(actions.dtype)
        before = pickle.dumps(global_state())
        times = []
        results = []
        for _ in range(2):
            env.reset(seed=0)
            start = time.perf_counter()
            observation, reward, _, _, info = env.step(self.middle)
            times.append(time.perf_counter() - start)
            position = [name for name in POSITION if name.removeprefix("info:") in info]
            self.measures = {name: measure(env, info, name) for name in (*position, *measures)}
            results.append(np.concatenate([observation, *self.measures.values()]))
        self.resting_reward = float(reward)
        self.ignores_seed = not np.array_equal(results[0], results[1]) or pickle.dumps(global_state()) != before
        self.position_columns = range(len(observation), len(observation) + len(position))
        return min(times)

    def _describe(self, env: gymnasium.Env) -> None:
        self.spec = env.spec
        period = getattr(env.unwrapped, "dt", None)
        self.control_period = float(period) if isinstance(period, float) else None
        self.column_names = list(env.metadata["column_names"])
        self.observation_space = unbounded(len(self.column_names))
        self.choices = env.metadata["choices"]
        if len(achieved := named_columns(self, "achieved_goal")) in (1, 2, 3):  # maps show the first two
            self.position_columns = range(achieved[0], achieved[0] + min(2, len(achieved)))
        for name, value in self.measures.items():
            self.column_names += [f"{name}[{column}]" for column in range(len(value))]

    def _start_workers(self, own: int) -> bool:
        """False if the environment cannot be made in another process, or differs there, as after a monkeypatch."""

        def first_step() -> np.ndarray:
            spare.reset({0: 0})
            return spare.step(self.middle[None])[0]

        spare = Shard(*self.shard_arguments, 1)
        try:
            for first in range(own, self.size, self.share):
                self.workers.append(Worker(*self.shard_arguments, min(self.share, self.size - first)))
            for message in (("reset", {0: 0}), ("step", self.middle[None])):
                self.workers[0].send(*message)
                there = self.workers[0].receive()[0]
            here = first_step()
            is_as_here = partial(np.array_equal, here, equal_nan=True)  # success is NaN where it is unknown
            return is_as_here(there) or not is_as_here(first_step())
        except Exception:  # whatever is wrong with the environment itself shows again in this process
            return False
        finally:
            spare.close()

    def _ask(self, method: str, parts: list[Any]) -> Tensor:
        busy = [(shard, part) for shard, part in zip(self.shards, parts, strict=True) if len(part)]
        for shard, part in busy:
            shard.send(method, part)
        rows = np.concatenate([shard.receive() for shard, _ in busy])
        finite = np.isfinite(rows[:, : len(self.column_names)]).all(0)
        if not finite.all():
            column = finite.argmin()
            observed = column < self.observation_size
            place = f"column {column} of its observation" if observed else self.column_names[column]
            raise WurlError(f"{self.name} returned NaN or infinity in {place}")
        return self._tensor(rows)

    def _start(self, seeds: dict[int, int | None], method: str = "reset") -> Tensor:
        parts: list[dict[int, int | None]] = [{} for _ in self.shards]
        for row, seed in seeds.items():
            parts[row // self.share][row % self.share] = seed
        return self._ask(method, parts)

    def _reset(self, rows: Tensor) -> None:
        if ids := rows.nonzero().flatten().tolist():
            self.state = self.state.index_put((rows,), self._start(dict.fromkeys(ids)))

    def reseed(self) -> None:
        self.state = self._start(dict(enumerate(self.rng.integers(2**31, size=self.size).tolist())))

    def reset_like(self, leaders: np.ndarray) -> None:
        distinct, groups = np.unique(leaders, return_inverse=True)
        seeds = self.rng.integers(2**31, size=len(distinct))[groups].tolist()
        self.state = self._start(dict(enumerate(seeds)), "reset_by_force" if self.ignores_seed else "reset")
        self.age = torch.zeros_like(self.age)

    def _step(self, action: Tensor) -> Outcome:
        actions = action.cpu().numpy().astype(self.middle.dtype)
        rows = self._ask("step", np.split(actions, range(self.share, self.size, self.share)))
        self.state = rows[:, :-5]
        terminated, truncated, fallen = rows[:, -4:-1].bool().unbind(1)
        return Outcome(rows[:, -5], terminated, truncated, fallen, self.one_step, rows[:, -1])

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        """Gymnasium has no way to restore an episode, so new ones start."""
        super().load_state_dict(saved)
        self.reset()

    def close(self) -> None:
        for shard in self.shards:
            shard.close()


def _inward(bound: np.ndarray, inside: float) -> np.ndarray:
    """The bound in float32, never rounded to outside the range."""
    near = bound.astype(np.float32)
    return np.where(np.sign(bound - near) == np.sign(inside), np.nextafter(near, np.float32(inside)), near)
