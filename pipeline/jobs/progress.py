"""Progress bars on stderr, and the learning curve behind them."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from wurl.skills.training.budget import Budget

CURVE_POINTS = 200
SEND_SECONDS = 5

Point = tuple[float, int]  # a value and its step

stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def tracking(
    title: str, metric: str, budget: Budget, curve: list[Point], send: Callable[[list[Point]], None]
) -> Iterator[Callable[..., None]]:
    """Yields `report(value, label)`, which moves the bar along the budget and now and then adds to `curve`.

    The curve so far goes to `send` every few seconds, on the side: training neither waits for that nor fails with it.
    """
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    console = Console(stderr=True, quiet=stderr.quiet)
    bars = Progress(
        *columns, TextColumn("{task.fields[note]}"), console=console, refresh_per_second=4, redirect_stdout=False
    )
    sending: Future | None = None
    sent_at = time.monotonic()
    with bars, ThreadPoolExecutor(1) as sender:
        bar = bars.add_task(title, total=1, note="")

        def report(value: float, label: str = title) -> None:
            nonlocal sending, sent_at
            note = f"{budget.steps:,} steps, {metric} {value:.4g}"
            bars.update(bar, completed=min(budget.progress, 0.999), description=label, note=note)
            if budget.progress * CURVE_POINTS >= len(curve):
                curve.append((value, budget.steps))
            if time.monotonic() > sent_at + SEND_SECONDS and (not sending or sending.done()):
                sending, sent_at = sender.submit(send, list(curve)), time.monotonic()

        yield report
        bars.update(bar, completed=1, description=title)
