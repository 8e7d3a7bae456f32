"""Any Gymnasium environment, on as many cores as its step is worth."""

import math
import multiprocessing
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from wurl.errors import WurlError
from wurl.processes import usable_cores
from wurl.skills.envs.base import BatchEnv, Outcome, unbounded
from wurl.skills.envs.gym.flat import make_flat
from wurl.skills.envs.gym.shard import Shard, measure
from wurl.skills.envs.gym.worker import Worker

POSITION = {"info:x_position": "x", "info:y_position": "y"}  # as Gymnasium's MuJoCo tasks give it
WORTH_A_PROCESS = 1.5e-3  # seconds of stepping for each message to it


class VectorEnv(BatchEnv):
    """Observations are flattened. Each simulation has its own seed, so the number of processes changes no result."""

    def __init__(self, name: str, kwargs: dict[str, Any], size: int, seed: int, measures: Sequence[str]) -> None:
        super().__init__(size, seed)
        self.name, self.workers = name, list[Worker]()
        values, seconds = self._study(kwargs, measures)
        # A daemon, such as Dask's worker, may have no children.
        cores = 1 if multiprocessing.current_process().daemon else len(usable_cores())
        self.share = math.ceil(size / max(1, min(cores, int(size * seconds / WORTH_A_PROCESS))))
        if self.share < size and not self._hire(kwargs, values):
            for worker in self.workers:
                worker.close()
            self.share, self.workers = size, []
        self.shard = Shard(name, kwargs, self.share, values)
        self.reseed()

    def _study(self, kwargs: dict[str, Any], measures: Sequence[str]) -> tuple[dict[str, np.ndarray], float]:
        """Each measure's value after one step of a spare copy, and the seconds that a step takes."""
        with make_flat(self.name, kwargs) as env:
            actions, info = env.action_space, env.reset(seed=0)[1]
            assert isinstance(actions, spaces.Box)
            self.middle = ((actions.low + actions.high) / 2).astype(actions.dtype)
            position = [name for name in POSITION if name.removeprefix("info:") in info]
            times = []
            for _ in range(2):
                env.reset(seed=0)
                start, info = time.perf_counter(), env.step(self.middle)[4]
                times.append(time.perf_counter() - start)
            values = {name: measure(env, info, name) for name in (*position, *measures)}
            self.spec, period = env.spec, getattr(env.unwrapped, "dt", None)
            self.column_names = list(env.metadata["column_names"])
            self.action_space = spaces.Box(_inward(actions.low, np.inf), _inward(actions.high, -np.inf))
        width = len(self.column_names)
        for name, value in values.items():
            self.column_names += [f"{name}[{column}]" for column in range(len(value))]
        self.control_period = float(period) if isinstance(period, float) else None
        self.observation_space, self.position_columns = unbounded(width), range(width, width + len(position))
        return values, min(times)

    def _hire(self, kwargs: dict[str, Any], values: dict[str, np.ndarray]) -> bool:
        """False if the environment cannot be made in another process, or differs there, as after a monkeypatch."""

        def trial(send: Any, receive: Any) -> np.ndarray:
            for message in (("reset", {0: 0}), ("step", self.middle[None])):
                answer = receive(send(*message))
            return answer[0]

        spare = Shard(self.name, kwargs, 1, values)
        try:
            for first in range(self.share, self.size, self.share):
                self.workers.append(Worker(self.name, kwargs, min(self.share, self.size - first), values))
            here, again = (trial(lambda method, given: getattr(spare, method)(given), list) for _ in range(2))
            there = trial(self.workers[0].send, lambda _: self.workers[0].receive())
        except Exception:  # whatever is wrong with the environment itself shows again in this process
            return False
        finally:
            spare.close()
        return np.array_equal(here, there) or not np.array_equal(here, again)

    def _ask(self, method: str, parts: list[Any]) -> np.ndarray:
        busy = [(worker, part) for worker, part in zip(self.workers, parts[1:], strict=True) if len(part)]
        for worker, part in busy:
            worker.send(method, part)
        rows = np.array(getattr(self.shard, method)(parts[0]) + [row for own, _ in busy for row in own.receive()])
        if not (finite := np.isfinite(rows[:, : len(self.column_names)]).all(0)).all():
            column = finite.argmin()
            place = (
                f"column {column} of its observation" if column < self.observation_size else self.column_names[column]
            )
            raise WurlError(f"{self.name} returned NaN or infinity in {place}")
        return rows

    def _start(self, seeds: dict[int, int | None]) -> Tensor:
        parts: list[dict[int, int | None]] = [{} for _ in range(1 + len(self.workers))]
        for row, seed in seeds.items():
            parts[row // self.share][row % self.share] = seed
        return self._tensor(self._ask("reset", parts))

    def _reset(self, rows: Tensor) -> None:
        if ids := rows.nonzero().flatten().tolist():
            self.state = self.state.index_put((rows,), self._start(dict.fromkeys(ids)))

    def reseed(self) -> None:
        self.state = self._start(dict(enumerate(self.rng.integers(2**31, size=self.size).tolist())))

    def reset_like(self, leaders: np.ndarray) -> None:
        distinct, groups = np.unique(leaders, return_inverse=True)
        seeds = self.rng.integers(2**31, size=len(distinct))[groups].tolist()
        self.state, self.age = self._start(dict(enumerate(seeds))), torch.zeros_like(self.age)

    def _step(self, action: Tensor) -> Outcome:
        actions = action.cpu().numpy().astype(self.middle.dtype)
        rows = self._tensor(self._ask("step", np.split(actions, range(self.share, self.size, self.share))))
        self.state, ended = rows[:, :-3], rows[:, -2] != 0
        return Outcome(rows[:, -3], ended, rows[:, -1] != 0, ended, self.one_step)

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        """Gymnasium has no way to restore an episode, so new ones start."""
        super().load_state_dict(saved)
        self.reset()

    def close(self) -> None:
        for worker in self.workers:
            worker.close()
        self.shard.close()


def _inward(bound: np.ndarray, inside: float) -> np.ndarray:
    """The bound in float32, never rounded to outside the range."""
    near = bound.astype(np.float32)
    return np.where(np.sign(bound - near) == np.sign(inside), np.nextafter(near, np.float32(inside)), near)
