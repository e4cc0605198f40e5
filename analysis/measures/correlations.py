"""Correlations of every unit with every target."""

from dataclasses import replace

import numpy as np
from scipy import stats

from analysis.measures import angles
from analysis.measures.variables import Rows, Scores, Variables, standardise, varies

STRONG = 0.9  # the correlation at which a unit is said to follow a target
RIDGE = 1e-8  # Keeps a regression on duplicated targets solvable.
# With less of its variance left by the other targets, a variable's remainder is mostly rounding.
LEAST_LEFT = 1e-3
SPARE_ROWS = 10  # beyond the number of targets; with fewer, a partial correlation is near 1 or -1
FEWEST_CHANGES = 3  # One step or one spike matches whatever else happened at that moment.
ROUND_ENOUGH = 0.8  # Below this |r|, the best of several periods may be a matter of chance.
AS_GOOD = 0.005  # A line that is wound through a whole turn beats the true period by up to this.


def correlation(codes: Variables, targets: Variables) -> Scores:
    """Pearson's r with its sign, or the circular one where the unit or the target is an angle.

    Categories are first put in the order that each unit gives them.
    """
    scores = np.zeros((codes.width, targets.width))
    for rows, columns in targets.present():
        scores[:, columns] = _correlation(codes[rows], targets[rows].take(columns))
    return scores.clip(-1, 1)


def spearman(codes: Variables, targets: Variables) -> Scores:
    """The correlation of ranks. Those of an angle go once round the circle."""
    scores = np.zeros((codes.width, targets.width))
    for rows, columns in targets.present():
        scores[:, columns] = _correlation(_ranks(codes[rows]), _ranks(targets[rows].take(columns)))
    return scores.clip(-1, 1)


def partial(codes: Variables, targets: Variables) -> Scores:
    """Correlation after the other targets are regressed out of both the unit and the target.

    It is NaN where nothing is left to correlate, and for angles and categories.
    """
    scores = np.zeros((codes.width, targets.width))
    plain = ~targets.circular & ~targets.categorical
    for rows, columns in targets.present():
        z, seen = standardise(codes.values[rows]), targets[rows]
        t = np.hstack([standardise(seen.values) * plain, seen.take(~plain).features()])
        cross = z.T @ t / len(t)
        precision = np.linalg.inv(t.T @ t / len(t) + RIDGE * np.eye(t.shape[1]))
        slopes = cross @ precision  # of each unit, regressed on all the targets
        own = 1 / precision.diagonal()  # each target's variance that the others leave
        explained = slopes**2 * own
        left = (1 - (slopes * cross).sum(1, keepdims=True)).clip(min=0) + explained
        r = np.sign(slopes) * np.sqrt(explained / left.clip(min=LEAST_LEFT))
        defined = (own > LEAST_LEFT) & (left > LEAST_LEFT) & changes_often(t)
        defined &= ~codes.circular[:, None] & (len(t) >= t.any(0).sum() + SPARE_ROWS)
        scores[:, columns] = np.where(defined | ~varies(z)[:, None], r, np.nan)[:, columns]
    return scores


def changes_often(columns: np.ndarray) -> np.ndarray:
    """Which columns, in the order of time, change often enough to be told from a coincidence."""
    return (columns[1:] != columns[:-1]).sum(0) >= FEWEST_CHANGES


def merit(fit: np.ndarray, test: np.ndarray) -> np.ndarray:
    """What units are picked by: |r| on the picking rows, except among those that are strong there.

    Two factors can move as one in a few episodes. Both their units are then strong, and only the
    other rows tell them apart.
    """
    return np.where(fit >= STRONG, STRONG + (1 - STRONG) * np.minimum(fit, test), fit)


