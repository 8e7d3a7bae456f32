"""Episodes from arrays with a row for each step. With T + 1 observations, a closing row has NaN for its action."""

from collections.abc import Iterator

import numpy as np

from wurl.errors import WurlError
from wurl.skills.guided.demos.fields import seems_a_marker
from wurl.skills.guided.demos.records import Arrays, Demo

MARKERS = {"episode", "step", "time", "starts", "ends"}


def split_episodes(whole: Demo, names: list[str]) -> Iterator[Demo]:
    """`names` are all those in the file. With episode labels and steps, rows may come in any order."""
    arrays = whole.arrays
    of_steps = arrays.get("actions", arrays.get("rewards", arrays["observations"]))
    closing = np.asarray(np.isnan(of_steps).reshape(len(of_steps), -1).all(1))
    markers = {field: arrays[field].ravel() for field in MARKERS & arrays.keys()}
    if "ends" in markers:
        markers["ends"] = _ends(markers["ends"], closing)
    order = _order(markers, len(closing))
    starts = episode_starts(whole.where, {field: own[order] for field, own in markers.items()}, whole.rows[order])
    if len(starts) == 1 and closing[-1] and "episode" not in markers and not np.any(markers.get("ends", False)):
        starts = np.flatnonzero(np.roll(closing, 1))
    if len(starts) == 1 and markers.keys() <= {"time"} and (name := next(filter(seems_a_marker, names), None)):
        raise WurlError(f"{whole.where}: {name!r} seems to mark episodes; give each row's number as 'episode' instead")
    stops = np.append(starts[1:], len(order))
    for episode in order[starts].argsort():
        rows = order[starts[episode] : stops[episode]]
        steps = rows[:-1] if closing[rows[-1]] else rows
        own = {field: arrays[field][rows if field == "observations" else steps] for field in arrays.keys() - MARKERS}
        yield whole._replace(rows=whole.rows[rows], arrays=own)


def episode_starts(where: str, markers: Arrays, rows: np.ndarray) -> np.ndarray:
    """Where each episode starts among the rows, which have these numbers in messages."""

    def refuse(faulty: np.ndarray, problem: str) -> None:
        if len(faulty):
            raise WurlError(f"{where}, row {rows[faulty[0]]}: {problem}")

    starts = np.zeros(len(rows), bool)
    starts[0] = True
    labels = markers.get("episode")
    if labels is None and "starts" in markers:
        return np.flatnonzero(starts | (abs(markers["starts"]) > 0))
    clock = markers.get("step", markers.get("time"))
    if clock is not None:
        refuse(np.flatnonzero(~np.isfinite(clock)), "its step or time is empty, NaN or infinite")
        starts[1:] |= _restarts(clock, is_count="step" in markers)
    if labels is None:
        if clock is not None and "step" not in markers:
            slight = starts[1:] & (clock[1:] - clock.min() > clock[:-1] - clock[1:])
            refuse(np.flatnonzero(slight) + 1, "its time goes back, but not to the start; add a column 'episode'")
        return np.flatnonzero(starts | np.roll(markers.get("ends", False), 1))
    starts[1:] |= labels[1:] != labels[:-1]
    # Merged files use a label again, and its clock then starts as it did the first time.
    found = np.flatnonzero(starts)
    _, first, label = np.unique(labels[found], return_index=True, return_inverse=True)
    origin = found[first[label]]
    if clock is None:
        refuse(found[found != origin], "its episode comes back; without a 'step', the rows must be consecutive")
    else:
        refuse(found[clock[found] != clock[origin]], "its episode repeats a step, or goes back in time")
    return found


def _restarts(clock: np.ndarray, is_count: bool) -> np.ndarray:
    """A rounded time may repeat within an episode. A count repeats only after an episode of one step."""
    falls = clock[1:] < clock[:-1]
    repeats = clock[1:] == clock[:-1]
    is_count = is_count or bool(falls.any() and (clock[1:][repeats] == clock.min()).all())
    return falls | repeats if is_count and _is_whole(clock) else falls


def _is_whole(values: np.ndarray) -> bool:
    return np.array_equal(values, np.trunc(values))


def _order(markers: Arrays, rows: int) -> np.ndarray:
    """By episode, and then by a count of steps, if there is one that never repeats; otherwise as in the file."""
    clock = markers.get("step", markers.get("time"))
    if clock is None or "episode" not in markers:
        return np.arange(rows)
    order = np.lexsort([clock, markers["episode"]])
    labels = markers["episode"][order]
    repeats = (labels[1:] == labels[:-1]) & (clock[order[1:]] == clock[order[:-1]])
    return markers["episode"].argsort(kind="stable") if repeats.any() or not _is_whole(clock) else order


def _ends(flags: np.ndarray, closing: np.ndarray) -> np.ndarray:
    """A closing row, which may also show by its empty flag, belongs with a row before it that is marked done."""
    ends = flags > 0
    if not np.isnan(flags[0]):  # otherwise empty just means false
        closing = closing | np.isnan(flags)
    early = ends & ~closing & np.roll(closing, -1) & closing[-1]
    return ends & ~early | np.roll(early, 1)
