"""A robot's MJCF and assets as one archive, and the unchanging copy of it in wurl's home that runs use."""

import hashlib
import html
import io
import posixpath
import re
import tempfile
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from wurl.errors import WurlError
from wurl.registry.home import home
from wurl.skills.config.environments import NAVIGATION, ROBOT
from wurl.skills.envs.mujoco.names import decoded

MOST_BYTES = 2**29  # unpacked
FILE_ATTRIBUTE = re.compile(r' (file(?:right|left|up|down|front|back)?)="([^"]+)"')
FOLDER_ATTRIBUTE = re.compile(r' (asset|mesh|texture)dir="([^"]*)"')


def pinned(xml_file: str) -> str:
    """The copy of this file as it is now, which later edits do not touch."""
    path = Path(xml_file).expanduser()
    copy = home() / "robots" / path.parent.name / path.name
    is_stored = copy.is_file() and re.fullmatch("[0-9a-f]{16}", path.parent.name)
    if is_stored and (not path.is_file() or path.read_bytes() == copy.read_bytes()):  # the home may have moved
        return unpacked(archive_of(str(copy)))
    return unpacked(_packed(xml_file))


def archive_of(pinned_file: str) -> bytes:
    return Path(pinned_file).parent.with_suffix(".zip").read_bytes()


def unpacked(archive: bytes) -> str:
    """The path of the model, which is the archive's first entry."""
    archive = without_paths(archive)
    folder = home() / "robots" / hashlib.sha256(archive).hexdigest()[:16]
    with zipfile.ZipFile(io.BytesIO(archive)) as files:
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
                files.extractall(Path(temporary, "files"))
                Path(temporary, "zip").write_bytes(archive)
                Path(temporary, "zip").replace(folder.with_suffix(".zip"))
                with suppress(OSError):  # another process was quicker
                    Path(temporary, "files").rename(folder)
        return str(folder / files.namelist()[0])


def without_paths(archive: bytes) -> bytes:
    """The same robot with no folder of its owner's, and no comment. A clean archive comes back as it is."""
    try:
        files = _unzipped(archive)
        clean = _flattened(files)
    except (zipfile.BadZipFile, zlib.error, LookupError) as error:
        raise WurlError(f"the stored robot is damaged: {error}") from error
    return archive if clean == files else _zipped(clean)


def as_trained(env: str, kwargs: dict[str, Any], metadata: dict[str, Any]) -> dict[str, Any]:
    """The arguments that keep a robot of wurl 0.1.0 as it was: with the root of then, and no activations."""
    if env == NAVIGATION and kwargs.get("env") == ROBOT:
        return kwargs | {"env_kwargs": as_trained(ROBOT, kwargs.get("env_kwargs", {}), metadata)}
    if env != ROBOT or "xml_file" not in kwargs:
        return kwargs
    from wurl.skills.envs.mujoco.anatomy import anatomy_of, root_by_joint_motors
    from wurl.skills.envs.mujoco.loading import opened

    with opened(str(kwargs["xml_file"])) as (_, model):
        observed = any(name.startswith("act.") for name in metadata["observation_space"]["names"])
        then: dict[str, Any] = {"activations": False} if model.na and not observed else {}
        if "trained_by" in metadata and (root := root_by_joint_motors(model)) != anatomy_of(model, None, -1).root:
            then["root"] = root
    return then | kwargs


def _packed(xml_file: str) -> bytes:
    from wurl.skills.envs.mujoco.loading import saved_as_mjz

    files = _unzipped(saved_as_mjz(xml_file))
    model = {f"{Path(xml_file).stem}.xml": files.pop("model.xml")}
    return _zipped(model | dict(sorted(files.items())))


def _flattened(files: dict[str, bytes]) -> dict[str, bytes]:
    """The model, as MuJoCo wrote it, with its assets beside it. Assets of one name go in numbered folders."""
    model = next(iter(files), "model.xml")
    text = re.sub(r"(?s)\s*<!--.*?-->", "", decoded(files[model]))
    folders = dict(FOLDER_ATTRIBUTE.findall(text))
    moved: dict[str, str] = {}

    def move(attribute: re.Match[str]) -> str:
        is_texture = text.startswith("<texture", text.rindex("<", 0, attribute.start()))
        folder = folders.get("texture" if is_texture else "mesh", folders.get("asset", ""))
        old = posixpath.normpath(html.unescape(posixpath.join(folder, attribute[2])))
        name = posixpath.basename(old)
        is_taken = name.lower() in map(str.lower, moved.values())
        new = moved.setdefault(old, f"{len(moved)}/{name}" if is_taken else name)
        return f' {attribute[1]}="{html.escape(new)}"'

    rewritten = FOLDER_ATTRIBUTE.sub("", FILE_ATTRIBUTE.sub(move, text))
    assets = {new: _without_header(new, files[old]) for old, new in moved.items()}
    return {posixpath.basename(model): rewritten.encode()} | assets


def _without_header(name: str, content: bytes) -> bytes:
    """CAD programs write the path of their source into a mesh's header or comments, which MuJoCo does not read."""
    if name.lower().endswith(".obj"):
        return re.sub(rb"(?m)^(#|mtllib )[^\r\n]*", b"", content)
    return bytes(80) + content[80:] if name.lower().endswith(".stl") else content


def _unzipped(archive: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(archive)) as files:
        if sum(entry.file_size for entry in files.infolist()) > MOST_BYTES:
            raise WurlError(f"the robot and its assets are over {MOST_BYTES // 2**20} MB, the most that wurl stores")
        return {name: files.read(name) for name in files.namelist()}


def _zipped(files: dict[str, bytes]) -> bytes:
    """With no dates, so that the same model gives the same bytes."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        for name, content in files.items():
            zipped.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return archive.getvalue()
