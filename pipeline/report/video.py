"""Films of a model at work. They are made in another process, since a GL library that fails may take its own down."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from wurl.errors import WurlError
from wurl.registry.runtime import Model

OFFSCREEN = ["egl", "osmesa", "glfw"] if sys.platform == "linux" else [""]
NO_GL = (
    "filming failed, most likely for want of a display or GL. On Debian or Ubuntu, `apt install libosmesa6` adds one."
)
REFUSED = 3  # the exit status with which the studio says why, in its last line


def clips(model: Model, env: str, kwargs: dict[str, Any]) -> list[bytes]:
    """A short, small WebP of each skill, or one of a controller or a policy."""
    return _shoot(model, OFFSCREEN, env=env, kwargs=kwargs, skills=None, steps=None, suffix=".webp", short=True)


def video(model: Model, env: str, kwargs: dict, skills: list[int] | None, steps: int | None, suffix: str) -> bytes:
    return _shoot(model, OFFSCREEN, env=env, kwargs=kwargs, skills=skills, steps=steps, suffix=suffix, short=False)[0]


def show(model: Model, env: str, kwargs: dict[str, Any], skills: list[int] | None, steps: int | None) -> None:
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        raise WurlError("there is no display for a window; write a video with --output FILE.gif")
    _shoot(model, OFFSCREEN, env=env, kwargs=kwargs, skills=skills, steps=steps, suffix=None, short=False)


def _shoot(model: Model, backends: list[str], **order: Any) -> list[bytes]:
    with tempfile.TemporaryDirectory() as temporary:
        Path(temporary, "model.onnx").write_bytes(model.content)
        for backend in [chosen] if (chosen := os.environ.get("MUJOCO_GL")) else backends:
            environment = os.environ | {"MUJOCO_GL": backend, "PYTHONPATH": os.pathsep.join(sys.path)}
            command = [sys.executable, "-P", "-m", "wurl.pipeline.report.recorder", temporary, json.dumps(order)]
            done = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace")
            last_words = done.stderr.strip().rpartition("\n")[2]
            if done.returncode == REFUSED:
                raise WurlError(last_words)
            if not done.returncode:
                return [file.read_bytes() for file in sorted(Path(temporary).glob("film-*"))]
    raise WurlError(f"{NO_GL} ({last_words[:200]})")
