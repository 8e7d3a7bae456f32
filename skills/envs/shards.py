"""Copies of a Gymnasium environment, in this process or in another. This imports no torch, so workers start fast."""

import traceback
from contextlib import suppress
from typing import Any

import gymnasium
import numpy as np

from wurl.errors import WurlError
from wurl.skills.envs.flat import make_flat


class Shard:
    """A row is an observation, then the `measures` (info:KEY or body:NAME). Nothing resets by itself."""

    def __init__(self, name: str, kwargs: dict[str, Any], size: int, measures: dict[str, Any]) -> None:
        """Each measure comes with the value that stands in where a reset's info has none."""
        self.name, self.measures, self.envs = name, measures, [make_flat(name, kwargs) for _ in range(size)]

    def reset(self, seeds: dict[int, int | None]) -> list[np.ndarray]:
        return [
            self._row(self.envs[row], *self.envs[row].reset(seed=seed), self.measures) for row, seed in seeds.items()
        ]

    def step(self, actions: np.ndarray) -> list[np.ndarray]:
        """Rows that end with the reward, terminated and truncated."""
        rows = []
        for env, action in zip(self.envs, actions, strict=False):
            observation, *outcome, info = env.step(action)
            rows.append(self._row(env, observation, info, {}, *outcome))
        return rows

    def _row(self, env: gymnasium.Env, seen: Any, info: dict, otherwise: dict, *outcome: Any) -> np.ndarray:
        measured = [measure(env, info, name, otherwise.get(name)) for name in self.measures]
        return np.concatenate([seen, *measured, *outcome], axis=None, dtype=np.float32)

    def close(self) -> None:
        for env in self.envs:
            env.close()


def measure(env: Any, info: dict[str, Any], name: str, otherwise: Any = None) -> np.ndarray:
    source, _, key = name.partition(":")
    if source == "body":
        try:
            return np.array(env.unwrapped.data.body(key).xpos)
        except (AttributeError, KeyError) as error:
            raise WurlError(f"features names {name}, which needs a MuJoCo model with that body: {error}") from error
    if key not in info and otherwise is None:
        raise WurlError(f"features names {name}, but a step's info holds {', '.join(map(str, info)) or 'nothing'}")
    try:
        return np.array(info.get(key, otherwise), np.float64).ravel()
    except (TypeError, ValueError) as error:
        raise WurlError(f"features names {name}, which holds {info[key]!r} rather than numbers") from error


class Worker:
    """A `Shard` in a process of its own, which ends when this one does."""

    def __init__(self, name: str, *arguments: Any) -> None:
        from loky.backend import get_context  # it starts a fresh Python, and can send classes from a script
        from loky.backend.reduction import dumps

        context = get_context("loky")
        self.name, (self.pipe, theirs) = name, context.Pipe()
        order = bytes(dumps((gymnasium.registry.get(name), name, *arguments)))
        self.process = context.Process(target=_serve, args=(theirs, order), daemon=True)
        self.process.start()
        theirs.close()

    def send(self, method: str, argument: Any) -> None:
        with suppress(OSError):  # `receive` reports it
            self.pipe.send((method, argument))

    def receive(self) -> list[np.ndarray]:
        try:
            answer = self.pipe.recv()
        except (EOFError, OSError) as error:
            raise WurlError(f"a process that was stepping {self.name} died") from error
        if isinstance(answer, Exception):
            raise answer
        return list(answer)

    def close(self) -> None:
        self.pipe.close()
        self.process.join(5)


def _serve(pipe: Any, order: bytes) -> None:
    import pickle

    shard = None
    with suppress(EOFError, OSError, KeyboardInterrupt):
        while True:
            method, argument = pipe.recv()
            try:
                if not shard:
                    spec, name, *arguments = pickle.loads(order)
                    gymnasium.registry.update({name: spec} if spec else {})
                    shard = Shard(name, *arguments)
                answer: Any = np.array(getattr(shard, method)(argument))
            except Exception as error:
                answer = error if isinstance(error, WurlError) else RuntimeError(traceback.format_exc())
            pipe.send(answer)
    if shard:
        shard.close()
