"""What the benchmarks share: their flags, a store of their own, and Markdown tables."""

import argparse
import os
import platform
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import wurl
from wurl.skills.config.options import Pretraining

SEEDS = [101, 102, 103]  # never used for tuning
FIVE_SEEDS = [*SEEDS, 104, 105]


def parser(about: str | None, rows: Iterable[str]) -> argparse.ArgumentParser:
    names = list(rows)
    flags = argparse.ArgumentParser(description=about)
    flags.add_argument("--rows", nargs="+", choices=names, default=names)
    flags.add_argument("--seeds", type=int, help="how many, from 101 on, in place of each row's own number")
    flags.add_argument("--first", type=int, default=0, help="how many of them to skip, where runs are shared out")
    flags.add_argument("--minutes", type=float, help="in place of each row's own budget")
    flags.add_argument("--steps", type=int, help="likewise")
    return flags


def arguments(about: str | None, rows: Iterable[str]) -> argparse.Namespace:
    return parser(about, rows).parse_args()


def compare(row: str, chosen: argparse.Namespace, **options: Any) -> dict[str, Any]:
    """One `wurl compare`, with one core for each cell. Its table and plots go to results/ROW."""
    options = {"seeds": len(FIVE_SEEDS)} | options | ({"seeds": chosen.seeds} if chosen.seeds else {})
    if chosen.minutes or chosen.steps:
        options |= {"minutes": chosen.minutes, "steps": chosen.steps}
    workers = len(os.sched_getaffinity(0))
    result = wurl.compare(name=row, seed=SEEDS[0], output=f"results/{row}", workers=workers, **options)
    print(Path(result["output"], "table.md").read_text("utf-8"), flush=True)
    return result


def by_method(result: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """The cells that finished."""
    done = [cell for cell in result["cells"] if not cell["error"]]
    return {row["method"]: [cell for cell in done if cell["method"] == row["method"]] for row in result["table"]}


def returns(cells: list[dict[str, Any]]) -> str:
    return ", ".join(f"{cell['scores']['return']:.0f}" for cell in cells)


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


def training_rate(config: Pretraining) -> float:
    """Steps a second, updates included."""
    from wurl.skills.discovery.growth import Growth

    growth = Growth(config)
    while not growth.done:
        growth.train_stage()
    growth.collector.env.close()
    return growth.budget.steps / growth.budget.seconds


def bare_ant_rate(config: Pretraining, steps: int, repeats: int) -> float:
    """Physics alone, with actions as large as at the start of training, since contacts set the cost."""
    from mujoco.batch import Batch

    from wurl.skills.envs.mujoco.bodies import Ant

    batch, rng = Batch(Ant(1, 0).model, config.simulations), np.random.default_rng(0)

    def episode() -> None:
        batch.reset()
        for _ in range(steps):
            batch.ctrl = rng.normal(0, config.first_noise, batch.ctrl.shape)
            batch.step(nstep=Ant.frame_skip)

    return steps * config.simulations / best_time(episode, repeats)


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
