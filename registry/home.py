"""Where wurl keeps its data."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from wurl.errors import WurlError

FOLDERS = ("artifacts", "checkpoints", "logs", "robots")


def home() -> Path:
    """A folder that was there already may have other uses, so only what wurl keeps in it is made private."""
    folder = Path(os.environ.get("WURL_HOME") or platformdirs.user_data_dir("wurl")).expanduser().resolve()
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        for name in FOLDERS:
            (folder / name).mkdir(0o700, exist_ok=True)
            make_private(folder / name)
    except OSError as error:
        raise WurlError(f"cannot use {folder} as WURL_HOME: {error.strerror}") from error
    return folder


def make_private(path: Path) -> None:
    with suppress(PermissionError):  # some file systems have no modes
        path.chmod(path.stat().st_mode & 0o700)
