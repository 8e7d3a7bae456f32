"""Where wurl keeps its data."""

import os
from pathlib import Path

import platformdirs

from wurl.errors import WurlError


def home() -> Path:
    folder = Path(os.environ.get("WURL_HOME") or platformdirs.user_data_dir("wurl")).expanduser().resolve()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise WurlError(f"cannot use {folder} as WURL_HOME: {error.strerror}") from error
    return folder
