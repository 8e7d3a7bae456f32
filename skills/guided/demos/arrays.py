"""Demonstrations in an .npz file or a Minari dataset."""

import json
import math
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, iterate
from numpy.lib import format as npy

from wurl.errors import WurlError
from wurl.skills.guided.demos.fields import FIELDS
from wurl.skills.guided.demos.records import MOST_BYTES, Arrays, Demo
from wurl.skills.guided.demos.rows import MARKERS, episode_starts, split_episodes

MOST_ROWS = 10**7
OF_STEPS = ("actions", "rewards", "next_observations")


def read_npz(path: Path) -> Iterator[Demo]:
    """Observations [episodes, time, columns], or [rows, columns] with something that marks the episodes."""
    try:
        with zipfile.ZipFile(path) as archive:
            arrays = _arrays(path, archive)
    except WurlError:
        raise
    except (ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise WurlError(f"cannot read {path} as an .npz of plain numeric arrays: {error}") from error
    if np.ndim(arrays.get("observations", 0)) not in (2, 3):
        raise WurlError(f"{path} needs an array 'observations', [rows, columns] or [episodes, time, columns]")
    lengths = arrays.pop("lengths", None)
    rows = math.prod(arrays["observations"].shape[:-1])
    if lengths is not None and not (lengths.ndim == 1 and lengths.min() >= 1 and lengths.sum(dtype=float) <= rows):
        raise WurlError(f"{path}: lengths must hold each episode's steps: 1 or more, and at most {rows} in all")
    if arrays["observations"].ndim == 3:
        return _stacked(path, arrays, lengths)
    if lengths is not None:
        arrays = {field: array for field, array in arrays.items() if field not in MARKERS}
        arrays["starts"] = np.zeros(lengths.astype(int).sum(), bool)
        arrays["starts"][lengths.astype(int).cumsum()[:-1]] = True
    whole = Demo(str(path), np.arange(rows, dtype=np.int32), _with_closing_rows(path, arrays))
    return split_episodes(whole, [name.removesuffix(".npy") for name in archive.namelist()])


def _stacked(path: Path, arrays: Arrays, lengths: np.ndarray | None) -> Iterator[Demo]:
    episodes, rows, _ = arrays["observations"].shape
    timed = [arrays[field] for field in (*OF_STEPS, "ends") if field in arrays]
    if any(own.ndim < 2 or len(own) != episodes for own in timed) or (lengths is not None and len(lengths) != episodes):
        raise WurlError(f"{path}: like observations, every array needs {episodes} episodes on its first axis")
    extra = rows - timed[0].shape[1] if timed else 0
    for number in range(episodes):
        done = np.flatnonzero(arrays["ends"][number] if "ends" in arrays else [])
        steps = int(lengths[number]) if lengths is not None else done[0] + 1 if len(done) else rows - extra
        if steps + extra > rows or (np.diff(done) > 1).any():
            raise WurlError(f"{path}, episode {number}: its length exceeds its rows, or it ends more than once")
        own = {field: arrays[field][number, :steps] for field in OF_STEPS if field in arrays}
        own["observations"] = arrays["observations"][number, : steps + extra]
        yield Demo(f"{path}, episode {number}", np.arange(rows), own)


def _with_closing_rows(path: Path, arrays: Arrays) -> Arrays:
    """Arrays of one length, where each episode had one more observation than steps."""
    total = len(arrays["observations"])
    markers = {field: arrays[field].ravel() for field in MARKERS & arrays.keys()}
    marked = {len(marker) for marker in markers.values()} or {total}
    steps = {len(arrays[field]) for field in OF_STEPS if field in arrays} or marked
    if marked == steps == {total}:
        return arrays
    if len(marked) > 1 or len(steps) > 1 or not marked <= {total, *steps}:
        raise WurlError(f"{path}: the arrays of its steps, or those that mark its episodes, are of unequal length")
    starts = episode_starts(str(path), markers, np.arange(*marked))
    if steps != {total - len(starts)}:
        sizes = f"{total} observations, {min(steps)} steps and {len(starts)} marked episodes"
        raise WurlError(f"{path}: {sizes} do not fit together; an episode of T steps has T or T + 1 observations")
    is_first = np.zeros(total, bool)
    is_first[starts if marked == {total} else starts + np.arange(len(starts))] = True
    closed = {"observations": arrays["observations"], "starts": is_first}
    for field in arrays.keys() & OF_STEPS:
        closed[field] = np.full((total, *arrays[field].shape[1:]), np.nan)
        closed[field][~np.roll(is_first, -1)] = arrays[field]
    return closed


def _arrays(path: Path, archive: zipfile.ZipFile) -> Arrays:
    """The arrays with known names, each unpacked only once its header shows that it fits the limit."""
    arrays: Arrays = {}
    size = 0
    too_large = WurlError(f"{path} holds more than {MOST_BYTES // 2**20} MB or {MOST_ROWS} rows; save fewer episodes")
    for member in archive.infolist():
        if not (field := FIELDS.get(member.filename.lower().removesuffix(".npy"))):
            continue
        if member.file_size > MOST_BYTES:
            raise too_large
        with archive.open(member) as file:
            read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            shape, _, dtype = read_header(file)
            if field not in MARKERS - {"time"} and (dtype.kind in "MSU" or (field == "time" and not shape)):
                continue  # a label or a date that only happens to have a field's name
            size += math.prod(shape) * max(dtype.itemsize, 4)
            if size > MOST_BYTES or max(shape, default=0) > MOST_ROWS:
                raise too_large
            file.seek(0)
            array = npy.read_array(file, allow_pickle=False)
        if not array.ndim or not array.size or (dtype.kind not in "biuf" and field != "episode"):
            raise WurlError(f"{path}: {field} must be an array of numbers; got {dtype} {list(shape)}")
        if field in arrays and field not in ("ends", "time"):
            raise WurlError(f"{path} has two arrays that could be the {field}; keep one")
        if field == "ends":
            array = (array != 0) | arrays.get(field, np.zeros(shape, bool)).reshape(shape)
        arrays[field] = array
    return arrays


def read_minari(folder: Path) -> Iterator[Demo]:
    """`folder` holds metadata.json."""
    try:
        import minari
    except ImportError as error:
        raise WurlError("Minari datasets need an extra: pip install 'wurl[minari]'") from error
    try:
        # Without the spaces, Minari would make the environment, and so import whatever module the file names.
        if not {"observation_space", "action_space"} <= json.loads((folder / "metadata.json").read_bytes()).keys():
            raise ValueError("its metadata lacks the spaces")
        dataset = minari.MinariDataset(folder)
        space = dataset.observation_space
        for episode in dataset.iterate_episodes():
            seen = episode.observations
            if not isinstance(space, spaces.Box):
                rows = iterate(batch_space(space, len(episode) + 1), seen)
                seen = np.array([spaces.flatten(space, row) for row in rows])
            arrays = {"observations": seen, "actions": episode.actions, "rewards": episode.rewards}
            yield Demo(f"{folder}, episode {episode.id}", np.arange(len(seen)), arrays)
    except (AssertionError, ImportError, KeyError, OSError, ValueError) as error:
        raise WurlError(f"cannot read the Minari dataset {folder}: {error}") from error
