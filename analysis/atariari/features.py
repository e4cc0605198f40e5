"""What the classifiers see of a code: its units, or a fixed expansion of them to 256 features.

At the protocol's learning rate, a linear classifier cannot tell 150 positions apart along one
number. The expansion uses no label, and each of its features depends on a single unit.
"""

import numpy as np
from scipy import stats

WIDTH = 256  # features, as the published encoders have
MOST_FEATURES = 32  # for one unit. Any more would be taken from other units for little gain.
GRADES = 128  # into which a unit's range is cut, to measure how much it varies
MOST_CYCLES = 64  # over a unit's range. A shorter wave than two grades shows only noise.


def units(codes: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Standardised on the rows `train`."""
    deviation = codes[train].std(0, dtype=float)
    return (codes - codes[train].mean(0, dtype=float)) / np.where(deviation > 0, deviation, np.inf)


def waves(codes: np.ndarray, train: np.ndarray) -> np.ndarray:
    """At most `WIDTH` features, shared among the units by their entropy on the rows `train`.

    A unit with few values gets an indicator for each if its share allows. Otherwise it gets itself,
    sines and cosines of itself, and its square if that leaves one over.
    """
    low, extent = codes[train].min(0), np.ptp(codes[train], axis=0)
    scaled = ((codes - low) / np.where(extent > 0, extent, 1)).T
    values = [np.unique(unit[train]) for unit in scaled]
    entropy = [stats.entropy(np.histogram(unit[train], GRADES, (0, 1))[0]) for unit in scaled]
    shares = _apportion(np.array(entropy), np.array([len(each) - 1 for each in values]))
    columns = [np.empty((len(codes), 0))]
    for unit, seen, share in zip(scaled, values, shares, strict=True):
        if share == len(seen) - 1:
            columns.append(unit[:, None] == seen[1:])
        elif share:
            most, pairs = min(MOST_CYCLES, (len(seen) - 1) / 3), (share - 1) // 2
            angles = 2 * np.pi * unit[:, None] * np.geomspace(0.5, most, pairs + 2)[1:-1]
            powers = (unit[:, None] - 0.5) ** np.arange(1, share - 2 * pairs + 1)
            columns += [powers, np.sin(angles), np.cos(angles)]
    return units(np.hstack(columns), train)


def _apportion(entropy: np.ndarray, useful: np.ndarray) -> np.ndarray:
    """Each unit's number of features, in proportion to its entropy and at most `useful`."""
    nth = np.arange(1, MOST_FEATURES + 1)
    claims = (entropy[:, None] / nth * (nth <= useful[:, None])).ravel()
    won = np.argsort(-claims, kind="stable")[: min(WIDTH, np.count_nonzero(claims))]
    return np.bincount(won // MOST_FEATURES, minlength=len(entropy))


FEATURES = {"units": units, "waves": waves}
