"""The report's page: inline SVG, and a few lines of script that link the map, the matrix and the cards."""

import base64
from importlib import resources
from typing import Any

import jinja2
import numpy as np

from wurl.pipeline.cli.summaries import CARD_COLUMNS, card_cells
from wurl.pipeline.report import plots
from wurl.registry.pages import SCORES, twin_note
from wurl.registry.runtime import Model

SIZE = 600  # of the map, in pixels


class Map:
    """Paths and walls in the pixels of a square that holds them all."""

    def __init__(self, paths: list[np.ndarray], walls: Any, names: list[str], goals: list[list[float]]) -> None:
        planar = [plots.on_a_plane(path, names) for path in paths]
        self.names, corners = planar[0][1], [np.transpose(wall) for wall in walls]
        points = np.vstack([path.reshape(-1, 2) for path, _ in planar] + corners + goals)
        low, high = points.min(0), points.max(0)
        span = np.maximum(high - low, 1e-9) * 1.12
        self.span = np.full(2, span.max()) if self.names[0] == "x" else span
        self.low = (low + high - self.span) / 2
        self.paths = [[self.pixels(part) for part in np.split(path, path.shape[1] // 2, 1)] for path, _ in planar]
        self.walls, self.goals = (
            [np.sort(self.pixels(wall), 0) for wall in corners],
            self.pixels(np.reshape(goals, (-1, 2))),
        )
        self.ticks = [
            [(f"{self.low[axis] + share * self.span[axis]:.3g}", share) for share in (0.1, 0.5, 0.9)] for axis in (0, 1)
        ]

    def pixels(self, points: np.ndarray) -> np.ndarray:
        return ((points - self.low) / self.span * [SIZE, -SIZE] + [0, SIZE]).round(1)


def render(model: Model, title: str, clips: list[bytes], hint: str) -> str:
    metadata = model.metadata
    cards, route = metadata["skills"], metadata.get("route")
    paths = [np.array(path) for path in ([route] if route else [card["path"] for card in cards])]
    distances = np.array(metadata.get("distances", []))
    templates = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["points"] = lambda pixels: " ".join(f"{x:g},{y:g}" for x, y in pixels)
    return templates.from_string((resources.files(__package__) / "page.html").read_text("utf-8")).render(
        title=title,
        model=model,
        notes=[note for note in (twin_note(cards), metadata.get("stopped"), hint) if note],
        scores=[(SCORES.get(name, name), f"{value:.4g}") for name, value in metadata["scores"].items()],
        size=SIZE,
        map=Map(
            paths,
            plots.WALLS.get(plots.place(metadata), ()),
            metadata["axes"],
            [goal for goal in metadata.get("goals", []) if len(goal) == 2],
        ),
        route=route and (metadata.get("route_skills") or [None] * len(route)),
        colours=plots.colours(max(1, len(cards))),
        distances=distances.tolist(),
        widest=distances.max(initial=1e-12),
        growth=_growth(distances, metadata.get("stages", [])) if len(distances) else [],
        cards=[(card, list(zip(CARD_COLUMNS, card_cells(card), strict=True))[1:]) for card in cards],
        clips=[base64.b64encode(clip).decode() for clip in clips],
    )


def _growth(distances: np.ndarray, sizes: list[int]) -> list[dict[str, float]]:
    """The library as it stood after each stage."""
    apart = distances + np.diag(np.full(len(distances), np.inf))
    nearest = {size: apart[:size, :size].min(1) for size in sizes if size > 1}
    return [{"skills": size, "nearest": own.mean(), "closest": own.min()} for size, own in nearest.items()]
