"""Videos of a model at work. They are made in another process, since a GL library that fails may crash its own."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from wurl.errors import WurlError
from wurl.processes import Child, ChildError
from wurl.registry.runtime import Model, open_model

GL_BACKENDS = ["egl", "osmesa", "glfw"] if sys.platform == "linux" else [""]
NO_GL = "most likely for want of a display or GL. On Debian or Ubuntu, `apt install libosmesa6` adds one."


def clips(model: Model, env: str, kwargs: dict[str, Any]) -> list[bytes]:
    """A short, small WebP of each skill, or one of a controller or a policy."""
    return record(model, env=env, kwargs=kwargs, skills=None, steps=None, suffix=".webp", short=True)


def record(model: Model, **options: Any) -> list[bytes]:
    """The files that `recorder.record` writes with these options."""
    if not options["suffix"] and sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        raise WurlError("there is no display for a window; write a video with --output FILE.gif")
    chosen = os.environ.get("MUJOCO_GL")
    for backend in [chosen] if chosen else GL_BACKENDS:
        with tempfile.TemporaryDirectory() as folder, Child({"MUJOCO_GL": backend}, Path(folder, "log")) as child:
            try:
                files = child.call(_record_here, model.content, model.metadata, Path(folder), options)
                return [file.read_bytes() for file in files]
            except ChildError as error:
                cause = " ".join(str(error).split())
    raise WurlError(f"rendering failed, {NO_GL} ({cause[:200]})")


def _record_here(content: bytes, metadata: dict[str, Any], folder: Path, options: dict[str, Any]) -> list[Path]:
    from gymnasium.error import DependencyNotInstalled

    from wurl.pipeline.report import recorder  # loads GL

    model = open_model(content)
    model.metadata = metadata  # a version's may hold more than its ONNX file's
    try:
        return recorder.record(model, folder, **options)
    except DependencyNotInstalled as error:
        raise WurlError(" ".join(str(error).split())) from error
