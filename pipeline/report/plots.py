"""Pictures of where skills and controllers go."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from wurl.skills.config.environments import NAVIGATION
from wurl.skills.envs.catalog import walls_of
from wurl.skills.evaluation.trajectories import last_points

SHOWN = 5  # episodes of each skill


def place(metadata: dict[str, Any]) -> str:
    """The environment whose walls a model meets."""
    return str(metadata["env_kwargs"].get("env") if metadata["env"] == NAVIGATION else metadata["env"])


def colours(count: int) -> list[str]:
    palette = matplotlib.colormaps["tab10" if count <= 10 else "turbo"]
    found = palette(range(count) if count <= 10 else np.linspace(0, 1, count))
    return [matplotlib.colors.to_hex(colour) for colour in found]


def on_a_plane(paths: np.ndarray, names: list[str]) -> tuple[np.ndarray, list[str]]:
    """Paths [..., time, d] with at least two coordinates: a lone one is set against time."""
    if paths.shape[-1] > 1:
        return paths, names
    times = np.linspace(0, 1, paths.shape[-2])
    return np.stack(np.broadcast_arrays(times, paths[..., 0]), -1), ["share of the episode", *names]


def trajectories(paths: np.ndarray, env: str, title: str, names: list[str]) -> Figure:
    figure = Figure(figsize=(7, 6), layout="constrained")
    axes = figure.subplots()
    draw(axes, list(paths[:, :SHOWN]), env, names, numbered=len(paths) > 1)
    axes.set_title(title, parse_math=False)
    return figure


def draw(axes: Axes, skills: list[np.ndarray], env: str, names: list[str], numbered: bool) -> None:
    """Each skill's paths [episodes, time, d]. Coordinates 2 and 3 are an object's, and dashed."""
    for skill, (own, colour) in enumerate(zip(skills, colours(len(skills)), strict=True)):
        paths, labels = on_a_plane(own, names)
        axes.plot(paths[..., 0].T, paths[..., 1].T, color=colour, linewidth=1, alpha=0.8)
        end = last_points(paths[..., ::-1])[0, ::-1]  # a time axis is never NaN, so it goes last
        axes.plot(*end[:2], "o", color=colour, markersize=4)
        if len(end) == 4:
            axes.plot(paths[..., 2].T, paths[..., 3].T, "--", color=colour, linewidth=1.5)
            axes.plot(*end[2:], "s", color=colour, fillstyle="none")
        if numbered:
            axes.annotate(str(skill), (end[0], end[1]), xytext=(4, 4), textcoords="offset points")
    for (left, right), (bottom, top) in walls_of(env):
        axes.add_patch(Rectangle((left, bottom), right - left, top - bottom, color="0.85"))
    if labels[0] == "x":
        axes.set_aspect("equal", "datalim" if len(axes.figure.axes) == 1 else "box")
    axes.set_xlabel(labels[0], parse_math=False)
    axes.set_ylabel(labels[1], parse_math=False)
