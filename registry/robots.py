"""A robot's MJCF and assets as one archive, and the unchanging copy of it in wurl's home that runs use."""

import hashlib
import io
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

from wurl.errors import WurlError
from wurl.registry.home import home

MOST_BYTES = 2**29  # unpacked


def pinned(xml_file: str) -> str:
    """The copy of this file as it is now, which later edits do not touch."""
    path = Path(xml_file)
    if path.parent.parent.name == "robots" and (copy := home() / "robots" / path.parent.name / path.name).is_file():
        return str(copy)
    return unpacked(_packed(xml_file))


def archive_of(pinned_file: str) -> bytes:
    return Path(pinned_file).parent.with_suffix(".zip").read_bytes()


def unpacked(archive: bytes) -> str:
    """The path of the model, which is the archive's first entry."""
    folder = home() / "robots" / hashlib.sha256(archive).hexdigest()[:16]
    try:
        with zipfile.ZipFile(io.BytesIO(archive)) as files:
            _check_size(files)
            if not folder.exists():
                folder.parent.mkdir(exist_ok=True)
                with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
                    files.extractall(whole := Path(temporary, "whole"))
                    Path(temporary, "zip").write_bytes(archive)
                    Path(temporary, "zip").replace(folder.with_suffix(".zip"))
                    with suppress(OSError):  # another process was quicker
                        whole.rename(folder)
            return str(folder / Path(files.namelist()[0]).name)
    except (zipfile.BadZipFile, IndexError) as error:
        raise WurlError(f"the stored robot is damaged: {error}") from error


def _packed(xml_file: str) -> bytes:
    """MuJoCo's own archive, less its dates, so that the same model gives the same bytes."""
    from wurl.skills.envs.mujoco.anatomy import check_actuators, opened

    with opened(xml_file) as spec, tempfile.TemporaryDirectory() as folder:
        check_actuators(spec.compile(), xml_file)
        spec.encode(f"{folder}/model.mjz")
        with zipfile.ZipFile(f"{folder}/model.mjz") as dated, zipfile.ZipFile(archive := io.BytesIO(), "w") as plain:
            _check_size(dated)
            for name in sorted(dated.namelist(), key=lambda name: (name != "model.xml", name)):
                entry = zipfile.ZipInfo(f"{Path(xml_file).stem}.xml" if name == "model.xml" else name)
                plain.writestr(entry, dated.read(name), zipfile.ZIP_DEFLATED)
    return archive.getvalue()


def _check_size(files: zipfile.ZipFile) -> None:
    if sum(entry.file_size for entry in files.infolist()) > MOST_BYTES:
        raise WurlError(f"the robot and its assets are larger than {MOST_BYTES // 2**20} MB, the most that wurl stores")
