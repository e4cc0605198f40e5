"""What the gates do on pairs of frames, and how good the gated prediction is."""

from dataclasses import dataclass

import numpy as np

from analysis.inputs.episodes import Episodes
from analysis.inputs.models import Probed
from analysis.measures import pixels

EVENTS = 0.1  # Each factor's changes get at least this share of the sample, however rare they are.


@dataclass
class Match:
    """How well a unit's opening matches its factor's changing."""

    events: int
    """Sampled pairs in which the factor changed."""
    precision: float | None
    recall: float | None


class Gates:
    """A sample of about `count` of the pairs, which keeps rare events.

    Each pair is weighted by the inverse of its chance to be drawn, so that every share below is
    that of the whole episodes.
    """

    def __init__(self, model: Probed, episodes: Episodes, pairs: np.ndarray, count: int) -> None:
        changed = episodes.changes(pairs)
        boost = changed * EVENTS * count / changed.sum(0).clip(min=1)
        chance = boost.max(1, initial=count / max(len(pairs), 1)).clip(max=1)
        drawn = np.random.default_rng(0).random(len(pairs)) < chance
        self.changed, self.weights = changed[drawn], 1 / chance[drawn]
        self.known = episodes.known(pairs[drawn])

        gates, errors = [np.empty((0, model.units), bool)], [np.empty((0, 2))]
        for previous, current in episodes.pair_batches(pairs[drawn]):
            mixed, units, _ = model.through_gate(previous, current)
            gates.append(units)
            if model.decodes:
                errors.append(_errors(model.decode(mixed), previous, current))
        self.opened = np.concatenate(gates)
        predicted, repeated = self.weights @ np.concatenate(errors) if model.decodes else (0, 0)
        #: Squared error on changed pixels, over that of repeating the previous frame.
        self.prediction_error = float(predicted / repeated) if repeated else None
        #: Per unit, the share of pairs in which it opens.
        self.rates = self.weights @ self.opened / max(self.weights.sum(), 1)

    def match(self, unit: int, factor: int) -> Match:
        opened, changed = self.opened[:, unit] & self.known[:, factor], self.changed[:, factor]
        return Match(int(changed.sum()), self._share(changed, opened), self._share(opened, changed))

    def picks(self, units: dict[int, int]) -> float | None:
        """Of pairs in which one factor changed, the share that open its unit (by factor column)."""
        hit = self.changed[:, list(units)] & self.opened[:, list(units.values())]
        return self._share(hit.any(1), (self.changed.sum(1) == 1) & self.known.all(1))

    def counts(self) -> float | None:
        """The share of pairs that open as many gates as factors changed."""
        equal = self.opened.sum(1) == self.changed.sum(1)
        return self._share(equal, self.known.all(1) & (self.changed.size > 0))

    def _share(self, event: np.ndarray, given: np.ndarray) -> float | None:
        return float(np.average(event[given], weights=self.weights[given])) if given.any() else None


def _errors(predicted: np.ndarray, previous: np.ndarray, current: np.ndarray) -> np.ndarray:
    """(pairs, 2): the squared error on changed pixels of `predicted` and of `previous`."""
    changed = np.flatnonzero(pixels.difference(previous, current))
    pair, truth = changed // current[0, ..., 0].size, current.reshape(-1, 3)[changed].astype(int)
    squares = (((p.reshape(-1, 3)[changed] - truth) ** 2).sum(1) for p in (predicted, previous))
    return np.column_stack([np.bincount(pair, s, len(current)) for s in squares])
