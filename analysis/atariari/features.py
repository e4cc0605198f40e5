"""What the classifiers see of a code: its units, or an expansion of them to 256 features.

At the protocol's learning rate, a linear classifier cannot tell 150 positions apart along one
number. The expansion uses no label, and its rule is the same for every game.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse, stats
from sklearn.utils.extmath import randomized_svd

from learner.networks.scene.sprites import SIDES

WIDTH = 256  # features, as the published encoders have
# The features that the places may take before the other units get theirs: each, and in all.
PLACE_SHARE, PLACES_SHARE = 40, 160
MOST_WAVES = 32  # for one place
SHORTEST, LONGEST = 2.4, 1.6  # a wave's period: in pixels, and as a multiple of the place's range
CROWDING = 1.7  # of the periods towards the shortest, since neighbouring pixels are hardest to tell
FINE = 21  # pixels; shorter waves are taken of a sprite's two edges and its centre in turn
PIXELS = 160  # as which the range of a place counts, if it is not measured in pixels
GRADES = 24  # into which any other unit's range is cut
EVENNESS = 0.03  # added to an indicator's variance; without it a rare value weighs as much as any
FITTED = 12_000  # frames


@dataclass
class Place:
    """A unit with many values in order, such as a sprite's x."""

    centre: np.ndarray
    low: np.ndarray
    high: np.ndarray
    present: np.ndarray

    def entropy(self, train: np.ndarray) -> float:
        seen = self.centre[train][self.present[train]].round()
        counts = np.unique(seen, return_counts=True)[1]
        return float(stats.entropy(counts) * np.sqrt(len(seen) / len(train)))

    def waves(self, train: np.ndarray, count: int) -> np.ndarray:
        """The sines and cosines of `count` periods. They are 0 while the thing is absent."""
        extent = np.ptp(np.quantile(self.centre[train][self.present[train]], [0.002, 0.998]))
        ratio = LONGEST * max(extent, 2 * SHORTEST) / SHORTEST
        periods = SHORTEST * ratio ** (((np.arange(count) + 0.5) / count) ** CROWDING)
        which = np.where(periods < FINE, np.arange(count) % 3, 2)
        angles = 2 * np.pi * np.c_[self.low, self.high, self.centre][:, which] / periods
        return np.c_[np.sin(angles), np.cos(angles)] * self.present[:, None]


def units(codes: np.ndarray, train: np.ndarray, names: Sequence[str] = ()) -> np.ndarray:
    """Standardised on the rows `train`."""
    deviation = codes[train].std(0, dtype=float)
    return (codes - codes[train].mean(0, dtype=float)) / np.where(deviation > 0, deviation, np.inf)


def waves(codes: np.ndarray, train: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """At most `WIDTH` features, fitted on the rows `train`: the principal components of the
    indicators of the units with few values, and waves of the places, shared by their entropy."""
    named = dict(zip(names, codes.T, strict=True))
    found = {name: _place(name, named, train) for name in names}
    places = [place for place in found.values() if place and place.entropy(train) > 0]
    others = codes[:, [place is None for place in found.values()]]
    mixed = _components(others, train, WIDTH - min(PLACES_SHARE, PLACE_SHARE * len(places)))

    claims = np.outer([place.entropy(train) for place in places], 1 / np.arange(1, MOST_WAVES + 1))
    won = np.argsort(-claims.ravel(), kind="stable")[: (WIDTH - mixed.shape[1]) // 2]
    shares = zip(*np.unique(won // MOST_WAVES, return_counts=True), strict=True)
    return np.hstack([mixed, *(units(places[i].waves(train, n), train) for i, n in shares)])


def _place(name: str, named: dict[str, np.ndarray], train: np.ndarray) -> Place | None:
    """None for a unit that says how a thing looks, or that has few values."""
    unit, (thing, _, last) = named[name], name.rpartition(" ")
    if last in ("x", "y"):
        back, on = (named.get(f"{thing} {side}", 0) for side in SIDES["xy".index(last) :: 2])
        return Place(unit, np.round(unit - back), np.round(unit + on), named[f"{thing} size"] > 0)
    if last in ("size", *SIDES) or thing == "switch" or len(np.unique(unit[train])) <= GRADES:
        return None
    scaled = PIXELS * unit / np.ptp(unit[train])
    return Place(scaled, scaled, scaled, np.ones(len(unit), bool))


def _components(codes: np.ndarray, train: np.ndarray, most: int) -> np.ndarray:
    """Each is divided by the root of its deviation, and together they have a mean square of 1."""
    low, extent = codes[train].min(0), np.ptp(codes[train], axis=0)
    grades = (GRADES * (codes - low) / np.where(extent > 0, extent, 1)).round().clip(0, GRADES)
    columns = grades.astype(np.int32) + (GRADES + 1) * np.arange(codes.shape[1], dtype=np.int32)
    share = np.bincount(columns[train].ravel(), minlength=(GRADES + 1) * codes.shape[1]) / len(
        train
    )
    kept = (share > 0) & (share <= 0.5)  # a unit's usual value is implied by its others
    if not kept.any():
        return codes[:, :0]
    rows, which = np.nonzero(kept[columns])
    weights = (share * (1 - share) + EVENNESS).astype(np.float32) ** -0.5
    entries = weights[columns[rows, which]], (rows, columns[rows, which])
    indicators = sparse.csr_array(entries, (len(codes), len(kept)))[:, kept]
    some = indicators[train[:: len(train) // FITTED + 1]]
    _, strength, axes = randomized_svd(some, min(most, *some.shape), n_iter=2, random_state=0)
    mixed = indicators @ axes[strength > 0.01 * strength[0]].T
    mixed = (mixed - mixed[train].mean(0)) / np.sqrt(mixed[train].std(0) + 1e-9)
    return mixed / np.sqrt(np.square(mixed[train]).mean())


FEATURES = {"units": units, "waves": waves}
