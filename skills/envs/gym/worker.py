"""A shard in a process of its own. This imports no torch, so workers start fast."""

import atexit
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from wurl.errors import WurlError
from wurl.processes import Child, ChildDiedError
from wurl.skills.envs.gym.shard import Shard

_shard: Shard  # in a worker's process


class Here:
    """A shard in this process, with a worker's methods."""

    def __init__(self, *arguments: Any) -> None:
        self.shard = Shard(*arguments)

    def send(self, method: str, argument: Any) -> None:
        self.call = partial(getattr(self.shard, method), argument)

    def receive(self) -> np.ndarray:
        return np.array(self.call())

    def close(self) -> None:
        self.shard.close()


class Worker:
    """`send` calls a method of the shard, and `receive` waits for its rows."""

    def __init__(self, name: str, *arguments: Any) -> None:
        self.name = name
        self.child = Child()
        self.process = self.child.process
        self.starting = True
        self.child.send(_make_shard, gymnasium.registry.get(name), name, *arguments)

    def send(self, method: str, argument: Any) -> None:
        self.child.send(_call_shard, method, argument)

    def receive(self) -> np.ndarray:
        try:
            if self.starting:  # waiting only now lets all workers start at once
                self.child.receive()
                self.starting = False
            return self.child.receive()
        except ChildDiedError as error:
            raise WurlError(f"a process that was stepping {self.name} died") from error

    def close(self) -> None:
        self.child.close(grace=5)


def _make_shard(spec: EnvSpec | None, name: str, *arguments: Any) -> None:
    global _shard
    if spec:  # the parent may have registered it in a script
        gymnasium.registry[name] = spec
    _shard = Shard(name, *arguments)
    atexit.register(_shard.close)


def _call_shard(method: str, argument: Any) -> np.ndarray:
    return np.array(getattr(_shard, method)(argument))
