"""A file's metadata may hold anything. These turn it into text that stays text."""

import re
import unicodedata
from typing import Any

AUTOLINK = r"(?i):(?=//)|(?<=www)\.|@"


def printable(value: Any) -> str:
    """One line, with whatever a terminal would obey spelled out."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or unicodedata.category(c) == "Zs" else ascii(c)[1:-1] for c in text)


def plain(value: Any) -> str:
    """For Markdown, anywhere but at the start of a line."""
    text = re.sub(r"([\\`*_~&<>\[\]|#$])", r"\\\1", printable(" ".join(str(value).split())))
    return re.sub(AUTOLINK, lambda mark: f"&#{ord(mark[0])};", text)


def shown(value: Any, form: str, unit: str = "") -> str:
    """A number in this format, nothing for None, and anything else as it is."""
    try:
        return format(value, form) + unit
    except (TypeError, ValueError, OverflowError):
        return "" if value is None else str(value)


def filled_columns(rows: list[list[str]]) -> list[list[str]]:
    """A table, without the columns that hold only their heading."""
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    return [list(row) for row in zip(*columns, strict=True)]


def markdown_table(rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(map(plain, row))} |\n" for row in rows]
    return "".join([lines[0], "| --- " * len(rows[0]) + "|\n", *lines[1:]]) if rows else ""


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
