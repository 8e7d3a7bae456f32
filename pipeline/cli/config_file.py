"""Options from a file."""

import json
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from wurl.errors import WurlError

READERS: dict[str, Callable[[bytes], Any]] = {
    ".json": json.loads,
    ".toml": lambda content: tomllib.loads(content.decode("utf-8-sig")),
    ".yaml": yaml.safe_load,
    ".yml": yaml.safe_load,
}
BUDGETS = {"steps", "minutes"}


def read_config(path: Path, flags: dict[str, Any]) -> dict[str, Any]:
    """The file's options under the flags'. Keys may be spelled as flags are, and either budget replaces the other."""
    if path.suffix.lower() not in READERS:
        raise WurlError(f"config {path} must end in one of {', '.join(READERS)}")
    try:
        found = READERS[path.suffix.lower()](path.expanduser().read_bytes())
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise WurlError(f"cannot read the config {path}: {' '.join(str(error).split())}") from error
    if not isinstance(found, dict):
        raise WurlError(f"config {path} must map option names to values")
    found = {str(key).strip().lower().replace("-", "_"): value for key, value in found.items()}
    return {key: value for key, value in found.items() if not (key in BUDGETS and BUDGETS & set(flags))} | flags
