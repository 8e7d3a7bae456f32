"""How long training may go on."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from wurl.skills.config.options import Training


class Budget:
    """Environment steps, or seconds inside `running`."""

    def __init__(self, options: Training) -> None:
        self.allowed_steps, self.allowed_seconds = options.steps, 60 * (options.minutes or 0)
        self.steps = 0
        self._spent = 0.0
        self._since: float | None = None
        # Loops call this wherever all their state is in attributes, so that a snapshot could resume them.
        self.at_rest: Callable[[], None] = lambda: None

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

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self.steps, "seconds": self.seconds}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.steps, self._spent = saved["steps"], saved["seconds"]


class Span:
    """The budget up to the share `end`, from when it is first iterated. Iterating again carries on."""

    def __init__(self, budget: Budget, end: float) -> None:
        self.budget, self.end = budget, end
        self.start: float | None = None

    def __iter__(self) -> Iterator[float]:
        """How much of the way is done, once at least and then until it all is."""
        if self.start is None:
            self.start = self.budget.progress
            yield 0
        while (now := self.budget.progress) < self.end:
            yield (now - self.start) / (self.end - self.start)
