"""The report's page: inline SVG, and a few lines of script that link the map, the matrix and the cards."""

import base64
from importlib import resources
from typing import Any

import jinja2
import numpy as np

from wurl.errors import WurlError
from wurl.pipeline.cli.summaries import card_cells, starts_after
from wurl.pipeline.report import plots
from wurl.registry import pages
from wurl.registry.runtime import Model
from wurl.registry.text import printable
from wurl.skills.envs.catalog import walls_of

SIZE = 600  # of the map, in pixels


class Map:
    """Paths and walls in the pixels of a square that holds them all."""

    def __init__(self, paths: list[np.ndarray], walls: Any, names: list[str], goals: list[list[float]]) -> None:
        planar = [plots.on_a_plane(path, names) for path in paths]
        self.names = planar[0][1]
        corners = [np.transpose(wall) for wall in walls]
        points = np.vstack([path.reshape(-1, 2) for path, _ in planar] + corners + goals)
        low, high = points.min(0), points.max(0)
        span = np.maximum(high - low, 1e-9) * 1.12
        self.span = np.full(2, span.max()) if self.names[0] == "x" else span
        self.low = (low + high - self.span) / 2
        self.paths = [[self.pixels(part) for part in np.split(path, path.shape[1] // 2, 1)] for path, _ in planar]
        self.walls = [np.sort(self.pixels(wall), 0) for wall in corners]
        self.goals = self.pixels(np.reshape(goals, (-1, 2)))
        self.ticks = [
            [(f"{self.low[axis] + share * self.span[axis]:.3g}", share) for share in (0.1, 0.5, 0.9)] for axis in (0, 1)
        ]

    def pixels(self, points: np.ndarray) -> np.ndarray:
        return ((points - self.low) / self.span * [SIZE, -SIZE] + [0, SIZE]).round(1)


def render(model: Model, title: str, clips: list[bytes], hint: str) -> str:
    templates = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined, finalize=printable
    )
    templates.filters["points"] = lambda pixels: " ".join(f"{x:g},{y:g}" for x, y in pixels)
    template = templates.from_string((resources.files(__package__) / "page.html").read_text("utf-8"))
    metadata = model.metadata
    try:
        return template.render(
            title=title,
            model=model,
            notes=[note for note in (*pages.notes(metadata), hint) if note],
            scores=pages.scores(metadata, ".4g"),
            cards=[(card, card_cells(card), starts_after(card)) for card in pages.cards(metadata)],
            clips=[base64.b64encode(clip).decode() for clip in clips],
            **_drawings(metadata),
        )
    except (ArithmeticError, LookupError, TypeError, ValueError, jinja2.UndefinedError) as error:
        raise WurlError(f"cannot draw {title}, as its metadata is damaged: {printable(error)}") from error


def _drawings(metadata: dict[str, Any]) -> dict[str, Any]:
    cards = pages.cards(metadata)
    route = metadata.get("route")
    paths = [np.array(path, float) for path in ([route] if route else [card["path"] for card in cards])]
    goals = [goal for goal in metadata.get("goals", []) if len(goal) == 2]
    distances = np.array(metadata.get("distances", []), float)
    return {
        "size": SIZE,
        "map": Map(paths, walls_of(plots.place(metadata)), metadata["axes"], goals),
        "route": route and (metadata.get("route_skills") or [None] * len(route)),
        "colours": plots.colours(max(1, len(cards))),
        "distances": distances.tolist(),
        "widest": distances.max(initial=1e-12),
        "growth": _growth(distances, metadata.get("stages", [])) if len(distances) else [],
    }


def _growth(distances: np.ndarray, sizes: list[int]) -> list[dict[str, float]]:
    """The library as it stood after each stage."""
    apart = distances + np.diag(np.full(len(distances), np.inf))
    nearest = {size: apart[:size, :size].min(1) for size in sizes if size > 1}
    return [{"skills": size, "nearest": own.mean(), "closest": own.min()} for size, own in nearest.items()]
