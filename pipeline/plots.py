"""Pictures of where skills and controllers go."""

from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from wurl.skills.envs.particles import TreeMaze
from wurl.skills.envs.walls import AntWall, Box, PointWall

SHOWN = 5  # episodes of each skill
WALLS: dict[str, Sequence[Box]] = {
    "wurl/TreeMaze-v0": TreeMaze.WALLS,
    "wurl/PointWall-v0": PointWall.course.walls,
    "wurl/AntWall-v0": AntWall.course.walls,
}


def trajectories(paths: np.ndarray, env: str, title: str, axis_names: list[str]) -> Figure:
    """Paths [skills, episodes, time, d]: their first two coordinates, or a lone one against time."""
    figure = Figure(figsize=(7, 6), layout="constrained")
    axes = figure.subplots()
    count = len(paths)
    colours = (
        matplotlib.colormaps["tab10"](range(count))
        if count <= 10
        else matplotlib.colormaps["turbo"](np.linspace(0, 1, count))
    )
    if paths.shape[-1] == 1:
        paths = np.stack(np.broadcast_arrays(np.arange(paths.shape[2]), paths[..., 0]), -1)
        axis_names = ["step", *axis_names]
    elif axis_names[0] == "x":
        axes.set_aspect("equal", "datalim")
    for skill, (episodes, colour) in enumerate(zip(paths[:, :SHOWN], colours, strict=True)):
        axes.plot(episodes[..., 0].T, episodes[..., 1].T, color=colour, linewidth=1, alpha=0.8)
        end = episodes[0][np.isfinite(episodes[0]).all(1)][-1, :2]
        axes.plot(*end, "o", color=colour, markersize=4)
        if count > 1:
            axes.annotate(str(skill), end, xytext=(4, 4), textcoords="offset points")
    for (left, right), (bottom, top) in WALLS.get(env, ()):
        axes.add_patch(Rectangle((left, bottom), right - left, top - bottom, color="0.85"))
    axes.set(xlabel=axis_names[0], ylabel=axis_names[1])
    axes.set_title(title, parse_math=False)
    return figure
