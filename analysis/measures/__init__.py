"""Every unit against every target (a factor or a RAM byte), as pure functions on arrays.

A target is NaN while its object is absent, and those rows are left out for that target alone.
Whatever is constant scores 0: nothing here returns NaN.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse, stats

Codes = Float[np.ndarray, "rows units"]
Targets = Float[np.ndarray, "rows targets"]
Rows = Bool[np.ndarray, " rows"]
Scores = Float[np.ndarray, "units targets"]

BINS = 20
ROUNDING = 1e-6  # Relative to its size, a float32 column that varies less than this is constant.
RIDGE = 1e-8  # Keeps a regression on duplicated targets solvable.


def varies(columns: np.ndarray) -> np.ndarray:
    """Which columns take more than one value, absent rows apart."""
    high = np.fmax.reduce(columns.astype(float), initial=-np.inf)
    low = np.fmin.reduce(columns.astype(float), initial=np.inf)
    return high - low > ROUNDING * np.maximum(abs(high), abs(low))


def standardise(columns: np.ndarray) -> np.ndarray:
    """To mean 0 and deviation 1. Absent values and constant columns become 0."""
    result = np.zeros(columns.shape)
    if (live := varies(columns)).any():
        values = columns[:, live].astype(float)
        result[:, live] = np.nan_to_num((values - np.nanmean(values, 0)) / np.nanstd(values, 0))
    return result


def discretise(columns: np.ndarray) -> Int[np.ndarray, "rows columns"]:
    """The bin of each value, among `BINS` equal ones over its column's range."""
    values = standardise(columns)
    values -= values.min(0)
    return (values * BINS / values.max(0).clip(min=1)).astype(int).clip(max=BINS - 1)


def _present(targets: Targets) -> Iterator[tuple[Rows, list[int]]]:
    """The varying targets, grouped by the rows on which they are present."""
    groups = defaultdict(list)
    for column in np.flatnonzero(varies(targets)):
        groups[np.isfinite(targets[:, column]).tobytes()].append(int(column))
    for rows, columns in groups.items():
        yield np.frombuffer(rows, bool), columns


def pearson(codes: Codes, targets: Targets) -> Scores:
    """Linear correlation, with its sign."""
    scores = np.zeros((codes.shape[1], targets.shape[1]))
    for rows, columns in _present(targets):
        products = standardise(codes[rows]).T @ standardise(targets[rows][:, columns])
        scores[:, columns] = products / rows.sum()
    return scores.clip(-1, 1)


def best_units(codes: Codes, targets: Targets, train: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Per target, the unit with the highest |r| on `train`, and its |r| on the other rows."""
    fit, test = (abs(pearson(codes[rows], targets[rows])) for rows in (train, ~train))
    units = fit.argmax(0)
    return units, test[units, np.arange(len(units))]


def spearman(codes: Codes, targets: Targets) -> Scores:
    """Correlation of ranks, with its sign."""
    scores = np.zeros((codes.shape[1], targets.shape[1]))
    for rows, columns in _present(targets):
        ranks = stats.rankdata(codes[rows] * varies(codes[rows]), axis=0)
        scores[:, columns] = pearson(ranks, stats.rankdata(targets[rows][:, columns], axis=0))
    return scores


def partial(codes: Codes, targets: Targets) -> Scores:
    """Correlation after the other targets are regressed out of both the unit and the target."""
    scores = np.zeros((codes.shape[1], targets.shape[1]))
    for rows, columns in _present(targets):
        z, t = standardise(codes[rows]), standardise(targets[rows])
        cross = z.T @ t / len(t)
        precision = np.linalg.inv(t.T @ t / len(t) + RIDGE * np.eye(t.shape[1]))
        slopes = cross @ precision  # of each unit, regressed on all the targets
        own = 1 / precision.diagonal()  # each target's variance that the others leave
        explained = slopes**2 * own
        left = (1 - (slopes * cross).sum(1, keepdims=True)).clip(min=0) + explained
        defined = (own > ROUNDING) & (left > ROUNDING)
        r = np.sign(slopes) * np.sqrt(explained / left.clip(min=ROUNDING)) * defined
        scores[:, columns] = r[:, columns]
    return scores


def _one_hot(bins: np.ndarray) -> sparse.csr_array:
    """(rows, columns) bins as a sparse (rows, columns * BINS) matrix."""
    rows, columns = bins.shape
    entries = np.ones(bins.size), (bins + BINS * np.arange(columns)).ravel()
    return sparse.csr_array((*entries, columns * np.arange(rows + 1)), (rows, columns * BINS))


def information(codes: Codes, targets: Targets) -> Scores:
    """Mutual information of the binned values, as a share of the target's entropy."""
    scores = np.zeros((codes.shape[1], targets.shape[1]))
    for rows, columns in _present(targets):
        units = _one_hot(discretise(codes[rows])).T
        unit_entropy = stats.entropy(units.sum(1).reshape(-1, BINS), axis=1)
        for column in columns:
            target = _one_hot(discretise(targets[rows, column, None])).toarray()
            joint_entropy = stats.entropy((units @ target).reshape(-1, BINS * BINS), axis=1)
            scores[:, column] = 1 + (unit_entropy - joint_entropy) / stats.entropy(target.sum(0))
    return scores.clip(0, 1)


def r_squared(predictions: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The share of `truth`'s variance that each column of `predictions` explains, at least 0."""
    if not varies(truth):
        return np.zeros(predictions.shape[1])
    return (1 - ((predictions - truth[:, None]) ** 2).mean(0) / truth.var()).clip(min=0)


def predictability(codes: Codes, targets: Targets, train: Rows) -> Scores:
    """R squared of a step function of the unit alone, fitted on `train` and scored on the rest.

    A folded unit (left, right, left) scores high here and low in `pearson`.
    """
    scores = np.zeros((codes.shape[1], targets.shape[1]))
    for rows, columns in _present(targets):
        fit, bins = train[rows], discretise(codes[rows])
        members = _one_hot(bins[fit]).T
        counts, cells = members.sum(1), bins[~fit] + BINS * np.arange(codes.shape[1])
        for column in columns:
            target = standardise(targets[rows, column, None])[:, 0]
            means = members @ target[fit] / counts.clip(min=1)
            scores[:, column] = r_squared(means[cells], target[~fit])
    return scores


def interval(
    unit: np.ndarray, target: np.ndarray, episode: np.ndarray, draws: int = 2000
) -> tuple[float, float] | None:
    """The 95% interval of |r| when whole episodes are resampled. None for a single episode."""
    rows = np.isfinite(target)
    ids, member = np.unique(episode[rows], return_inverse=True)
    if len(ids) < 2:
        return None
    x, y = standardise(np.column_stack([unit, target])[rows]).T
    sums = np.stack([np.bincount(member, m) for m in (x**0, x, y, x * x, y * y, x * y)])
    counts = np.random.default_rng(0).multinomial(len(ids), [1 / len(ids)] * len(ids), draws)
    totals = sums @ counts.T
    _, x, y, xx, yy, xy = totals / totals[0]
    r = abs(xy - x * y) / np.sqrt(((xx - x * x) * (yy - y * y)).clip(min=ROUNDING**2))
    low, high = np.quantile(r.clip(max=1), [0.025, 0.975])
    return float(low), float(high)
