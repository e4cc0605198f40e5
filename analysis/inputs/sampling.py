"""Which frames a study takes, and which of them pick a unit and which score it."""

import numpy as np

from analysis.measures import Rows

FEWEST_LABELS = 10  # in each half. With fewer, noise correlates 0.9 with some unit now and then.
SPARSE = 0.5  # A factor that has a value in a smaller share of the frames is sparsely labelled.
LABELLED_SHARE = 0.9  # of the sample may go to sparse labels; the rest shows the other frames
# A half with less of a factor's variance than this shows mostly its noise.
LEAST_VARIANCE = 0.1
STRETCHES = 10  # What cannot be split by episodes is cut into this many stretches.


def is_sparse(factors: np.ndarray) -> np.ndarray:
    return np.isfinite(factors).mean(0) < SPARSE


def sample(factors: np.ndarray, count: int) -> np.ndarray:
    """The numbers of `count` random frames, in order. Sparse labels go first, the rarest first."""
    labelled = np.isfinite(factors[:, is_sparse(factors)])
    rarity = np.where(labelled, labelled.sum(0), np.inf).min(1, initial=np.inf)
    order = np.random.default_rng(0).permutation(len(factors))
    first = order[np.argsort(rarity[order], kind="stable")]
    first = first[: min(np.isfinite(rarity).sum(), int(LABELLED_SHARE * count))]
    return np.sort(np.concatenate([first, order[~np.isin(order, first)]])[:count])


def alternate(group: np.ndarray) -> Rows:
    """Every other group, or every other stretch if that would leave a half nearly empty."""
    half = np.unique(group, return_inverse=True)[1] % 2 == 0
    return half if 0.1 <= half.mean() <= 0.9 else stretches(np.ones(len(group))) % 2 == 0


def stretches(weights: np.ndarray) -> np.ndarray:
    """For each row, the number of its stretch, when each holds the same share of the weights."""
    count = min(STRETCHES, len(weights))
    return ((weights.cumsum() - weights / 2) * count / weights.sum()).astype(int)


def split(values: np.ndarray, group: np.ndarray, usual: Rows) -> Rows:
    """The rows that pick one factor's unit: the `usual` ones, if both halves then show the factor.

    A thing that rests for long, or a few labels, can leave one half with nothing to see. The
    episodes are then dealt out again, the most telling first. Failing that, they are cut.
    """
    present = np.isfinite(values)
    if present.sum() < 2 * FEWEST_LABELS:
        return usual
    squares = np.where(present, values - np.nanmedian(values), 0) ** 2
    weights = present / present.sum() + squares / (squares.sum() or 1)
    places = np.argsort(-np.bincount(group, weights), kind="stable").argsort()
    halves = [usual, places[group] % 2 == 0, stretches(weights) % 2 == 0]
    halves.append(stretches(present.astype(float)) % 2 == 0)

    def merits(half: Rows) -> tuple[bool, bool]:
        parts = values[present & half], values[present & ~half]
        enough = min(map(len, parts)) >= FEWEST_LABELS
        return enough, enough and min(map(np.var, parts)) >= LEAST_VARIANCE * np.nanvar(values)

    return max(halves, key=merits)  # of equals, the first
