"""A CSV as named columns of text and numbers, as scripts write it or as spreadsheets save it."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from collect.console import stderr
from collect.errors import UserError, extra, require

with extra("video"):
    from bs4 import UnicodeDammit

MAX_BYTES = 250_000_000
ABSENT = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null"}
TRUTHS = {"false": "0", "true": "1"}
# How a number looks, by its decimal mark. The other mark, a space or ' may group thousands.
NUMBER = {
    mark: re.compile(
        rf"[-+]?(?=\D?\d)([1-9]\d{{0,2}}([{other} ']\d{{3}})+|\d*)([{mark}]\d*)?(e[-+]?\d+)? ?%?"
    )
    for mark, other in [(".", ","), (",", ".")]
}
PLAIN = re.compile(r"[-+.\de\n]*")  # a column of such numbers needs no reading cell by cell
UNNAMED = re.compile(r"Unnamed: \d+|")  # pandas' index, saved once or twice
RESAVE = "save it with commas between cells, decimal points and no thousands separators."


class Row(NamedTuple):
    line: int
    cells: list[str]


class Sheet(NamedTuple):
    rows: list[Row]
    delimiter: str


class Table:
    """The columns under a header. Those that say which frame a row labels are taken out of it."""

    def __init__(self, path: Path, names: list[str], body: list[Row], delimiter: str) -> None:
        self.path, self.delimiter = path, delimiter
        self.from_tracker = False
        """Whether DeepLabCut or SLEAP wrote it. They count frames from 0."""
        self.filled = np.array([any(row.cells) for row in body], bool)
        """For each row of the file, whether it has anything. The others are left out."""
        rows, width = [row for row in body if any(row.cells)], len(names)
        self.lines = [row.line for row in rows]
        for line, cells in rows:
            if any(cells[width:]):
                raise UserError(
                    f"{path}, line {line} has more cells than its header has names; "
                    "name every column, and write decimals with a point."
                )
            cells[:] = cells[:width] + [""] * (width - len(cells))
        self._all = list(zip(*(row.cells for row in rows), strict=True)) or [()] * width
        for name, count in Counter(filter(None, names)).items():
            require(count == 1, f"{path} has two columns {name!r}; rename one.")
        self.columns: dict[str, Sequence[str]] = {}
        self.unnamed: list[Sequence[str]] = []
        for name, column in zip(names, self._all, strict=True):
            if UNNAMED.fullmatch(name):
                self.unnamed.append(column)
            else:
                self.columns[name] = column

    def numeric_columns(self) -> dict[str, np.ndarray]:
        """The columns that have numbers. The others are left out, with a notice."""
        found = {}
        for name, cells in self.columns.items():
            if any(map(is_number, cells)):
                found[name] = self.numbers(name)
            else:
                stderr.print(f"Leaving out column {name!r} of {self.path}, which has no numbers.")
        return found

    def numbers(self, name: str) -> np.ndarray:
        """A column's values, with NaN where one is absent."""
        cells = self.columns[name]
        if self._mark == "." and PLAIN.fullmatch("\n".join(cells)):
            with suppress(ValueError):
                values = np.array([float(cell or "nan") for cell in cells])
                if not np.isinf(values).any():
                    return values
        values = np.array(
            [self._number(name, *cell) for cell in zip(self.lines, cells, strict=True)]
        )
        # A column may have been pasted in with the other mark, as 28.800 beside 0,1. Only a number
        # that does without that mark, such as 950, shows that it groups thousands.
        other = "," if self._mark == "." else "."
        given = [row for row, value in enumerate(values) if abs(value) > 0]
        if given and all(other in cells[row] and len(_marks(cells[row])) == 2 for row in given):
            raise self._doubt(name, given[0])
        return values

    def _number(self, name: str, line: int, cell: str) -> float:
        plain, mark = _plain(cell), self._mark
        if plain in ABSENT:
            return np.nan
        if NUMBER[mark].fullmatch(plain):
            value = float(re.sub(rf"[^-+\de{mark}]", "", plain).replace(",", "."))
            if np.isfinite(value):
                return value / 100 if "%" in plain else value
        raise UserError(
            f"{self.path}, line {line}: {cell!r} in column {name!r} is not a number like "
            f"12{mark}5; mend it, or leave the cell empty."
        )

    @cached_property
    def _mark(self) -> str:
        """A point or a comma, as shown by the first number that can be read only one way."""
        for cells in zip(*self._all, strict=True):
            for cell in cells:
                if not cell.isdigit() and len(marks := _marks(cell)) == 1:
                    return marks[0]
        for name, column in self.columns.items():
            for row, cell in enumerate(column):
                if ("," in cell or ("." in cell and self.delimiter == ";")) and is_number(cell):
                    raise self._doubt(name, row)
        return "."

    def _doubt(self, name: str, row: int) -> UserError:
        return UserError(
            f"{self.path}, line {self.lines[row]}: {self.columns[name][row]} in column {name!r} "
            f"may have decimals or thousands; {RESAVE}"
        )


def read_rows(path: Path) -> Sheet:
    require(
        path.stat().st_size <= MAX_BYTES,
        f"{path} is over {MAX_BYTES // 10**6} MB; drop some columns.",
    )
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    require("\0" not in text, f"{path} is not text; save the sheet as CSV.")
    lines = [line for line in text.splitlines() if line.strip()]
    # The comma comes last, as it also turns up inside the numbers of the other kinds.
    delimiter = next((d for d in "\t;|" if 2 * sum(d in line for line in lines) > len(lines)), ",")
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        return Sheet([Row(reader.line_num, _tidied(cells)) for cells in reader], delimiter)
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: {error}; save it as CSV.") from error


def _tidied(cells: list[str]) -> list[str]:
    text = "".join(cells)
    clean = text.isascii() and text.isprintable() and " " not in text
    return cells if clean else list(map(tidy, cells))


def tidy(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).replace("\N{MINUS SIGN}", "-").split())


def plain_table(path: Path, sheet: Sheet) -> Table:
    """The table under a header of one row, which is the fullest row without a number."""

    def filled(row: Row) -> int:
        return sum(cell.lower() not in ABSENT for cell in row.cells)

    rows = sheet.rows
    worded = [row for row in rows if not any(map(is_number, row.cells)) and filled(row)]
    header = max(worded, key=filled, default=None)
    if header is None or any(filled(row) >= filled(header) for row in rows[: rows.index(header)]):
        raise UserError(f"{path} has no header; name its columns in the first row.")
    width = max(index for index, name in enumerate(header.cells, 1) if name)
    return Table(path, header.cells[:width], rows[rows.index(header) + 1 :], sheet.delimiter)


def is_number(cell: str) -> bool:
    return cell.isdecimal() or bool(_marks(cell))


def _marks(cell: str) -> list[str]:
    """The decimal marks with which the cell is a number."""
    plain = _plain(cell)
    return [mark for mark, pattern in NUMBER.items() if pattern.fullmatch(plain)]


def _plain(cell: str) -> str:
    return TRUTHS.get(cell.lower(), cell.lower())
