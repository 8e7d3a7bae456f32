"""The names of a model and of its parts. Importing this does not load MuJoCo."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from wurl.errors import WurlError

if TYPE_CHECKING:
    from mujoco import MjModel


def decoded(text: bytes) -> str:
    """MuJoCo keeps a file's bytes as they are. Those that are not UTF-8 are read as Latin-1."""
    return text.decode(errors="surrogateescape").translate({0xDC00 + byte: byte for byte in range(128, 256)})


def model_name(xml_file: str) -> str:
    """The file's stem, or for a scene.xml, the robot that it names or includes. Folders are private, and never used."""
    path = Path(xml_file).expanduser()
    if not re.match(r"(mjx_)?scene(?![a-z])", path.stem.lower()) or not path.is_file():
        return path.stem
    text = re.sub(r"(?s)<!--.*?-->", "", decoded(path.read_bytes()))
    titles = re.findall(r"""<mujoco\s+model\s*=\s*["']([^"']*)""", text)
    included = re.findall(r"""<include\s+file\s*=\s*["']([^"']*)""", text)
    for title in [*titles, *(Path(file).stem for file in included)]:
        words = [word for word in re.findall(r"[^\W_]+", title) if word.lower() not in ("scene", "mjx")]
        if words and title != "MuJoCo Model":
            return "_".join(words)
    return path.stem


def names_of(model: "MjModel", kind: str) -> list[str]:
    """The name of every body, key, jnt or actuator, which is empty where there is none."""
    text = model.names
    return [decoded(text[start : text.index(0, start)]) for start in getattr(model, f"name_{kind}adr")]


def id_of(model: "MjModel", kind: str, name: str | int) -> int:
    """The id of a body or a key, given by name or by number."""
    names = names_of(model, kind)
    if name in range(len(names)):
        return int(name)
    if name and name in names:
        return names.index(str(name))
    raise WurlError(f"the model has no {kind} {name!r}; it names {', '.join(filter(None, names)) or 'none'}")


def entry_names(model: "MjModel", field: str) -> list[str]:
    """A name for each entry of qpos, qvel, act or ctrl, such as qpos.knee and qpos.trunk[3]. Controls are bare."""
    if field in ("qpos", "qvel"):
        owners = [name or f"joint{number}" for number, name in enumerate(names_of(model, "jnt"))]
        sizes = (7, 4, 1, 1) if field == "qpos" else (6, 3, 1, 1)  # free, ball, slide, hinge
        widths = [sizes[kind] for kind in model.jnt_type]
    else:
        owners = [name or f"actuator{number}" for number, name in enumerate(names_of(model, "actuator"))]
        widths = getattr(model, f"actuator_{field}num")
    prefix = "" if field == "ctrl" else f"{field}."
    return [
        f"{prefix}{owner}[{entry}]" if width > 1 else f"{prefix}{owner}"
        for owner, width in zip(owners, widths, strict=True)
        for entry in range(width)
    ]
