"""Where an unfinished run keeps its progress, so that the same command carries on from there."""

import hashlib
import json
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import IO, Any

from filelock import FileLock, Timeout

from wurl.registry.home import home
from wurl.skills.config.options import Running

KEPT_SECONDS = 30 * 24 * 3600
RESERVE = 16 * 2**20  # bytes


def digest(*facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:20]


def command_key(options: Running) -> str:
    given = {name: value for name, value in options.given().items() if name != "resume"}
    return digest(version("wurl"), type(options).__name__, given)


class Checkpoint:
    """A folder that one process holds. Each file in it is replaced whole or not at all."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(exist_ok=True)

    def remember(self, name: str, work: Callable[[], Any], holds: Callable[[Any], bool] = bool) -> Any:
        """What `work` returned the first time, as JSON, if that still `holds`."""
        if not (self.folder / name).exists() or not holds(json.loads((self.folder / name).read_bytes())):
            content = json.dumps(work()).encode()
            self.write(name, lambda file: file.write(content))
        return json.loads((self.folder / name).read_bytes())

    def write(self, name: str, fill: Callable[[IO[bytes]], object], last: bool = False) -> None:
        """The `last` write may use up the space that was held back for it."""
        partial, reserve = self.folder / "partial", self.folder / "reserve"
        if last:
            reserve.unlink(missing_ok=True)
        try:
            with partial.open("wb") as file:
                fill(file)
            partial.replace(self.folder / name)
        finally:
            partial.unlink(missing_ok=True)
        wanted = 0 if last else max(RESERVE, 2 * (self.folder / name).stat().st_size)
        with suppress(OSError), reserve.open("ab") as file:
            file.write(bytes(max(0, wanted - file.tell())))


@contextmanager
def checkpoint_for(options: Running) -> Iterator[Checkpoint]:
    """The command's folder, which goes once the block succeeds. Like commands that run at once each get their own."""
    root = home() / "checkpoints"
    root.mkdir(exist_ok=True)
    _forget_old(root)
    key = command_key(options)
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
            if not any(folder.glob("progress*")):  # with nothing to resume, the next run resolves its options afresh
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
