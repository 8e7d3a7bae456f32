"""Less time in Python's garbage collector, for the processes that are wurl's own."""

import atexit
import gc


def collect_less() -> None:
    """The libraries' imports make a million lasting objects, and each full collection walks through them all."""
    gc.set_threshold(5000, 10, 1000)
    atexit.register(gc.freeze)
