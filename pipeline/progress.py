"""Progress bars on stderr, and the learning curve behind them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from wurl.skills.budget import Budget

CURVE_POINTS = 200

stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def tracking(
    title: str, metric: str, budget: Budget, curve: list[tuple[str, float, int]]
) -> Iterator[Callable[..., None]]:
    """Yields `report(value, label)`, which moves the bar along the budget and now and then adds to `curve`."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(
        *columns, TextColumn("{task.fields[note]}"), console=console, refresh_per_second=4, redirect_stdout=False
    ) as bars:
        bar = bars.add_task(title, total=1, note="")

        def report(value: float, label: str = title) -> None:
            note = f"{budget.steps:,} steps, {metric} {value:.4g}"
            bars.update(bar, completed=min(budget.progress, 0.999), description=label, note=note)
            if budget.progress * CURVE_POINTS >= len(curve):
                curve.append((f"training/{metric}", value, budget.steps))

        yield report
        bars.update(bar, completed=1, description=title)
