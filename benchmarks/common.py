"""What the benchmarks share: their flags, a store of their own, and Markdown tables."""

import argparse
import os
import platform
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

SEEDS = [101, 102, 103]  # never used for tuning
FIVE_SEEDS = [*SEEDS, 104, 105]


def arguments(about: str | None, rows: Iterable[str]) -> argparse.Namespace:
    names = list(rows)
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("--rows", nargs="+", choices=names, default=names)
    parser.add_argument("--seeds", nargs="+", type=int, help="by default from 101 on")
    parser.add_argument("--minutes", type=float, help="in place of each row's own budget")
    parser.add_argument("--steps", type=int, help="likewise, in the benchmarks of ES and TRPO")
    return parser.parse_args()


def runs(chosen: argparse.Namespace, rows: dict[str, dict[str, Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    for row in chosen.rows:
        minutes = chosen.minutes or rows[row]["minutes"]
        for seed in chosen.seeds or SEEDS[: 3 if minutes <= 10 else 1]:
            yield row, rows[row] | {"name": f"benchmark-{row}", "minutes": minutes, "seed": seed}


@contextmanager
def scratch_home() -> Iterator[dict[str, str]]:
    """The environment of a first run: an empty store and an empty Prefect database."""
    with tempfile.TemporaryDirectory() as folder:
        yield os.environ | {"WURL_HOME": f"{folder}/wurl", "PREFECT_HOME": f"{folder}/prefect"}


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(repeats))


class Table:
    """Prints each row as it is measured."""

    def __init__(self, *columns: str) -> None:
        print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
        self.row(*columns)
        self.row(*["---"] * len(columns))

    def row(self, *cells: object) -> None:
        texts = (
            f"{cell:,.2f}" if isinstance(cell, float) else f"{cell:,}" if isinstance(cell, int) else cell
            for cell in cells
        )
        print("|", " | ".join(map(str, texts)), "|", flush=True)
