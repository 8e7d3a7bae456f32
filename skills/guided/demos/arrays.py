"""Demonstrations in an .npz file or a Minari dataset."""

import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, iterate

from wurl.errors import WurlError
from wurl.skills.guided.demos.records import FIELDS, MOST_BYTES, Demo, check_marked, spans

MARKERS = ("episode", "step", "starts", "ends")


def read_npz(path: Path) -> Iterator[Demo]:
    """Observations [episodes, time, columns], or [rows, columns] with something that marks the episodes."""
    found = _arrays(path)
    arrays = dict(found)
    if "observations" not in arrays or arrays["observations"].ndim not in (2, 3):
        raise WurlError(f"{path} needs an array 'observations', [rows, columns] or [episodes, time, columns]")
    observations, markers = arrays["observations"], [(field, array) for field, array in found if field in MARKERS]
    steps = [arrays.get(field) for field in ("actions", "rewards", "next_observations")]
    if "lengths" in arrays and (arrays["lengths"].ndim != 1 or (arrays["lengths"] < 1).any()):
        raise WurlError(f"{path}: lengths must hold one positive number of steps for each episode")
    if observations.ndim == 3:
        parts = _stacked(path, observations, steps, markers, arrays.get("lengths"))
    else:
        parts = _flat(path, observations, steps, markers, arrays.get("lengths"))
    for where, row, seen, (actions, rewards, following) in parts:
        if following is not None and following.shape == seen.shape:
            seen = np.vstack([seen, following[-1:]])
        yield Demo(where, row, seen, actions, rewards)


Fields = list[np.ndarray | None]
Markers = list[tuple[str, np.ndarray]]
Parts = Iterator[tuple[str, int, np.ndarray, Fields]]


def _stacked(path: Path, observations: np.ndarray, steps: Fields, markers: Markers, lengths: Any) -> Parts:
    ends = [array for field, array in markers if field == "ends"]
    timed = [array for array in (*steps, *ends) if array is not None]
    if any(array.ndim < 2 or len(array) != len(observations) for array in timed) or (
        lengths is not None and len(lengths) != len(observations)
    ):
        raise WurlError(f"{path}: like observations, every array needs {len(observations)} episodes on its first axis")
    extra = observations.shape[1] - (timed[0].shape[1] if timed else observations.shape[1])
    for number, seen in enumerate(observations):
        done = [int(row) + 1 for array in ends for row in np.flatnonzero(array[number])[:1]]
        count = int(lengths[number]) if lengths is not None else min(done, default=len(seen) - extra)
        if count + extra > len(seen) or any((np.diff(np.flatnonzero(array[number])) > 1).any() for array in ends):
            raise WurlError(f"{path}, episode {number}: its length exceeds its rows, or it ends more than once")
        own = [None if field is None else field[number, :count] for field in steps]
        yield f"{path}, episode {number}", 0, seen[: count + extra], own


def _flat(path: Path, observations: np.ndarray, steps: Fields, markers: Markers, lengths: Any) -> Parts:
    """Either each episode has as many observations as steps, or each has one more."""
    total = len(observations)
    if lengths is not None:
        markers = [("episode", np.arange(len(lengths)).repeat(lengths.astype(int).clip(max=total)))]
    marked = {array.size for _, array in markers} or {total}
    if len(marked) > 1 or not min(marked):
        raise WurlError(f"{path}: the arrays that mark its episodes are empty or of unequal length")
    (rows,) = marked
    episodes = spans(rows, [(field, array.ravel()) for field, array in markers])
    for field, array in markers:
        if field == "episode" and len(np.unique(array)) < len(episodes):
            raise WurlError(f"{path}: the rows of each episode must be consecutive; sort them by episode")
    given = {len(field) for field in steps if field is not None}
    count = given.pop() if given else rows
    if given or rows not in (count, total) or total - count not in (0, len(episodes)):
        sizes = f"{total} observations, {count} steps and {len(episodes)} marked episodes"
        raise WurlError(f"{path}: {sizes} do not fit together; an episode of T steps has T or T + 1 observations")
    extra, first = int(total > count), 0
    for number, span in enumerate(episodes):
        length = span.stop - span.start - extra * (rows == total)
        own = [None if field is None else field[first : first + length] for field in steps]
        row = first + extra * number
        yield str(path), row, observations[row : row + length + extra], own
        first += length


def _arrays(path: Path) -> Markers:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise WurlError(f"{path} unpacks to more than {MOST_BYTES // 2**20} MB; save fewer episodes")
        with np.load(path, allow_pickle=False) as archive:
            found = [(FIELDS[name.lower()], archive[name]) for name in archive.files if name.lower() in FIELDS]
            if any(field == "observations" and array.ndim == 2 for field, array in found):
                check_marked(path, archive.files, dict(found))
    except WurlError:
        raise
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise WurlError(f"cannot read {path} as an .npz of plain numeric arrays: {error}") from error
    for field, array in found:
        if field != "ends" and array is not dict(found)[field]:
            raise WurlError(f"{path} has two arrays that could be the {field}; keep one")
        if not array.ndim or (array.dtype.kind not in "biuf" and field != "episode"):
            raise WurlError(f"{path}: {field} must be an array of numbers; got {array.dtype} {list(array.shape)}")
    return found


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
        for episode in dataset.iterate_episodes():
            seen, space = episode.observations, dataset.observation_space
            if not isinstance(space, spaces.Box):
                rows = iterate(batch_space(space, len(episode) + 1), seen)
                seen = np.array([spaces.flatten(space, row) for row in rows])
            yield Demo(f"{folder}, episode {episode.id}", 0, seen, episode.actions, episode.rewards)
    except (AssertionError, ImportError, KeyError, OSError, ValueError) as error:
        raise WurlError(f"cannot read the Minari dataset {folder}: {error}") from error
