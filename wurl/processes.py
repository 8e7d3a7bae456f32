"""Child processes, and the cores that they may use."""

import atexit
import gc
import os
import pickle
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import IO, Any, Self, cast

import cloudpickle
import psutil

from wurl.errors import WurlError

STOP_SECONDS = 10
THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "LOKY_MAX_CPU_COUNT")


def usable_cores() -> list[int]:
    """Not those that a job scheduler has given to others, and no more than a cgroup's quota covers."""
    import loky

    return _allowed_cores()[: loky.cpu_count()]


def _allowed_cores() -> list[int]:
    return sorted(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1))


def collect_less() -> None:
    """The libraries' imports make a million lasting objects, and each full collection walks through them all."""
    gc.set_threshold(5000, 10, 1000)
    atexit.register(_freeze)


def _freeze() -> None:
    if "triton" not in sys.modules:  # which torch loads for a GPU, and which would report frozen objects as leaks
        gc.freeze()


def process_tag(pid: int | None = None, running_at: float | None = None) -> str:
    """What `has_ended` recognises a process of this machine by, by default this one."""
    return f"{socket.gethostname()} {pid or os.getpid()} {running_at or psutil.Process().create_time():.0f}"


def is_local(tag: str) -> bool:
    return tag.startswith(f"{socket.gethostname()} ")


def has_ended(tag: str) -> bool:
    """False for a process of another machine. A process id may be used again, but only by one that starts later."""
    if not is_local(tag):
        return False
    _, pid, started = tag.rsplit(" ", 2)
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(int(pid))
        return not _is_running(process) or process.create_time() > float(started) + 5
    return True


class ChildError(RuntimeError):
    """An exception in a child process, with its traceback as a note."""


class ChildDiedError(ChildError):
    pass


class Child:
    """A fresh Python that calls the functions sent to it, and never outlives this process.

    Calls travel through a pipe, since other users can read a command line. What the child prints goes to `log`,
    or else to standard error.
    """

    def __init__(
        self, environment: Mapping[str, str] = {}, log: Path | None = None, cores: list[int] | None = None
    ) -> None:
        limits = dict.fromkeys(THREAD_LIMITS, str(len(cores))) if cores else {}
        with log.open("w") if log else nullcontext() as output:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"import wurl.processes; wurl.processes._serve({os.getpid()})"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                env={**os.environ, **limits, **environment},
                start_new_session=True,  # Ctrl-C goes to the parent alone, which stops its children in order
            )
        self._calls = cast(IO[bytes], self.process.stdin)
        self._answers = cast(IO[bytes], self.process.stdout)
        # Under a quota no cores are ours alone, and every container would pin to the same first few.
        pinned = cores if hasattr(os, "sched_setaffinity") and cores and usable_cores() == _allowed_cores() else None
        self._write(pickle.dumps(([str(Path(folder).absolute()) for folder in sys.path], pinned)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Start a call. `receive` waits for its result."""
        self._write(pickle.dumps(cloudpickle.dumps((function, arguments))))

    def receive(self) -> Any:
        try:
            answer = pickle.load(self._answers)
        except (EOFError, pickle.UnpicklingError) as error:
            self.close()
            raise ChildDiedError("its process crashed or was killed") from error
        if isinstance(answer, Exception):
            raise answer
        return answer

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        self.send(function, *arguments)
        return self.receive()

    def close(self, grace: float = 0) -> None:
        """Stop the child and all that it started. It has `grace` seconds to finish a call and exit by itself."""
        family = []
        with suppress(psutil.NoSuchProcess):
            if self.process.poll() is None:
                child = psutil.Process(self.process.pid)
                family = [child, *child.children(recursive=True)]
        with suppress(OSError):
            self._calls.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(grace)
        _stop(family)
        self.process.wait()
        self._answers.close()

    def _write(self, message: bytes) -> None:
        with suppress(OSError):  # `receive` reports a child that has died
            self._calls.write(message)
            self._calls.flush()


def _is_running(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _stop(processes: list[psutil.Process]) -> None:
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                stop(process)
        deadline = time.monotonic() + STOP_SECONDS
        while any(map(_is_running, processes)) and time.monotonic() < deadline:
            time.sleep(0.01)


def _stop_with(parent_id: int) -> None:
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_id)
        while _is_running(parent):
            time.sleep(0.2)
    _stop(psutil.Process().children(recursive=True))
    _stop([psutil.Process()])


def _serve(parent_id: int) -> None:
    """The child's main loop. It moves the pipes aside, so that nothing else reads or prints into them."""
    calls = os.fdopen(os.dup(0), "rb")
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    collect_less()
    with suppress(EOFError, BrokenPipeError):
        sys.path[:], cores = pickle.load(calls)
        if cores:
            os.sched_setaffinity(0, cores)
        threading.Thread(target=_stop_with, args=(parent_id,), daemon=True).start()
        while True:
            answers.write(_answer(pickle.load(calls)))
            answers.flush()


def _answer(call: bytes) -> bytes:
    try:
        function, arguments = pickle.loads(call)
        return pickle.dumps(function(*arguments))
    except WurlError as error:
        return pickle.dumps(error)
    except Exception as error:  # not every exception survives pickling
        failure = ChildError(f"{type(error).__name__}: {error}")
        failure.add_note(traceback.format_exc())
        return pickle.dumps(failure)
