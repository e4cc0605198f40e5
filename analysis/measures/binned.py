"""Measures on binned values, which see any shape of dependence."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Int
from scipy import sparse, stats

from analysis.measures import angles
from analysis.measures.variables import TURN, Rows, Scores, Variables, standardise, widest_gap

BINS = 20
# Chance is measured on shuffles of about this many rows in all; with fewer it is itself noisy.
SHUFFLED_ROWS, MOST_SHUFFLES = 2000, 20


def bin_count(rows: int) -> int:
    """`BINS`, or fewer where the rows could not fill them."""
    return int(np.clip(np.sqrt(rows), 2, BINS))


def discretise(columns: np.ndarray, bins: int = BINS) -> Int[np.ndarray, "rows columns"]:
    """The bin of each value, among equal ones over its column's range."""
    values = standardise(columns)
    values -= values.min(0)
    return (values * bins / values.max(0).clip(min=1)).astype(int).clip(max=bins - 1)


def information(codes: Variables, targets: Variables) -> Scores:
    """Mutual information of binned values: 0 at what chance gives, 1 at the target's entropy."""
    scores, rng = np.zeros((codes.width, targets.width)), np.random.default_rng(0)
    for column, units, target in _binned(codes, targets):
        count = int(np.clip(SHUFFLED_ROWS // len(target), 1, MOST_SHUFFLES))
        orders = [target, *(rng.permutation(target) for _ in range(count))]
        real, *shuffled = (_unexplained(units, order) for order in orders)
        chance = np.mean(shuffled, axis=0)
        scores[:, column] = np.where(chance > 1e-9, 1 - real / chance.clip(min=1e-9), 0)
    return scores.clip(0, 1)


def predictability(codes: Variables, targets: Variables, train: Rows) -> Scores:
    """R squared of a step function of the unit alone, fitted on `train` and scored on the rest.

    A folded unit (left, right, left) scores high here and low in `correlation`.
    """
    scores = np.zeros((codes.width, targets.width))
    for rows, columns in targets.present():
        fit = train[rows]
        bins = discretise(codes[rows].unrolled(), bin_count(len(fit)))
        members, tested = _one_hot(bins[fit]).T, _one_hot(bins[~fit]).T
        counts, tests = members.sum(1)[:, None], tested.sum(1)[:, None]
        for column in columns:
            target = targets[rows].take([column]).features()
            means, truth = members @ target[fit] / counts.clip(min=1), target[~fit]
            errors = (tests * means**2 - 2 * means * (tested @ truth)).reshape(codes.width, -1)
            scores[:, column] = explained(errors.sum(1) + (truth**2).sum(), truth)
    return scores


def explained(squared_errors: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """R squared, from 0 to 1, for these summed errors in predicting standardised `truth`."""
    total = len(truth) * truth.var(0).sum() if len(truth) else 0
    return (1 - squared_errors / total).clip(0, 1) if total > 1e-9 else 0 * squared_errors


def _binned(
    codes: Variables, targets: Variables
) -> Iterator[tuple[int, sparse.csc_array, np.ndarray]]:
    """For each varying target: its column, the units' bins as one-hot rows, and its own bins."""
    for rows, columns in targets.present():
        seen, count = codes[rows], bin_count(rows.sum())
        bins = discretise(seen.unrolled(), count)
        units = _one_hot(bins).T
        for column in columns:
            target = targets[rows].take([column])
            values = target.unrolled()
            if target.categorical[0]:
                yield column, units, np.unique(values[:, 0], return_inverse=True)[1]
            elif target.circular[0]:
                # Turned onto the target, an angle unit has its bins' edges in the same places.
                turned, cut = bins.copy(), widest_gap(np.angle(target.points()[:, 0]), TURN)
                for unit in np.flatnonzero(seen.circular).tolist():
                    angle = np.angle(angles.aligned(seen.take([unit]), target)[0])
                    turned[:, [unit]] = discretise((angle[:, None] - cut) % TURN, count)
                own = (np.angle(target.points()) - cut) % TURN
                yield column, _one_hot(turned).T, discretise(own, count)[:, 0]
            else:
                yield column, units, discretise(values, count)[:, 0]


def _unexplained(units: sparse.csc_array, target: np.ndarray) -> np.ndarray:
    """The entropy of `target` that each unit's bin leaves."""
    joint = (units @ np.eye(target.max() + 1)[target]).reshape(-1, BINS, target.max() + 1)
    return stats.entropy(joint.reshape(len(joint), -1), axis=1) - stats.entropy(
        joint.sum(2), axis=1
    )


def _one_hot(bins: np.ndarray) -> sparse.csr_array:
    """(rows, columns) bins as a sparse (rows, columns * BINS) matrix."""
    rows, columns = bins.shape
    entries = np.ones(bins.size), (bins + BINS * np.arange(columns)).ravel()
    return sparse.csr_array((*entries, columns * np.arange(rows + 1)), (rows, columns * BINS))
