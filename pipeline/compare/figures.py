"""A comparison's plots: bars, trajectories side by side, and learning curves."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wurl.pipeline.cli.summaries import row_label, with_constant_actions
from wurl.pipeline.compare.table import Outcomes
from wurl.pipeline.report import plots
from wurl.registry.store import Store

BARS = {
    "dsr": "DSR",
    "nearest_wd": "WD to the nearest skill",
    "all_pairs_wd": "WD over all pairs",
    "coverage": "Cells visited",
    "return": "Return",
    "controller_return": "The controller's return",
}
CURVES = {"nearest": "Estimated WD to the nearest skill", "return": "Return", "distance": "WD to the demonstrations"}


def write(folder: Path, table: list[dict[str, Any]], outcomes: Outcomes, store: Store) -> list[Path]:
    table = [row for row in table if row["seeds"]]
    if not table:
        return []
    results = {
        row_label(row): [own["results"] for own in outcomes if own["method"] == row["method"] and own["results"]]
        for row in table
    }
    drawn = {
        "bars.png": _bars(with_constant_actions(table)),
        "trajectories.png": _trajectories(results),
        "curves.png": _curves(results, store),
    }
    for name, figure in drawn.items():
        figure.savefig(folder / name, bbox_inches="tight")
    return [folder / name for name in drawn]


def _panels(count: int, width: float, height: float, **shared: Any) -> tuple[Figure, list[Axes]]:
    columns = count if count <= 4 else math.ceil(count / math.ceil(count / 4))
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in panels[count:]:
        spare.remove()
    return figure, panels[:count]


def _bars(table: list[dict[str, Any]]) -> Figure:
    names = [name for name in BARS if any(name in row["scores"] for row in table)]
    figure, panels = _panels(len(names), 4.5, 1.2 + 0.35 * len(table), sharey=True)
    for name, axes in zip(names, panels, strict=True):
        for number, row in enumerate(table):
            if score := row["scores"].get(name):
                axes.barh(number, score["mean"], xerr=score["interval"], color=f"C{number}", capsize=3)
        axes.set_yticks(range(len(table)), list(map(row_label, table)), parse_math=False)
        axes.set(title=BARS[name], ylim=(len(table) - 0.4, -0.6))
    return figure


def _trajectories(results: dict[str, list[dict[str, Any]]]) -> Figure:
    """A library's skills for the first seed, or a policy's route for every seed."""
    figure, panels = _panels(len(results), 4, 4, sharex=True, sharey=True)
    for (method, seeds), axes in zip(results.items(), panels, strict=True):
        first = seeds[0]["model"]
        paths = [card["path"] for card in first["skills"]] or [own["model"]["route"] for own in seeds]
        plots.draw(axes, [np.array([path]) for path in paths], first["env"], first["axes"], numbered=False)
        axes.set_title(method, parse_math=False)
    return figure


def _curves(results: dict[str, list[dict[str, Any]]], store: Store) -> Figure:
    """The mean over seeds, within one standard deviation."""
    found: dict[str, dict[str, list]] = {}
    for method, seeds in results.items():
        for part, result in (pair for own in seeds for pair in own.items()):
            for name, title in CURVES.items():
                if history := store.client.get_metric_history(result["run_id"], f"training/{name}"):
                    curves = found.setdefault(BARS["controller_return"] if part == "controller" else title, {})
                    curves.setdefault(method, []).append(np.array(sorted((own.step, own.value) for own in history)).T)
    figure, panels = _panels(len(found), 6, 4)
    for (title, methods), axes in zip(found.items(), panels, strict=True):
        for method, runs in methods.items():
            steps = np.linspace(max(own[0, 0] for own in runs), min(own[0, -1] for own in runs), 100)
            values = np.array([np.interp(steps, *own) for own in runs])
            mean, spread = values.mean(0), values.std(0)
            colour = f"C{list(results).index(method)}"
            axes.plot(steps, mean, color=colour, marker="o", markevery=[-1], label=method.replace("$", r"\$"))
            axes.fill_between(steps, mean - spread, mean + spread, color=colour, alpha=0.2)
        axes.set(title=title, xlabel="Environment steps")
        axes.legend()
    return figure
