"""A progress bar on stderr, and the learning curves behind it."""

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

if TYPE_CHECKING:
    from wurl.skills.learners.base import Diagnostics
    from wurl.skills.training.budget import Budget

CURVE_POINTS = 200
DIAGNOSTIC_POINTS = 50
SEND_SECONDS = 5

Point = tuple[str, float, int]  # a metric's name, its value and its step

stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class Monitor:
    """The curves go to `send` every few seconds, on the side: training neither waits for that nor fails with it."""

    def __init__(self, metric: str, budget: "Budget", points: list[Point], send: Callable[[list[Point]], None]) -> None:
        """`metric` is the diagnostic that the bar shows. New points are added to `points`."""
        self.metric = metric
        self.budget = budget
        self.points = points
        self.counts = Counter(name for name, *_ in points)
        self.send = send
        self.sender = ThreadPoolExecutor(1)
        self.sending: Future | None = None
        self.sent_at = time.monotonic()
        text = [TextColumn(field, markup=False) for field in ("{task.description}", "{task.fields[note]}")]
        columns = text[0], BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), text[1]
        self.bars = Progress(*columns, console=stderr, refresh_per_second=4, redirect_stdout=False)
        self.bar = self.bars.add_task("", total=1, note="")

    def __enter__(self) -> Self:
        self.bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.sender.shutdown()
        self.bars.stop()

    def label(self, text: str) -> None:
        self.bars.update(self.bar, description=text)

    def log(self, diagnostics: "Diagnostics") -> None:
        progress = self.budget.progress
        note = f"{self.budget.steps:,} steps"
        if self.metric in diagnostics:
            note += f", {self.metric} about {float(diagnostics[self.metric]):.3g} in training"
        self.bars.update(self.bar, completed=min(progress, 0.999), note=note)
        for key, value in diagnostics.items():
            name = key if "/" in key else f"training/{key}"
            if progress * (CURVE_POINTS if key == self.metric else DIAGNOSTIC_POINTS) >= self.counts[name]:
                self.counts[name] += 1
                self.points.append((name, float(value), self.budget.steps))
        if time.monotonic() > self.sent_at + SEND_SECONDS and (not self.sending or self.sending.done()):
            self.sending = self.sender.submit(self.send, list(self.points))
            self.sent_at = time.monotonic()

    def finish(self, score: str, value: float) -> None:
        """The bar ends on the exported file's own score, in place of the estimate."""
        self.bars.update(self.bar, completed=1, note=f"{self.budget.steps:,} steps, {score} {value:.5g}")
