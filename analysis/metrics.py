"""MCC, MIG, DCI and SAP, as pure functions that take any model's codes.

`codes` is (rows, units) and `factors` is (rows, factors), NaN while an object is absent. Either may
be an array, a tensor, a pandas table, or `Variables`, which marks angles and categories. Constant
factors are left out. What has to be fitted is fitted on the rows in `train`, by default a seeded
half, and scored on the others.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special
from sklearn.ensemble import GradientBoostingRegressor

from analysis import measures
from analysis.inputs.arrays import to_codes, to_numpy, to_table
from analysis.measures import Rows, Scores, Variables, published
from analysis.measures.binned import explained
from collect.errors import require

ROWS_PER_TREE = 400  # With more, DCI on hundreds of units takes longer than the rest of a probe.
UNITS_PER_TREE = 256  # Of a wider code, the trees see the units that say most about their factor.


class DCI(NamedTuple):
    disentanglement: float
    completeness: float
    informativeness: float


def matched(codes: Any, factors: Any, train: Any = None) -> np.ndarray:
    """Each factor's |r| with its unit, after matching them one to one. 0 if none is left."""
    fit, test = map(abs, _correlations(*_checked(codes, factors, train)))
    units, columns = optimize.linear_sum_assignment(measures.merit(fit, test), maximize=True)
    return np.bincount(columns, test[units, columns], test.shape[1])


def mcc(codes: Any, factors: Any, train: Any = None) -> float:
    """Mean correlation coefficient: the mean of `matched`."""
    return _mean(matched(*_varying(codes, factors, train)))


def mig(codes: Any, factors: Any) -> float:
    """Mutual information gap: best unit minus second best, over the factor's entropy."""
    return _gap(measures.information(*_varying(codes, factors)[:2]))


def sap(codes: Any, factors: Any, train: Any = None) -> float:
    """Separated attribute predictability: the gap in R squared between the two best units."""
    fit, test = _correlations(*_varying(codes, factors, train))
    # The R squared of a line with slope `fit`, on standardised rows that correlate by `test`.
    return _gap((2 * fit * test - fit**2).clip(min=0))


def dci(codes: Any, factors: Any, train: Any = None) -> DCI:
    """Disentanglement, completeness and informativeness (R squared), from boosted trees."""
    codes, factors, train = _varying(codes, factors, train)
    inputs = measures.standardise(codes.unrolled())
    importance, r_squared = np.zeros((codes.width, factors.width)), np.zeros(factors.width)
    for column in range(factors.width):
        rows = np.isfinite(factors.values[:, column])
        target, fit = factors[rows].take([column]), train[rows, column]
        units = np.arange(codes.width)
        if codes.width > UNITS_PER_TREE:
            shared = measures.information(codes[rows][fit], target[fit])[:, 0]
            units = np.argsort(-shared, kind="stable")[:UNITS_PER_TREE]
        x, y = inputs[rows][:, units], target.features()
        if measures.varies(y[fit]).any() and not fit.all():
            guesses, weights = zip(*_trees(x, y, fit), strict=True)
            if fit.sum() < ROWS_PER_TREE:  # In so few rows, two units can move as one by chance.
                weights = tuple(w for _, w in _trees(x, y, np.ones_like(fit)))
            importance[units, column] = np.mean(weights, axis=0)
            errors = ((np.transpose(guesses) - y[~fit]) ** 2).sum(keepdims=True)
            r_squared[column] = explained(errors, y[~fit]).item()
    return DCI(_focus(importance), _focus(importance.T), _mean(r_squared))


def summary(codes: Any, factors: Any, train: Any = None) -> dict[str, float]:
    """All the metrics, by name."""
    return {
        "mcc": mcc(codes, factors, train),
        "mig": mig(codes, factors),
        "sap": sap(codes, factors, train),
        **dci(codes, factors, train)._asdict(),
    }


def published_mcc(codes: Any, factors: Any) -> float:
    """MCC as in Klindt et al. (2021): Spearman's correlation, matched and scored on all rows."""
    codes, factors, _ = _varying(codes, factors)
    return _mean(published.matched(codes.values, factors.values))


