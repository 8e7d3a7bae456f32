"""How long training may go on."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from wurl.skills.options import Training


class Budget:
    """Environment steps, or seconds inside `running`."""

    def __init__(self, options: Training) -> None:
        self.allowed_steps, self.allowed_seconds = options.steps, 60 * (options.minutes or 0)
        self.steps = 0
        self._spent = 0.0
        self._since: float | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        self._since = time.perf_counter()
        try:
            yield
        finally:
            self._spent, self._since = self.seconds, None

    @property
    def seconds(self) -> float:
        return self._spent + (0 if self._since is None else time.perf_counter() - self._since)

    @property
    def progress(self) -> float:
        """The share that is spent, from 0 to 1."""
        return min(1, self.steps / self.allowed_steps if self.allowed_steps else self.seconds / self.allowed_seconds)

    def until(self, end: float) -> Iterator[float]:
        """How much of the way from now to the share `end` is done, once at least and then until it all is."""
        start = self.progress
        yield 0
        while (now := self.progress) < end:
            yield (now - start) / (end - start)
