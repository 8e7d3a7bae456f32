"""Child processes, and the cores that they may use."""

import os


def usable_cores() -> list[int]:
    """Not those that a job scheduler has given to others."""
    return sorted(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1))
