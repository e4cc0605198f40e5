"""Per-frame labels from a CSV, as scripts write it or as spreadsheets save it."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from collect.console import stderr
from collect.errors import UserError, extra, require

with extra("video"):
    from bs4 import UnicodeDammit

MAX_BYTES = 100_000_000
ABSENT = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null"}
TRUTHS = {"false": "0", "true": "1"}
FRAME_COLUMNS = {"frame", "frame number", "frame index", "frame id"}
FILE_COLUMNS = {"file", "file name", "filename", "image"}
# How a number looks, by its decimal mark. The other mark, a space or ' may group thousands.
NUMBER = {
    mark: re.compile(
        rf"[-+]?(?=\D?\d)([1-9]\d{{0,2}}([{other} ']\d{{3}})+|\d*)([{mark}]\d*)?(e[-+]?\d+)? ?%?"
    )
    for mark, other in [(".", ","), (",", ".")]
}


class Row(NamedTuple):
    line: int
    cells: list[str]


def read(path: Path, length: int, files: Sequence[Path] = ()) -> dict[str, np.ndarray]:
    """A value for each of `length` frames from each column of numbers; NaN where none is given."""
    rows, delimiter = _rows(path)
    names, body = _table(path, rows)
    filled = [row for row in body if any(row.cells)]
    mark = _decimal_mark(path, filled, delimiter)

    columns, frames = {}, None
    for index, name in enumerate(names):
        cells = {row.line: row.cells[index] for row in filled}
        role = re.sub(r"[_-]", " ", name.lower())
        numeric = any(map(_is_number, cells.values()))
        if files and (role in FILE_COLUMNS or (role in FRAME_COLUMNS and not numeric)):
            frames = _frames_by_file(path, cells, files)
        elif name and not numeric:
            stderr.print(f"Leaving out column {name!r} of {path}, which has no numbers.")
        elif role in FRAME_COLUMNS:
            frames = _frames_by_number(path, cells, _numbers(path, name, cells, mark), length)
        elif name:
            columns[name] = _numbers(path, name, cells, mark)
    require(columns, f"{path} has no column of numbers under a name; add one for each factor.")

    if frames is None:
        # An empty row is a frame without labels, or only spacing: the count of frames tells which.
        rows = filled if len(filled) == length else body
        require(
            len(rows) == length,
            f"{path} has {len(filled)} rows of labels for {length} frames; "
            "give every frame a row, or add a `frame` column that counts from 0.",
        )
        frames = [number for number, row in enumerate(rows) if any(row.cells)]
    lines: dict[int, int] = {}
    for frame, row in zip(frames, filled, strict=True):
        require(
            lines.setdefault(frame, row.line) == row.line,
            f"{path} labels one frame on lines {lines[frame]} and {row.line}; keep one of them.",
        )
    table = np.full((len(columns), length), np.nan)
    table[:, frames] = list(columns.values())
    return dict(zip(columns, table, strict=True))


def _rows(path: Path) -> tuple[list[Row], str]:
    """The rows, and the delimiter that splits them."""
    require(path.is_file(), f"{path} is not a file; give --labels a CSV.")
    require(path.stat().st_size <= MAX_BYTES, f"{path} is over 100 MB; drop some columns.")
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    require("\0" not in text, f"{path} is not text; save the sheet as CSV.")
    lines = [line for line in text.splitlines() if line.strip()]
    # The comma comes last, as it also turns up inside the numbers of the other kinds.
    delimiter = next((d for d in "\t;|" if 2 * sum(d in line for line in lines) > len(lines)), ",")
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        return [Row(reader.line_num, list(map(_tidy, cells))) for cells in reader], delimiter
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: {error}; save it as CSV.") from error


def _tidy(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).replace("\N{MINUS SIGN}", "-").split())


def _table(path: Path, rows: list[Row]) -> tuple[list[str], list[Row]]:
    """The column names and the rows below them. The header is the fullest row without a number."""

    def filled(row: Row) -> int:
        return sum(cell.lower() not in ABSENT for cell in row.cells)

    worded = [row for row in rows if filled(row) and not any(map(_is_number, row.cells))]
    header = max(worded, key=filled, default=None)
    if header is None or any(filled(row) >= filled(header) for row in rows[: rows.index(header)]):
        raise UserError(f"{path} has no header; name its columns in the first row.")
    # HDF5 would take a slash for a folder.
    names = [name.replace("/", "_").strip(".") for name in header.cells]
    for name in filter(None, names):
        require(names.count(name) == 1, f"{path} has two columns {name!r}; rename one.")

    width = max(index for index, name in enumerate(header.cells, 1) if name)
    body = rows[rows.index(header) + 1 :]
    for row in body:
        require(
            not any(row.cells[width:]),
            f"{path}, line {row.line} has more cells than its header has names; "
            "name every column, and write decimals with a point.",
        )
    return names[:width], [Row(row.line, row.cells + [""] * width) for row in body]


def _plain(cell: str) -> str:
    return TRUTHS.get(cell.lower(), cell.lower())


def _is_number(cell: str) -> bool:
    return any(pattern.fullmatch(_plain(cell)) for pattern in NUMBER.values())


def _decimal_mark(path: Path, rows: list[Row], delimiter: str) -> str:
    """A point or a comma, as shown by the first number that can be read only one way."""
    doubtful = None
    for row in rows:
        for cell in row.cells:
            marks = [mark for mark, pattern in NUMBER.items() if pattern.fullmatch(_plain(cell))]
            if len(marks) == 1:
                return marks[0]
            if marks and ("," in cell or ("." in cell and delimiter == ";")):
                doubtful = doubtful or f"line {row.line}: {cell}"
    require(
        not doubtful,
        f"{path}, {doubtful} may have decimals or thousands; "
        "save it with commas between cells, decimal points and no thousands separators.",
    )
    return "."


def _numbers(path: Path, name: str, cells: dict[int, str], mark: str) -> np.ndarray:
    def number(line: int, cell: str) -> float:
        plain = _plain(cell)
        if plain in ABSENT:
            return np.nan
        if NUMBER[mark].fullmatch(plain):
            value = float(re.sub(rf"[^-+\de{mark}]", "", plain).replace(",", "."))
            if np.isfinite(value):
                return value / 100 if "%" in plain else value
        raise UserError(
            f"{path}, line {line}: {cell!r} in column {name!r} is not a number like "
            f"12{mark}5; mend it, or leave the cell empty."
        )

    return np.array([number(line, cell) for line, cell in cells.items()])


def _frames_by_number(
    path: Path, cells: dict[int, str], numbers: np.ndarray, length: int
) -> list[int]:
    first = int(numbers.min() >= 1 and numbers.max() == length)  # only a count from 1 gets so far
    for (line, cell), number in zip(cells.items(), numbers - first, strict=True):
        require(
            0 <= number < length and number.is_integer(),
            f"{path}, line {line}: the clip has no frame {cell!r}; "
            f"number its frames from 0 to {length - 1}.",
        )
    return [int(number) - first for number in numbers]


def _frames_by_file(path: Path, cells: dict[int, str], files: Sequence[Path]) -> list[int]:
    known = {_tidy(n): frame for frame, file in enumerate(files) for n in (file.stem, file.name)}
    names = {line: PureWindowsPath(cell).name for line, cell in cells.items()}  # splits at / and \
    for line, name in names.items():
        require(
            name in known,
            f"{path}, line {line}: {files[0].parent} has no image {name!r}; mend or drop that row.",
        )
    return [known[name] for name in names.values()]
