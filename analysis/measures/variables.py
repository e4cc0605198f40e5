"""Columns of numbers that know whether they lie on a line, on a circle or in no order."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Bool, Float

Rows = Bool[np.ndarray, " rows"]
Scores = Float[np.ndarray, "units targets"]

TURN = 2 * np.pi
ROUNDING = 8  # A column that spans no more steps of its number type than this is constant.


@dataclass(frozen=True)
class Variables:
    """A model's units, or the targets that they are compared with."""

    values: Float[np.ndarray, "rows columns"]
    periods: Float[np.ndarray, " columns"]
    """The length of one turn of each circular column, and 0 for the others."""
    categorical: Bool[np.ndarray, " columns"]
    """Which columns hold the numbers of categories, whose order means nothing."""

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        periods: Mapping[int, float] | None = None,
        categorical: Sequence[int] = (),
    ) -> Self:
        columns = range(values.shape[1])
        return cls(
            values if values.dtype.kind == "f" else values.astype(float),
            np.array([(periods or {}).get(column, 0) for column in columns], float),
            np.isin(columns, categorical),
        )

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return replace(self, values=self.values[rows])

    def take(self, columns: Sequence[int] | np.ndarray) -> Self:
        """These columns, given by their numbers or as a mask."""
        index = np.arange(self.width)[columns]
        return type(self)(self.values[:, index], self.periods[index], self.categorical[index])

    def only(self, mask: np.ndarray) -> Self:
        """Absent wherever a mask (rows, columns) is false."""
        return replace(self, values=np.where(mask, self.values, np.nan))

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @property
    def circular(self) -> np.ndarray:
        return self.periods > 0

    def points(self) -> np.ndarray:
        """Circular columns as complex points on the unit circle."""
        return np.exp(1j * TURN * self.values.astype(float) / self.periods)

    def unrolled(self) -> np.ndarray:
        """The values, with each circle opened into a line at its widest gap."""
        values = self.values.copy()
        for column in np.flatnonzero(self.circular & varies(values)):
            period = self.periods[column]
            cut = widest_gap(values[:, column], period)
            values[:, column] = (values[:, column] - cut) % period + cut
        return values

    def features(self) -> np.ndarray:
        """Standardised columns for a regression: two for a circle, and one for each category."""
        parts = [standardise(self.values[:, ~self.circular & ~self.categorical])]
        points = standardise(self.take(self.circular).points())
        parts += [points.real, points.imag]
        for labels in self.values[:, self.categorical].T:
            parts.append(standardise(labels[:, None] == np.unique(labels[np.isfinite(labels)])))
        return np.hstack(parts)

    def present(self) -> Iterator[tuple[Rows, list[int]]]:
        """The varying columns, grouped by the rows on which they are present."""
        groups = defaultdict(list)
        for column in np.flatnonzero(varies(self.values)):
            groups[np.isfinite(self.values[:, column]).tobytes()].append(int(column))
        for rows, columns in groups.items():
            yield np.frombuffer(rows, bool), columns


def varies(columns: np.ndarray) -> np.ndarray:
    """Which columns take more than one value, apart from absent rows and rounding."""
    if columns.dtype.kind == "c":
        return varies(columns.real + 2) | varies(columns.imag + 2)  # 2 sets the rounding's scale
    values = columns if columns.dtype.kind == "f" else columns.astype(float)
    high = np.fmax.reduce(values, initial=-np.inf).astype(float)
    low = np.fmin.reduce(values, initial=np.inf).astype(float)
    return high - low > ROUNDING * np.finfo(values.dtype).eps * np.maximum(abs(high), abs(low))


def standardise(columns: np.ndarray) -> np.ndarray:
    """To mean 0 and deviation 1. Absent values and constant columns become 0."""
    result = np.zeros(columns.shape, np.result_type(columns, float))
    if (live := varies(columns)).any():
        values = columns[:, live].astype(result.dtype)
        present = np.isfinite(values)
        values[~present] = 0
        values -= values.sum(0) / present.sum(0)
        values[~present] = 0
        result[:, live] = values / np.sqrt((abs(values) ** 2).sum(0) / present.sum(0))
    return result


def widest_gap(values: np.ndarray, period: float) -> float:
    """The middle of the longest arc without a value, less than a turn below the values' median."""
    values = values[np.isfinite(values)].astype(float)
    around = np.sort(values % period)
    gaps = np.diff(around, append=around[0] + period)
    middle, centre = around[gaps.argmax()] + gaps.max() / 2, np.median(values)
    return float(centre - (centre - middle) % period)
