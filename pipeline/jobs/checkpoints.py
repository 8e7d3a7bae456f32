"""Where an unfinished run keeps its progress, so that the same command carries on from there."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from wurl.pipeline.jobs.fingerprints import digest
from wurl.pipeline.jobs.progress import stderr
from wurl.registry.home import home
from wurl.skills.config.options import Running

KEPT_SECONDS = 30 * 24 * 3600
RESERVE = 16 * 2**20  # bytes
CHECKSUM = hashlib.sha256().digest_size


class Checkpoint:
    """A folder that one process holds. Each file in it ends in a checksum, and is replaced whole or not at all."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(exist_ok=True)

    def remember(self, name: str, work: Callable[[], Any], holds: Callable[[Any], bool]) -> Any:
        """What `work` returned the first time, as JSON, if that still `holds`."""
        content = self.read(name)
        if content is None or not holds(json.loads(content)):
            content = json.dumps(work()).encode()
            self.write(name, content)
        return json.loads(content)

    def read(self, name: str) -> bytes | None:
        """None if the file is missing or damaged."""
        file = self.folder / name
        if not file.exists():
            return None
        with suppress(OSError):
            stored = file.read_bytes()
            content = stored[:-CHECKSUM]
            if hashlib.sha256(content).digest() == stored[-CHECKSUM:]:
                return content
        stderr.print(f"The checkpoint {file} is damaged; doing that part afresh")
        return None

    def write(self, name: str, content: bytes, last: bool = False) -> None:
        """The `last` write may use up the space that was held back for it."""
        partial = self.folder / "partial"
        reserve = self.folder / "reserve"
        if last:
            reserve.unlink(missing_ok=True)
        try:
            with partial.open("wb") as file:
                file.writelines([content, hashlib.sha256(content).digest()])
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.folder / name)
        finally:
            partial.unlink(missing_ok=True)
        wanted = 0 if last else max(RESERVE, 2 * len(content))
        with suppress(OSError), reserve.open("ab") as file:
            file.write(bytes(max(0, wanted - file.tell())))


@contextmanager
def checkpoint_for(options: Running) -> Iterator[Checkpoint]:
    """The command's folder, which goes once the block succeeds. Like commands that run at once each get their own."""
    root = home() / "checkpoints"
    _forget_old(root)
    key = digest(type(options).__name__, options.given() | {"resume": None})
    left = sorted(path for path in root.glob(f"{key}-*") if path.is_dir())
    for number in count(-len(left)):
        folder = left[number] if number < 0 else root / f"{key}-{number}"
        with suppress(Timeout):
            lock = _lock(folder).acquire()
            break
    with lock:
        if not options.resume:
            shutil.rmtree(folder, ignore_errors=True)
        try:
            yield Checkpoint(folder)
        except BaseException:
            if not any(folder.glob("progress*")):  # with nothing to resume, the next run looks its aliases up again
                shutil.rmtree(folder)
            raise
        shutil.rmtree(folder)


def _lock(folder: Path) -> FileLock:
    return FileLock(folder.with_suffix(".lock"), blocking=False)


def _forget_old(root: Path) -> None:
    for path in root.iterdir():
        with suppress(OSError):  # another process may hold it, or have just removed it
            if path.stat().st_mtime < time.time() - KEPT_SECONDS:
                with _lock(path):
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
