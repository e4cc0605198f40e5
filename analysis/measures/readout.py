"""How well a target follows from several variables together."""

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeCV

from analysis.measures.binned import explained
from analysis.measures.variables import Rows, Variables, standardise

KERNEL_ROWS = 600  # A kernel's time grows with the cube of its rows.


def linear_readout(inputs: Variables, target: Variables, train: Rows) -> float:
    """The correlation on the other rows of a ridge regression that is fitted on `train`."""
    x, y, fit, test = _problem(inputs, target, train)
    if not (x.any() and y[fit].any() and min(fit.sum(), test.sum()) > 1):
        return 0.0
    guess = RidgeCV(alphas=(1, 10, 100, 1000)).fit(x[fit], y[fit]).predict(x[test])
    truth = y[test] - y[test].mean(0)
    guess = guess.reshape(truth.shape) - guess.mean(0)
    return float(np.mean(np.prod(standardise(np.c_[guess.ravel(), truth.ravel()]), 1)).clip(0, 1))


def unexplained(inputs: Variables, target: Variables, train: Rows) -> float:
    """1 - R squared on the other rows, of a linear or a curved regression, whichever is better."""
    x, y, fit, test = _problem(inputs, target, train)
    if not (x.any() and min(fit.sum(), test.sum()) > 1):
        return 1.0
    rows = np.flatnonzero(fit)[:: fit.sum() // KERNEL_ROWS + 1]
    models = RidgeCV(alphas=(1e-3, 1, 100)), KernelRidge(1e-3, kernel="rbf", gamma=0.3 / x.shape[1])
    guesses = (m.fit(x[rows], y[rows]).predict(x[test]).reshape(y[test].shape) for m in models)
    errors = np.array([((guess - y[test]) ** 2).sum() for guess in guesses])
    return float(1 - explained(errors, y[test]).max())


def _problem(
    inputs: Variables, target: Variables, train: Rows
) -> tuple[np.ndarray, np.ndarray, Rows, Rows]:
    rows = np.isfinite(target.values[:, 0])
    return inputs[rows].features(), target[rows].features(), train[rows], ~train[rows]
