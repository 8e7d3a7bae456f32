"""A shard in a process of its own. This imports no torch, so workers start fast."""

import traceback
from contextlib import suppress
from typing import Any

import gymnasium
import numpy as np

from wurl.errors import WurlError
from wurl.skills.envs.gym.shard import Shard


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
