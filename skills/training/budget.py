"""How long training may go on."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from wurl.skills.models.state import Stateful


class Budget:
    """Environment steps, or seconds inside `running`. `stretch` may add up to `overtime` more steps."""

    def __init__(self, steps: int | None, minutes: float | None, overtime: int = 0) -> None:
        self.most_steps = (steps or 0) + overtime
        self.allowed_steps = steps
        self.allowed_seconds = 60 * (minutes or 0)
        self.steps = 0
        self._spent = 0.0
        self._since: float | None = None
        # Loops call this wherever their `state_dict` is complete, so that a checkpoint could resume them.
        self.at_rest: Callable[[], None] = lambda: None

    @contextmanager
    def running(self) -> Iterator[None]:
        self._since = time.perf_counter()
        try:
            yield
        finally:
            self._spent = self.seconds
            self._since = None

    @property
    def seconds(self) -> float:
        return self._spent + (0 if self._since is None else time.perf_counter() - self._since)

    @property
    def progress(self) -> float:
        """The share that is spent, from 0 to 1."""
        return min(1, self.steps / self.allowed_steps if self.allowed_steps else self.seconds / self.allowed_seconds)

    @property
    def may_stretch(self) -> bool:
        return self.allowed_steps is not None and self.allowed_steps < self.most_steps

    def stretch(self, progress: float) -> None:
        """Grow until the steps so far are only that share."""
        self.allowed_steps = min(self.most_steps, max(self.allowed_steps or 0, round(self.steps / progress)))

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self.steps, "seconds": self.seconds, "allowed_steps": self.allowed_steps}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.steps = saved["steps"]
        self.allowed_steps = saved["allowed_steps"]
        self._spent = saved["seconds"]


class Span(Stateful):
    """The budget up to the share `end`, from when it is first iterated. Iterating again carries on."""

    saved = ("start", "end")

    def __init__(self, budget: Budget, end: float) -> None:
        self.budget = budget
        self.end = end
        self.start: float | None = None

    def __iter__(self) -> Iterator[float]:
        """How much of the way is done, once at least and then until it all is."""
        if self.start is None:
            self.start = self.budget.progress
            yield 0
        while (now := self.budget.progress) < self.end:
            yield (now - self.start) / (self.end - self.start)
