"""A comparison's scores, with intervals over the seeds."""

import csv
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from wurl.pipeline.cli.summaries import comparison_rows
from wurl.registry.pages import plain

Outcomes = list[dict[str, Any]]


def rows(outcomes: Outcomes) -> list[dict[str, Any]]:
    """For each method: how many seeds finished, and each score's mean and half its 95% interval (Student's t)."""
    found = []
    for method in dict.fromkeys(outcome["method"] for outcome in outcomes):
        done = [outcome["scores"] for outcome in outcomes if outcome["method"] == method and outcome["scores"]]
        names = dict.fromkeys(name for own in done for name in own)
        scores = {name: _interval([own[name] for own in done if name in own]) for name in names}
        found.append({"method": method, "seeds": len(done), "scores": scores})
    return found


def _interval(values: list[float]) -> dict[str, float | None]:
    half = float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)) if len(values) > 1 else None
    return {"mean": float(np.mean(values)), "interval": half}


def markdown(table: list[dict[str, Any]]) -> str:
    header, *body = ([*map(plain, row)] for row in comparison_rows(table))
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *body))


def write(folder: Path, title: str, table: list[dict[str, Any]], outcomes: Outcomes) -> list[Path]:
    failures = [
        plain(f"{own['method']}, seed {own['seed']}, failed: {own['error']}") for own in outcomes if own["error"]
    ]
    parts = [f"# {plain(title)}", "Means over seeds, with 95% intervals.", markdown(table), *failures]
    (folder / "table.md").write_text("\n\n".join(parts), "utf-8")
    names = list(dict.fromkeys(name for outcome in outcomes for name in outcome["scores"]))
    with (folder / "cells.csv").open("w", newline="", encoding="utf-8") as file:
        # Each text starts with a method's name or a version's, so a spreadsheet takes none for a formula.
        writer = csv.DictWriter(file, ["method", "seed", "reference", *names], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(outcome | outcome["scores"] for outcome in outcomes)
    return [folder / "table.md", folder / "cells.csv"]
