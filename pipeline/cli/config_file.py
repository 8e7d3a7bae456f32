"""Options from a YAML 1.2, JSON or TOML file."""

import json
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.constructor import SafeConstructor

from wurl.errors import WurlError
from wurl.skills.config.parsing import unique_keys

BUDGETS = {"steps", "minutes"}
TEXT_OPTIONS = {"name", "alias"}
TAG = "tag:yaml.org,2002:"


def read_config(path: Path, flags: dict[str, Any]) -> dict[str, Any]:
    """The file's options under the flags'. Keys may be spelled as flags are, and either budget replaces the other."""
    if path.suffix.lower() not in READERS:
        raise WurlError(f"config {path} must end in one of {', '.join(READERS)}")
    try:
        found = READERS[path.suffix.lower()](path.expanduser().read_bytes())
        if not isinstance(found, dict):
            raise ValueError("it must map option names to values")
        options = unique_keys(list(found.items()), _option_name)
    except (OSError, ValueError, TypeError, RecursionError, YAMLError) as error:
        raise WurlError(f"cannot read the config {path}: {' '.join(str(error).split())}") from error
    replaced = BUDGETS if BUDGETS & flags.keys() else set()
    return {key: value for key, value in options.items() if key not in replaced} | flags


def _option_name(key: Any) -> str:
    return str(key).strip().lower().replace("-", "_")


class _Constructor(SafeConstructor):
    """Closes the gaps between ruamel.yaml and YAML 1.2's core schema."""

    def construct_document(self, node: Any) -> Any:
        for key, value in node.value if node.id == "mapping" else []:
            if _option_name(key.value) in TEXT_OPTIONS and value.tag in (f"{TAG}int", f"{TAG}float"):
                value.tag = f"{TAG}str"  # the name 007 is not 7
        return super().construct_document(node)

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        if node.tag in (f"{TAG}timestamp", f"{TAG}value"):  # a date and a lone = are text
            return node.value
        if node.id == "scalar" and not node.style and node.tag == f"{TAG}str" and BARE_FRACTION.fullmatch(node.value):
            return float(node.value)
        return super().construct_object(node, deep)

    def flatten_mapping(self, node: Any) -> None:
        if node.merge is None:  # ruamel.yaml does not look for duplicates beside a merge key
            unique_keys([(self.construct_object(key), None) for key, _ in node.value if key.tag != f"{TAG}merge"])
        super().flatten_mapping(node)


def _read_yaml(content: bytes) -> Any:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    return yaml.load(content)


BARE_FRACTION = re.compile(r"[-+]?\.\d+[eE]\d+")  # such as .5e3
READERS: dict[str, Callable[[bytes], Any]] = {
    ".json": lambda content: json.loads(content, object_pairs_hook=unique_keys),
    ".toml": lambda content: tomllib.loads(content.decode("utf-8-sig")),
    ".yaml": _read_yaml,
    ".yml": _read_yaml,
}
