"""The report's page: inline SVG, and a few lines of script that link the map, the matrix and the cards."""

import base64
from importlib import resources
from typing import Any

import jinja2
import numpy as np
from matplotlib.ticker import MaxNLocator

from wurl.errors import WurlError
from wurl.pipeline.cli.summaries import starts_after
from wurl.pipeline.report import plots
from wurl.registry import pages
from wurl.registry.descriptions import Units, describe
from wurl.registry.runtime import Model
from wurl.registry.text import as_list, printable, shown
from wurl.skills.config.environments import NAVIGATION, record
from wurl.skills.config.options import Route
from wurl.skills.envs.catalog import walls_of

FILE = "report.html"  # in a version's MLflow run
SIZE = 600  # of the map, in its own units
LABEL = np.array([40, 30])  # the room that a skill's number needs there on a phone
NUMBERED = 12  # rows of the matrix, at most


class Map:
    """Paths and walls in the pixels of a square that holds them all."""

    def __init__(
        self, paths: list[np.ndarray], walls: Any, names: list[str], goals: list[list[float]], radius: float
    ) -> None:
        planar = [plots.on_a_plane(path, names) for path in paths]
        self.names = planar[0][1]
        corners = [np.transpose(wall) for wall in walls]
        around = [np.add(goal, [[-radius], [radius]]) for goal in goals]
        points = np.vstack([path.reshape(-1, 2) for path, _ in planar] + corners + around)
        low, high = points.min(0), points.max(0)
        span = np.maximum(high - low, 1e-9) * 1.15
        self.span = np.full(2, span.max()) if self.names[0] == "x" else span
        self.low = (low + high - self.span) / 2
        self.paths = [[self.pixels(part) for part in np.split(path, path.shape[1] // 2, 1)] for path, _ in planar]
        self.walls = [np.sort(self.pixels(wall), 0) for wall in corners]
        self.goals = self.pixels(np.reshape(goals, (-1, 2)))
        self.radius = radius / self.span[0] * SIZE
        self.labels = _apart([parts[0][-1] for parts in self.paths])
        self.ticks = [_ticks(*axis) for axis in zip(self.low, self.span, strict=True)]

    def pixels(self, points: np.ndarray) -> np.ndarray:
        return ((points - self.low) / self.span * [SIZE, -SIZE] + [0, SIZE]).round(1)


def _ticks(low: float, span: float) -> list[tuple[str, float]]:
    """Round values, each with its share of the way along."""
    values = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, low + span)
    return [(f"{value:z.6g}", (value - low) / span) for value in values if low <= value <= low + span]


def _apart(ends: list[np.ndarray]) -> list[np.ndarray]:
    """A place near each end for its label, clear of the labels before it while there is room."""
    rings = np.exp(2j * np.pi * np.arange(8) / 8) * np.arange(1, 5)[:, None] * 0.55
    shifts = np.stack([rings.real, -rings.imag], -1).reshape(-1, 2) * LABEL
    placed: list[np.ndarray] = []
    for end in ends:
        spots = (end + shifts).clip(LABEL / 2, SIZE - LABEL / 2)
        clashes = (np.abs(spots[:, None] - np.reshape(placed, (-1, 2))) < LABEL).all(2).sum(1)
        placed.append(spots[clashes.argmin()])
    return placed


def _facts(card: dict[str, Any], units: Units) -> dict[str, str]:
    starts = {skill: start for skill, start in starts_after(card).items() if skill != card.get("skill")}
    worst = min(starts, key=starts.__getitem__, default=None)
    return {
        "Distance from its start": shown(card.get("distance"), ".3g", f" {units.length}"),
        "Speed forwards": shown(card.get("forward"), "z.2f", f" {units.speed}"),
        "Speed to its left": shown(card.get("sideways"), "z.2f", f" {units.speed}"),
        "Turning left": shown(card.get("turn"), "z.0f", "°/s"),
        "Episodes that fall": shown(card.get("fall_rate"), ".0%"),
        "Repeatability": shown(card.get("repeatability"), ".0%"),
        "Actions at a limit": shown(card.get("saturation"), ".0%"),
        "Smoothness": shown(card.get("smoothness"), ".0%"),
        "Most like": f"skill {card.get('nearest_skill')}, {shown(card.get('nearest_wd'), '.3g')} away",
        "Worst start": "" if worst is None else f"{shown(starts[worst], '.0%')} after skill {worst}",
        "Twin of": ", ".join(map(str, as_list(card.get("twins")))),
    }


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
            cards=[
                (card, describe(card, metadata), _facts(card, Units.of(metadata)), starts_after(card))
                for card in pages.cards(metadata)
            ],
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
    is_route = metadata["env"] == NAVIGATION or record(metadata["env"]).route
    radius = metadata.get("goal_radius", metadata["env_kwargs"].get("radius", Route().radius) if is_route else 0)
    distances = np.array(metadata.get("distances", []), float)
    return {
        "size": SIZE,
        "map": Map(paths, walls_of(plots.place(metadata)), metadata["axes"], goals, radius),
        "numbered": range(0, len(distances), max(1, -(-len(distances) // NUMBERED))),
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
