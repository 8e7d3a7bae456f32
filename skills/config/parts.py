"""Flags are flat, but a learner or a reward gets only its own few options."""

from typing import Any


def part_of[Part: tuple](options: Any, kind: type[Part]) -> Part:
    """The named tuple `kind`, filled from the options of the same names."""
    return kind(*(getattr(options, name) for name in kind._fields))  # type: ignore[attr-defined]