def published_mig(codes: Any, factors: Any) -> float:
    """MIG as in Locatello et al. (2019): the codes are binned, and the factors are not."""
    codes, factors, _ = _varying(codes, factors)
    return _gap(published.information(codes.values, factors.values))


def published_dci(codes: Any, factors: Any, train: Any = None) -> DCI:
    """DCI as in Locatello et al. (2019): boosted classifiers, and their accuracy."""
    codes, factors, train = _varying(codes, factors, train)
    importance, accuracy = published.importances(codes.values, factors.values, train)
    return DCI(_focus(importance), _focus(importance.T), _mean(accuracy))


def published_summary(codes: Any, factors: Any, train: Any = None) -> dict[str, float]:
    """The published forms, by name."""
    return {
        "mcc": published_mcc(codes, factors),
        "mig": published_mig(codes, factors),
        **published_dci(codes, factors, train)._asdict(),
    }


def _checked(codes: Any, factors: Any, train: Any) -> tuple[Variables, Variables, np.ndarray]:
    """The arguments in one form. The last is a mask (rows, factors) of the rows to fit on."""
    if not isinstance(codes, Variables):
        codes = Variables.of(to_codes(codes, "the codes"))
    if not isinstance(factors, Variables):
        factors = Variables.of(to_table(factors, "the factors"))
    require(
        len(codes) == len(factors),
        f"the codes have {len(codes)} rows and the factors have {len(factors)}; "
        "give both as (rows, columns), with a row for each frame.",
    )
    shape = len(codes), factors.width
    return codes, factors, np.broadcast_to(_mask(train, shape).reshape(shape[0], -1), shape)


def _mask(train: Any, shape: tuple[int, int]) -> np.ndarray:
    rows = shape[0]
    if train is None:
        return np.random.default_rng(0).permutation(rows) < rows // 2
    given = to_numpy(train, "the rows in train")
    if given.shape in [(rows,), (rows, 1), shape] and np.isin(given, [0, 1]).all():
        mask = given.astype(bool)
    else:
        mask = np.isin(np.arange(rows), given)
        require(
            given.dtype != bool and given.shape == (mask.sum(),),
            f"train is neither a mask of the {rows} rows nor a list of different row numbers; "
            "give one of those.",
        )
    require(
        not mask.size or 0 < mask.mean() < 1,
        "train holds every row or none; leave some to fit on and some to score.",
    )
    return mask


def _varying(
    codes: Any, factors: Any, train: Any = None
) -> tuple[Variables, Variables, np.ndarray]:
    codes, factors, train = _checked(codes, factors, train)
    live = measures.varies(factors.values)
    return codes, factors.take(live), train[:, live]


def _correlations(codes: Variables, factors: Variables, train: np.ndarray) -> list[Scores]:
    """On the rows to fit on, and on the others."""
    return [measures.correlation(codes, factors.only(rows)) for rows in (train, ~train)]


def _trees(x: np.ndarray, y: np.ndarray, fit: Rows) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each column of `y`: the guesses for the rows outside `fit`, and the importances."""
    for target in y.T:
        share = min(1.0, ROWS_PER_TREE / fit.sum())
        trees = GradientBoostingRegressor(
            n_estimators=25, learning_rate=0.3, subsample=share, random_state=0
        ).fit(x[fit], target[fit])
        yield trees.predict(x)[~fit], np.nan_to_num(trees.feature_importances_).clip(min=0)


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if values.size else 0.0


def _gap(scores: Scores) -> float:
    ranked = np.sort(np.pad(scores, ((1, 0), (0, 0))), axis=0)  # a lone unit's rival scores 0
    return _mean(ranked[-1] - ranked[-2])


def _focus(importance: np.ndarray) -> float:
    """1 minus the normalised entropy of each row, averaged with the rows' totals as weights."""
    used = importance[importance.sum(1) > 0]
    if not used.size:
        return 0.0
    entropy = special.entr(used / used.sum(1, keepdims=True)).sum(1)
    return float(1 - np.average(entropy, weights=used.sum(1)) / np.log(max(used.shape[1], 2)))
