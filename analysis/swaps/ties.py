"""Which labels must move together, whatever the model does."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from analysis import measures
from analysis.measures import Rows, Variables, readout

SHARED = 0.4  # of one's information. A sine and a cosine share about half.
# A factor is derived from another if all the factors leave at most this share of its variance, and
# they leave several times as much without that one.
DERIVED, TIMES = 0.2, 3
RELATED = (
    0.6  # Factors with this |r| are left out along with it, or a tail would stand in for a nose.
)


class Ties:
    """Two factors are tied if they say the same, or if one is worked out from the other.

    A position in pixels and in centimetres are tied, and so are a distance and either of its ends.
    """

    def __init__(self, factors: Variables, train: Rows) -> None:
        self.factors, self.train = factors, train
        self._left: dict[tuple[int, bytes], float] = {}

    @cached_property
    def alike(self) -> np.ndarray:
        """(factors, factors): whether one nearly repeats the other."""
        same = (self._r >= measures.STRONG) | (self._between(measures.information) >= SHARED)
        return same | same.T

    def tied(self, these: list[int], those: list[int]) -> bool:
        return bool(self.alike[np.ix_(these, those)].any()) or any(
            self._derived(column, sources)
            for columns, sources in [(these, those), (those, these)]
            for column in columns
        )

    @cached_property
    def _r(self) -> np.ndarray:
        return self._between(measures.correlation)

    def _between(self, measure: Callable[[Variables, Variables], np.ndarray]) -> np.ndarray:
        """A measure of each pair of factors, in the frames that have both."""
        scores = np.eye(self.factors.width)
        for rows, columns in self.factors.present():
            scores[columns] = abs(measure(self.factors[rows].take(columns), self.factors[rows]))
        return scores

    def _derived(self, column: int, sources: list[int]) -> bool:
        others = ~self.alike[column]
        left = self._unexplained(column, others)
        without = others & ~(self.alike | (self._r >= RELATED))[sources].any(0)
        return left <= DERIVED and self._unexplained(column, without) >= TIMES * left

    def _unexplained(self, column: int, inputs: np.ndarray) -> float:
        if (key := (column, inputs.tobytes())) not in self._left:
            problem = self.factors.take(inputs), self.factors.take([column]), self.train
            self._left[key] = readout.unexplained(*problem)
        return self._left[key]
