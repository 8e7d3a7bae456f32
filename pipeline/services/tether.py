"""`python -m wurl.pipeline.tether MODULE ...` is `python -m MODULE ...` that never outlives its parent."""

import os
import runpy
import sys
import threading
from contextlib import suppress

import psutil

from wurl.pipeline.services.garbage import collect_less


def _stop_with_parent() -> None:
    os.read(0, 1)  # returns once the parent's end of the pipe closes
    for process in [*psutil.Process().children(recursive=True), psutil.Process()]:
        with suppress(psutil.NoSuchProcess):
            process.terminate()


if __name__ == "__main__":
    collect_less()
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
