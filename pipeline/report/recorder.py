"""Rendering episodes to video files or a window. video.py runs this in a process of its own."""

import math
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from wurl.errors import WurlError
from wurl.pipeline.report.cameras import camera_for
from wurl.pipeline.report.plots import place
from wurl.skills.envs.catalog import is_batched, make_env
from wurl.skills.envs.gym.flat import make_flat
from wurl.skills.evaluation.returns import remembering
from wurl.skills.evaluation.trajectories import as_policy

CLIP_WIDTH = 192
CLIP_FRAMES = 32
CLIP_SECONDS = 4
VIDEO_WIDTH = 480
VIDEO_RATE = 25


def record(
    model: Any,
    folder: Path,
    env: str,
    kwargs: dict[str, Any],
    skills: list[int] | None,
    steps: int | None,
    suffix: str | None,
    short: bool,
) -> list[Path]:
    """Write one video to `folder`, or a `short` clip of each skill. With no `suffix`, show a window instead."""
    renders = not is_batched(env, kwargs) and "rgb_array" in _render_modes(env, kwargs)
    one = make_env(env, kwargs | {"render_mode": "rgb_array"} if renders else kwargs, 1, 0)
    camera = camera_for(one, place({"env": env, "env_kwargs": kwargs}), CLIP_WIDTH if short else VIDEO_WIDTH)
    period = one.control_period or 0.05
    one.time_limit = steps or model.metadata.get("episode_steps") or one.time_limit
    if short and one.releases_gil and model.kind == "library":  # a gait needs its frames close together
        one.time_limit = min(one.time_limit, round(CLIP_SECONDS / period))
    stride = math.ceil(one.time_limit / CLIP_FRAMES) if short else max(1, round(1 / VIDEO_RATE / period))
    seconds = min(stride * period, CLIP_SECONDS / CLIP_FRAMES)

    def frames(*skill: int) -> Iterator[np.ndarray]:
        policy = as_policy(one, remembering(model.act, 1) if model.kind == "controller" else model.act, *skill)
        one.reset()
        for step in range(one.time_limit):
            if not step % stride:
                yield camera()
            outcome = one.step(policy(one.state))
            if (outcome.terminated | outcome.truncated).any():
                break

    episodes = [frames(skill) for skill in skills or range(len(model))] if model.kind == "library" else [frames()]
    if not suffix:
        _window(chain(*episodes), seconds, model.headline)
        return []
    videos = episodes if short else [chain(*episodes)]
    files = [folder / f"{number}{suffix}" for number in range(len(videos))]
    for file, video in zip(files, videos, strict=True):
        _write(file, video, seconds)
    return files


def _render_modes(env: str, kwargs: dict[str, Any]) -> list[str]:
    with make_flat(env, kwargs) as trial:
        modes = trial.metadata.get("render_modes", [])
    return list(modes)


def _write(path: Path, frames: Iterator[np.ndarray], seconds: float) -> None:
    if path.suffix != ".mp4":
        first, *rest = map(Image.fromarray, frames)
        first.save(path, save_all=True, append_images=rest, duration=round(1000 * seconds), loop=0, quality=60)
        return
    try:
        import imageio_ffmpeg
    except ImportError as error:
        raise WurlError("an .mp4 needs an extra: pip install 'wurl[video]'; a .gif or a .webp does not") from error
    opening = next(frames)
    writer = imageio_ffmpeg.write_frames(str(path), opening.shape[1::-1], fps=1 / seconds, macro_block_size=2)
    writer.send(None)
    for frame in chain([opening], frames):
        writer.send(np.ascontiguousarray(frame))
    writer.close()


def _window(frames: Iterator[np.ndarray], seconds: float, title: str) -> None:
    from matplotlib import pyplot

    figure = pyplot.figure(title)
    if not figure.canvas.required_interactive_framework:
        raise WurlError("matplotlib found no toolkit for a window, such as Tk or Qt; write a video with --output")
    picture = figure.add_axes((0, 0, 1, 1), xticks=[], yticks=[]).imshow(next(frames))
    for frame in frames:
        if not pyplot.fignum_exists(figure.number):
            break
        picture.set_data(frame)
        pyplot.pause(seconds)
