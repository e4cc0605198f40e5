"""MIG and DCI as disentanglement_lib computes them, and MCC as the SlowVAE code does."""

import numpy as np
from scipy import optimize
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.metrics import mutual_info_score

from analysis.measures.correlations import spearman
from analysis.measures.variables import Scores, Variables, varies
from collect.console import progress

BINS = 20
MOST_VALUES = 256  # A factor with more is continuous, which the definitions do not cover.


def information(codes: np.ndarray, factors: np.ndarray) -> Scores:
    """Mutual information of each binned unit with each factor's values, over their entropy."""
    scores = np.zeros((codes.shape[1], factors.shape[1]))
    for column, factor in enumerate(factors.T):
        rows = np.isfinite(factor)
        classes = _classes(factor[rows])
        shared = [mutual_info_score(classes, _bins(unit)) for unit in codes[rows].T]
        scores[:, column] = np.array(shared) / mutual_info_score(classes, classes)
    return scores


def importances(
    codes: np.ndarray, factors: np.ndarray, train: np.ndarray
) -> tuple[Scores, np.ndarray]:
    """Of a boosted classifier for each factor: the units' importances, and its accuracy."""
    importance, accuracy = np.zeros((codes.shape[1], factors.shape[1])), np.zeros(factors.shape[1])
    with progress("Fitting DCI's classifiers", max(factors.shape[1], 1)) as advance:
        for column, factor in enumerate(factors.T):
            rows = np.isfinite(factor)
            x, y, fit = codes[rows], _classes(factor[rows]), train[rows, column]
            if varies(y[fit]) and not fit.all():
                trees = GradientBoostingClassifier(random_state=0).fit(x[fit], y[fit])
                importance[:, column] = abs(np.nan_to_num(trees.feature_importances_))
                accuracy[column] = trees.score(x[~fit], y[~fit])
            advance(1)
    return importance, accuracy


def matched(codes: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Each factor's |Spearman| with its unit, matched one to one on the same rows."""
    r = abs(spearman(Variables.of(codes), Variables.of(factors)))
    units, columns = optimize.linear_sum_assignment(r, maximize=True)
    return np.bincount(columns, r[units, columns], factors.shape[1])


def _classes(values: np.ndarray) -> np.ndarray:
    levels, classes = np.unique(values, return_inverse=True)
    return classes if len(levels) <= min(MOST_VALUES, max(len(values) / 2, BINS)) else _bins(values)


def _bins(values: np.ndarray) -> np.ndarray:
    return np.digitize(values, np.linspace(values.min(), values.max(), BINS, endpoint=False))