def best_units(codes: Variables, targets: Variables, train: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Per target, the unit that is picked on `train`, and its |r| on the other rows."""
    fit, test = (abs(correlation(codes[rows], targets[rows])) for rows in (train, ~train))
    units = merit(fit, test).argmax(0)
    return units, test[units, np.arange(len(units))]


def interval(
    unit: Variables, target: Variables, episode: np.ndarray, draws: int = 2000
) -> tuple[float, float] | None:
    """The 95% interval of |r| when whole episodes are resampled. None for a single episode."""
    rows = np.isfinite(target.values[:, 0])
    ids, member = np.unique(episode[rows], return_inverse=True)
    if len(ids) < 2:
        return None
    x, y = standardise(np.column_stack(_comparable(unit[rows], target[rows]))).T
    moments = np.column_stack([np.ones(len(x)), x, y, abs(x) ** 2, abs(y) ** 2, x * y.conj()])
    sums = np.zeros((len(ids), moments.shape[1]), moments.dtype)
    np.add.at(sums, member, moments)
    counts = np.random.default_rng(0).multinomial(len(ids), [1 / len(ids)] * len(ids), draws)
    totals = (counts @ sums).T
    _, x, y, xx, yy, xy = totals / totals[0]
    spread = (xx.real - abs(x) ** 2) * (yy.real - abs(y) ** 2)
    r = abs(xy - x * y.conj()) / np.sqrt(spread.clip(min=RIDGE**2))
    low, high = np.quantile(r.clip(max=1), [0.025, 0.975])
    return float(low), float(high)


def find_periods(codes: Variables, targets: Variables) -> np.ndarray:
    """The targets' periods, with one for each that an angle unit shows to go round."""
    periods = targets.periods.copy()
    if codes.circular.any():
        straight = abs(correlation(codes.take(~codes.circular), targets)).max(0, initial=0)
        for column in np.flatnonzero(~targets.circular & ~targets.categorical).tolist():
            values = targets.values[:, column]
            period, r = angles.likeliest_period(codes.take(codes.circular), values)
            # An angle unit that uses only an arc follows the factor better as a line.
            as_line = correlation(codes.take(codes.circular), targets.take([column]))
            if r >= max(ROUND_ENOUGH, straight[column], abs(as_line).max() - AS_GOOD):
                periods[column] = period
    return periods


def _correlation(codes: Variables, targets: Variables) -> Scores:
    """Of targets that are present in every row."""
    scores = standardise(codes.values).T @ standardise(targets.values) / len(codes)
    turning, round_ = codes.circular, targets.circular
    units, points = codes.take(turning).points(), targets.take(round_).points()
    scores[np.ix_(turning, round_)] = angles.circular_correlation(units, points)
    if round_.any() and not turning.all():
        lines = codes.values[:, ~turning]
        scores[np.ix_(~turning, round_)] = angles.wound_correlation(lines, points)[0]
    if turning.any() and not round_.all():
        lines = targets.values[:, ~round_]
        scores[np.ix_(turning, ~round_)] = angles.wound_correlation(lines, units)[0].T
    for column in np.flatnonzero(targets.categorical):
        z = standardise(codes.unrolled())
        scores[:, column] = (z * standardise(_reordered(z, targets.values[:, column]))).mean(0)
    return scores


def _comparable(unit: Variables, target: Variables) -> tuple[np.ndarray, np.ndarray]:
    """Two real or complex columns whose plain correlation is `correlation`."""
    if target.categorical[0]:
        return unit.unrolled(), _reordered(unit.unrolled(), target.values[:, 0])
    if unit.circular[0] or target.circular[0]:
        return angles.aligned(unit, target)
    return unit.values, target.values


def _reordered(units: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(rows, units): the categories numbered in the order of each unit's mean in them."""
    levels, member = np.unique(labels, return_inverse=True)
    means = np.array([units[member == level].mean(0) for level in range(len(levels))])
    return means.argsort(0).argsort(0)[member]


def _ranks(variables: Variables) -> Variables:
    ranks = stats.rankdata(variables.unrolled() * varies(variables.values), axis=0)
    return replace(variables, values=ranks, periods=variables.circular * float(len(ranks)))
