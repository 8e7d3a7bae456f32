"""A comparison's scores, with intervals over the seeds."""

import csv
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from wurl.pipeline.cli.summaries import comparison_rows
from wurl.registry.text import markdown_table, plain

Outcomes = list[dict[str, Any]]


def rows(outcomes: Outcomes) -> list[dict[str, Any]]:
    """For each method: how many seeds finished, and each score's mean and half its 95% interval (Student's t)."""
    found = []
    for method in dict.fromkeys(outcome["method"] for outcome in outcomes):
        done = [outcome for outcome in outcomes if outcome["method"] == method and outcome["scores"]]
        scores = _intervals([outcome["scores"] for outcome in done])
        constant = _intervals([_constant_actions(outcome.get("results", {})) for outcome in done])
        row = {"method": method, "seeds": len(done), "scores": scores, "constant_actions": constant}
        found.append(row | {"paid_by": _paid_by(done[0].get("results", {})) if done else None})
    return found


def _paid_by(results: dict[str, Any]) -> str | None:
    model = results.get("model", {})
    return model["method"] if model.get("kind") == "library" else None


def _constant_actions(results: dict[str, Any]) -> dict[str, float]:
    prefixes = {"model": "", "controller": "controller_"}
    return {
        prefixes[part] + name: value
        for part, result in results.items()
        for name, value in result.get("constant_actions", {}).items()
    }


def _intervals(seeds: list[dict[str, float]]) -> dict[str, Any]:
    names = dict.fromkeys(name for scores in seeds for name in scores)
    return {name: _interval([scores[name] for scores in seeds if name in scores]) for name in names}


def _interval(values: list[float]) -> dict[str, float | None]:
    half = float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)) if len(values) > 1 else None
    return {"mean": float(np.mean(values)), "interval": half}


def markdown(table: list[dict[str, Any]]) -> str:
    return markdown_table(comparison_rows(table))


def write(folder: Path, title: str, table: list[dict[str, Any]], outcomes: Outcomes) -> list[Path]:
    failures = [
        plain(f"{own['method']}, seed {own['seed']}, failed: {own['error']}") for own in outcomes if own["error"]
    ]
    parts = [f"# {plain(title)}", "Means over seeds, with 95% intervals.", markdown(table), *failures]
    (folder / "table.md").write_text("\n\n".join(parts), "utf-8")
    names = list(dict.fromkeys(name for outcome in outcomes for name in outcome["scores"]))
    with (folder / "cells.csv").open("w", newline="", encoding="utf-8") as file:
        # Each text starts with a method's name or a version's, so a spreadsheet takes none for a formula.
        writer = csv.DictWriter(
            file, ["method", "seed", "reference", "paid_by", "verdict", *names], extrasaction="ignore"
        )
        writer.writeheader()
        writer.writerows(outcome | outcome["scores"] for outcome in outcomes)
    return [folder / "table.md", folder / "cells.csv"]
