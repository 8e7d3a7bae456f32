"""Demonstrations in a CSV file, a row for each step, as pandas or a spreadsheet saves it."""

import csv
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice, product
from pathlib import Path

import numpy as np

from wurl.errors import WurlError
from wurl.skills.guided.demos.records import FIELDS, Demo, check_marked, spans

HEADER_WITHIN = 50  # lines
VECTORS = ("observations", "next_observations", "actions")
FLAGS = {"true": 1, "false": 0, "yes": 1, "no": 0}

Meaning = Callable[[str], tuple[str | None, int]]  # from a column's name to its field and its number within that


class NoHeaderError(WurlError):
    pass


def read_csv(path: Path, positions: bool = False) -> Iterator[Demo]:
    """With `positions`, the columns x and y stand for the observations."""
    # Only ASCII carries meaning, so a title or a label in another encoding does no harm.
    lines = path.read_text("utf-8-sig", "surrogateescape").splitlines(keepends=True)
    try:
        table = Table(path, lines, _position_meaning if positions else _meaning)
    except csv.Error as error:
        raise WurlError(f"cannot read {path} as CSV: {error}") from error
    observations, following, actions, rewards = map(table.numbers, (*VECTORS, "rewards"))
    assert observations is not None
    for span in table.episodes():
        # With T + 1 observations, the last row has no action or reward.
        blank = [np.isnan(field[span][-1]).all() for field in (actions, rewards) if field is not None]
        steps = span[:-1] if blank and blank[0] else span
        for name, values, rows in zip(
            (*VECTORS, "rewards"), (observations, following, actions, rewards), (span, steps, steps, steps), strict=True
        ):
            table.require(name, values, rows)
        seen = observations[span] if following is None else np.vstack([observations[steps], following[steps][-1:]])
        acted, paid = (None if field is None else field[steps] for field in (actions, rewards))
        yield Demo(str(path), table.lines[span[0]], seen, acted, paid)


