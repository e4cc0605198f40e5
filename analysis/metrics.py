"""MCC, MIG, DCI and SAP, as pure functions that take any model's codes.

`codes` is (rows, units) and `factors` is (rows, factors), NaN while an object is absent. Constant
factors are left out. What has to be fitted is fitted on the rows where `train` is true, by default
the first half, and scored on the others.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special
from sklearn.ensemble import GradientBoostingRegressor

from analysis import measures
from analysis.measures import Codes, Rows, Scores, Targets

ROWS_PER_TREE = 400  # With more, DCI on hundreds of units takes longer than the rest of a probe.


class DCI(NamedTuple):
    disentanglement: float
    completeness: float
    informativeness: float


def matched(codes: Codes, factors: Targets, train: Rows | None = None) -> np.ndarray:
    """Each factor's |r| with its unit, after matching them one to one. 0 if none is left."""
    train = _split(codes, train)
    fit = abs(measures.pearson(codes[train], factors[train]))
    units, columns = optimize.linear_sum_assignment(fit, maximize=True)
    scores = np.zeros(factors.shape[1])
    scores[columns] = abs(measures.pearson(codes[~train], factors[~train]))[units, columns]
    return scores


def mcc(codes: Codes, factors: Targets, train: Rows | None = None) -> float:
    """Mean correlation coefficient: the mean of `matched`."""
    return _mean(matched(codes, _varying(factors), train))


def mig(codes: Codes, factors: Targets) -> float:
    """Mutual information gap: best unit minus second best, over the factor's entropy."""
    return _gap(measures.information(codes, _varying(factors)))


def sap(codes: Codes, factors: Targets, train: Rows | None = None) -> float:
    """Separated attribute predictability: the gap in R squared between the two best units."""
    train, factors = _split(codes, train), _varying(factors)
    fit, test = (measures.pearson(codes[rows], factors[rows]) for rows in (train, ~train))
    # The R squared of a line with slope `fit`, on standardised rows that correlate by `test`.
    return _gap((2 * fit * test - fit**2).clip(min=0))


def dci(codes: Codes, factors: Targets, train: Rows | None = None) -> DCI:
    """Disentanglement, completeness and informativeness (R squared), from boosted trees."""
    train, factors = _split(codes, train), _varying(factors)
    codes = measures.standardise(codes)
    importance = np.zeros((codes.shape[1], factors.shape[1]))
    explained = np.zeros(factors.shape[1])
    for column, factor in enumerate(factors.T):
        fit, test = train & np.isfinite(factor), ~train & np.isfinite(factor)
        if measures.varies(factor[fit]) and test.any():
            share = min(1.0, ROWS_PER_TREE / fit.sum())
            trees = GradientBoostingRegressor(
                n_estimators=25, learning_rate=0.3, subsample=share, random_state=0
            ).fit(codes[fit], factor[fit])
            importance[:, column] = np.nan_to_num(trees.feature_importances_).clip(min=0)
            predictions = trees.predict(codes[test])[:, None]
            explained[column] = measures.r_squared(predictions, factor[test])[0]
    return DCI(_focus(importance), _focus(importance.T), _mean(explained))


def summary(codes: Codes, factors: Targets, train: Rows | None = None) -> dict[str, float]:
    """All the metrics, by name."""
    return {
        "mcc": mcc(codes, factors, train),
        "mig": mig(codes, factors),
        "sap": sap(codes, factors, train),
        **dci(codes, factors, train)._asdict(),
    }


def _split(codes: Codes, train: Rows | None) -> Rows:
    return np.arange(len(codes)) < len(codes) // 2 if train is None else train


def _varying(factors: Targets) -> Targets:
    return factors[:, measures.varies(factors)].astype(float)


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
