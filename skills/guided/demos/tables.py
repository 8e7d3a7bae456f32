"""Demonstrations in a CSV file. Frames are indexed by the file's row numbers."""

import csv
import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import pandas
from pandas import DataFrame, Series

from wurl.errors import WurlError
from wurl.skills.guided.demos.fields import VECTORS, meaning
from wurl.skills.guided.demos.records import Demo
from wurl.skills.guided.demos.rows import split_episodes

HEADER_WITHIN = 50  # lines
CELLS_PER_BYTE = 16  # pandas pads short rows, so a small file could otherwise fill the memory
FLAGS = {"true": "1", "false": "0", "yes": "1", "no": "0", "": "nan"}
MAY_BE_TEXT = {(field, None) for field in (*VECTORS, "rewards", "time")}


def read_csv(path: Path, allow_positions: bool = False) -> Iterator[Demo]:
    """With `allow_positions`, the columns x and y may stand for the observations."""
    cells, delimiter = _read_cells(path)
    is_position = allow_positions and bool(_names(cells, "positions")) and len(_names(cells, "observations")) < 2
    fields = ["positions"] if is_position else [*VECTORS, "rewards"]
    clock = "step" if _names(cells, "step") else "time"
    flags = () if _names(cells, "episode") else ("starts", "ends")
    numbers = _numbers(path, cells[_names(cells, *fields, clock, *flags)], delimiter)
    columns = {field: _in_order(path, _names(numbers, field), field) for field in fields}
    columns["observations"] = columns.pop(fields[0])
    if not columns["observations"]:
        raise WurlError(f"{path} has no numbers in the columns {'x and y, or ' * allow_positions}obs_0, obs_1, ...")
    columns |= {field: _names(numbers, field)[:1] for field in (clock, "starts")}
    arrays = {field: numbers[names].to_numpy(float) for field, names in columns.items() if names}
    if names := _names(numbers, "ends"):
        arrays["ends"] = numbers[names].astype(float).abs().max(axis=1).to_numpy()
    if names := _names(cells, "episode"):
        _refuse(path, cells[names[0]].isna(), "its episode is empty")
        arrays["episode"] = cells[names[0]].str.strip().factorize()[0]
    return split_episodes(Demo(str(path), cells.index.to_numpy(), arrays, columns, is_position), list(cells))


def _read_cells(path: Path) -> tuple[DataFrame, str]:
    """The cells and their delimiter. Lists, such as LeRobot's observation.state, become numbered columns."""
    most_cells = CELLS_PER_BYTE * path.stat().st_size
    try:
        header_row, delimiter, header = _find_header(path)
        with warnings.catch_warnings(action="ignore"):  # about mixed types and long rows, which are checked later
            cells = pandas.read_csv(
                path,
                sep=delimiter,
                skiprows=header_row,
                nrows=most_cells // len(header),
                names=range(len(header) + 1),
                index_col=False,
                dtype={place: str for place, name in enumerate(header) if meaning(name)[0] == "episode"},
                skip_blank_lines=False,
                skipinitialspace=True,
                encoding_errors="replace",  # only ASCII carries meaning
            )
    except (csv.Error, pandas.errors.ParserError) as error:
        raise WurlError(f"cannot read {path} as CSV: {str(error).split('C error:')[-1].strip()}") from error
    if len(cells) == most_cells // len(header):
        raise WurlError(f"{path}: most of its rows are empty, or far shorter than its header")
    cells.index += header_row + 1
    _refuse(path, cells.pop(len(header)).notna(), f"it has more cells than the header's {len(header)}")
    cells = cells.dropna(how="all").set_axis(header, axis=1)
    if cells.empty:
        raise WurlError(f"{path} has a header but no rows")
    for name in filter(lambda name: meaning(name)[0], cells.columns[cells.columns.duplicated()]):
        raise WurlError(f"{path} has {name} twice in its header")
    for name in _names(cells, *VECTORS):
        if re.match(r"\[\s*[-+.\d]", str(cells[name].iloc[0])):
            lists = cells.pop(name).str.strip("[] ").str.split(r"[\s,]+", n=most_cells // len(cells), expand=True)
            cells = pandas.concat([cells, lists.add_prefix(f"{name}_")], axis=1)
    return cells, delimiter


def _find_header(path: Path) -> tuple[int, str, list[str]]:
    """The row and the delimiter that give the most known columns, and that row's names."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = list(islice(file, HEADER_WITHIN))
    candidates = [
        (row, delimiter, [cell.strip() for cell in cells])
        for delimiter in ",;\t|"
        for row, cells in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1)
        if _names(cells, "observations", "positions")
    ]
    if not candidates:
        raise WurlError(f"{path} has no header with the columns obs_0, obs_1, ... or x and y; it must be CSV in UTF-8")
    return max(candidates, key=lambda candidate: sum(bool(meaning(name)[0]) for name in candidate[2]))


def _numbers(path: Path, cells: DataFrame, delimiter: str) -> DataFrame:
    """NaN stands for an empty cell. Columns that only happen to have a field's name, such as labels, are dropped."""
    numbered = {field for field, number in map(meaning, cells) if number is not None}
    optional = [name for name in cells if meaning(name) in MAY_BE_TEXT]
    numbers = cells.drop(columns=[name for name in optional if meaning(name)[0] in numbered or not cells[name].count()])
    commas = []
    for name, column in numbers.select_dtypes(exclude=["number", "bool"]).items():
        texts = column.astype("string").fillna("").astype(str).str.strip()
        words = texts.str.lower().str.replace(",", ".").str.replace("\u2212", "-").replace(FLAGS)
        numbers[name] = pandas.to_numeric(words, errors="coerce")
        if name in optional and numbers[name].isna().all():
            del numbers[name]
        elif (faulty := numbers[name].isna() & (words != "nan")).any():
            _refuse(path, faulty, f"{name} is {texts[faulty].iloc[0]!r}, not a number")
        else:
            commas.append(texts[texts.str.contains(",")])
    if sum(map(len, commas)):
        _check_commas(path, pandas.concat(commas), cells[list(numbers)], delimiter)
    return numbers


def _check_commas(path: Path, commas: Series, cells: DataFrame, delimiter: str) -> None:
    """They are decimal commas, unless they may mark thousands."""
    points = cells.astype(str).apply(lambda column: column.str.contains(r"\.(?:\d\d|[1-9])")).any(axis=1)
    if points.any() or (delimiter == "," and commas.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").all()):
        row = points.idxmax() if 0 < points.sum() < len(commas) else commas.index.min()
        raise WurlError(f"{path}, row {row}: the numbers mix ',' and '.', or have a thousands separator")


def _in_order(path: Path, names: list[str], field: str) -> list[str]:
    """A field's columns by their numbers."""
    numbered = sorted((number, name) for name in names if (number := meaning(name)[1]) is not None)
    for expected, (number, name) in enumerate(numbered, min(numbered[0][0], 1) if numbered else 0):
        if number != expected:
            raise WurlError(f"{path}: its header has {name}, but no column {expected} of the {field} before it")
    if not numbered and len(names) > 1:
        raise WurlError(f"{path} has both {names[0]} and {names[1]} in its header")
    return [name for _, name in numbered] or names


def _names(names: Iterable[str], *fields: str) -> list[str]:
    return [name for name in names if meaning(name)[0] in fields]


def _refuse(path: Path, faulty: Series, problem: str) -> None:
    if faulty.any():
        raise WurlError(f"{path}, row {faulty.idxmax()}: {problem}")