class Table:
    def __init__(self, path: Path, lines: list[str], meaning: Meaning) -> None:
        self.path, self.meaning, (start, delimiter) = path, meaning, _find_header(path, lines, meaning)
        reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=delimiter != "\t")
        self.header = [name.strip() for name in next(reader)]
        self.columns = self._columns()
        check_marked(path, self.header, self.columns)
        last = max(place for places in self.columns.values() for place in places)
        self.rows: list[list[str]] = []
        self.lines: list[int] = []
        for cells in reader:
            if not "".join(cells).strip():
                continue
            self.lines.append(start + reader.line_num)
            if len(cells) <= last or "".join(cells[len(self.header) :]).strip():
                raise self._error(-1, f"it has {len(cells)} cells, but the header has {len(self.header)}")
            self.rows.append(cells)
        if not self.rows:
            raise WurlError(f"{path} has a header but no rows")
        self.decimal_comma = self._has_decimal_commas()

    def numbers(self, field: str) -> np.ndarray | None:
        """[rows, the field's columns], with NaN for an empty cell."""
        if not (places := self.columns.get(field)):
            return None
        texts = [cells[place] for cells in self.rows for place in places]
        if self.decimal_comma:
            texts = [text.replace(",", ".") for text in texts]
        try:
            values = list(map(float, texts))
        except ValueError:
            values = list(map(self._number, texts, product(range(len(self.rows)), places)))
        return np.array(values, float).reshape(len(self.rows), -1)

    def require(self, field: str, values: np.ndarray | None, rows: np.ndarray) -> None:
        for row, column in [] if values is None else np.argwhere(~np.isfinite(values[rows]))[:1]:
            raise self._error(rows[row], f"{self.header[self.columns[field][column]]} is empty, NaN or infinite")

    def episodes(self) -> list[np.ndarray]:
        """The rows of each. With episode labels, and steps to order them, rows may come in any order."""
        rows, steps = np.arange(len(self.rows)), self.numbers("step")
        self.require("step", steps, rows)
        if "episode" not in self.columns:
            return [rows[span] for span in spans(len(rows), self._markers())]
        times = rows if steps is None else steps[:, 0]
        groups: dict[str, list[int]] = defaultdict(list)
        for row, cells in enumerate(self.rows):
            if not (label := cells[self.columns["episode"][0]].strip()):
                raise self._error(row, "its episode is empty")
            if steps is None and groups[label] and groups[label][-1] != row - 1:
                raise self._error(row, f"episode {label} comes back; add a column 'step', or number episodes apart")
            groups[label].append(row)
        episodes = [rows[own][times[own].argsort(kind="stable")] for own in groups.values()]
        for repeated in np.concatenate([own[1:][np.diff(times[own]) == 0] for own in episodes])[:1]:
            raise self._error(repeated, "an earlier row has the same episode and step")
        return episodes

    def _markers(self) -> list[tuple[str, np.ndarray]]:
        found = [(field, self.numbers(field)) for field in ("step", "starts", "ends")]
        markers = [(field, own) for field, values in found if values is not None for own in np.nan_to_num(values).T]
        known = (self.numbers(field) for field in ("actions", "rewards", "ends") if field in self.columns)
        of_steps = next(known, None)
        if of_steps is None or not np.isnan(of_steps[-1]).all():
            return markers
        # A last observation on a row of its own belongs with the row before, even if that one is marked done.
        closing = np.isnan(of_steps).all(1)
        for field, own in markers:
            if field == "ends":
                early = (own != 0) & ~closing & np.roll(closing, -1)
                own[:] = (own != 0) & ~early | np.roll(early, 1)
        marked = len(spans(len(closing), markers)) > 1 or any(own[-1] for field, own in markers if field == "ends")
        return markers if marked else [("ends", closing)]

    def _columns(self) -> dict[str, list[int]]:
        """Where each field's columns are, in the order of their numbers."""
        found: dict[str, dict[int, int]] = {}
        for place, name in enumerate(self.header):
            field, number = self.meaning(name)
            if field:
                own = found.setdefault(field, {})
                number = len(own) if field in ("ends", "step") else number
                if number in own:
                    raise WurlError(f"{self.path} has both {self.header[own[number]]} and {name} in its header")
                own[number] = place
        for field, own in found.items():
            for number in sorted(set(range(min(*own, 1), min(*own, 1) + len(own))) - set(own))[:1]:
                raise WurlError(f"{self.path}: its header has no column {number} of the {field}")
        if len(found.get("next_observations", found["observations"])) != len(found["observations"]):
            raise WurlError(f"{self.path}: its header has unequal numbers of observations and next observations")
        return {field: [own[number] for number in sorted(own)] for field, own in found.items()}

    def _has_decimal_commas(self) -> bool:
        places = [place for field in (*VECTORS, "rewards") for place in self.columns.get(field, [])]
        texts = ["|".join([cells[place] for place in places]) for cells in self.rows]
        commas, points = ([row for row, text in enumerate(texts) if mark in text] for mark in ",.")
        if commas and points:
            row = min(commas, points, key=len)[0]
            raise self._error(row, "the numbers mix ',' and '.'; save them with no thousands separator")
        return bool(commas)

    def _number(self, text: str, cell: tuple[int, int]) -> float:
        try:
            return float(text)
        except ValueError:
            if (word := text.strip().lower()) in FLAGS or not word:
                return FLAGS.get(word, math.nan)
            row, place = cell
            raise self._error(row, f"{self.header[place]} is {self.rows[row][place]!r}, not a number") from None

    def _error(self, row: int, problem: str) -> WurlError:
        return WurlError(f"{self.path}, row {self.lines[row]}: {problem}")


def _meaning(name: str) -> tuple[str | None, int]:
    """'Obs 3', 'obs_3' and 'observation[3]' all give ('observations', 3)."""
    parts = re.fullmatch(r"([a-z_]*?)_?(\d{0,6})_?", re.sub(r"[\W_]+", "_", name.strip().lower()))
    field = FIELDS.get(parts[1]) if parts else None
    if not parts or (parts[2] and field not in VECTORS):
        return None, 0
    return field, int(parts[2] or 0)


def _position_meaning(name: str) -> tuple[str | None, int]:
    if axis := re.fullmatch(r"([xy])(?:[\W_]*position)?(?:\s*[(\[].*)?", name.strip().lower()):
        return "observations", "xy".index(axis[1])
    return found if (found := _meaning(name))[0] not in (*VECTORS, "rewards") else (None, 0)


def _find_header(path: Path, lines: list[str], meaning: Meaning) -> tuple[int, str]:
    """The line and the delimiter that give the most known columns, an observation among them."""
    best, most = None, 0
    for number, line in enumerate(islice(lines, HEADER_WITHIN)):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter != "\t"), [])
            fields = [field for cell in cells if (field := meaning(cell)[0])]
            if "observations" in fields and len(fields) > most:
                best, most = (number, delimiter), len(fields)
    if best is None:
        raise NoHeaderError(f"{path} has no header with the columns obs_0, obs_1, ...; it must be CSV in UTF-8")
    return best
