"""The swap test: give frame A's code B's value of a unit, decode, and read the picture."""

from dataclasses import dataclass

import numpy as np

import learner
from analysis import measures
from analysis.measures import pixels
from analysis.measures.pixels import Pictures
from analysis.swaps.nearest import TemplateReader
from analysis.swaps.reader import Reader
from analysis.swaps.regression import RegressionReader
from analysis.swaps.sprites import SpriteReader

POSITION_TOLERANCE = 4.0  # pixels, for an object that moves along one axis
EXAMPLES = 2000  # real frames that a reader learns from
CHECKED = 1200  # other real frames that it is checked on, and that trials are drawn from
FEWEST = 10  # frames or trials below which a share means nothing
# A reader that is right or legible on fewer real frames than this cannot judge a decoder.
RELIABLE, LEGIBLE = 0.9, 0.3
STILL = 0.0025  # A trial fails if a larger share of the rest moved: about one Breakout brick.


@dataclass
class Swap:
    trials: int
    passed: float
    """Share of trials in which the picture showed B's value and the rest stayed A's."""
    shown: float
    """Share in which it showed B's value, whatever the rest did."""
    rest_moved: float
    """Mean share of the other pixels that changed; if there are none, of the other factors."""
    unswapped: float
    """Share in which the plain reconstruction showed A's value: the decoder's own limit."""


class Judge:
    """A reader for some factor columns, with how it fares on real frames that it has not seen."""

    def __init__(
        self, reader: Reader, columns: list[int], frames: Pictures, truth: np.ndarray
    ) -> None:
        self.reader, self.columns, self.truth = reader, columns, truth[:, columns]
        readings = reader.read(frames)
        present = np.isfinite(self.truth).all(1)
        legible = present & np.isfinite(readings).all(1)
        self.right = np.flatnonzero(reader.agrees(readings, self.truth))
        self.legible = float(legible.sum() / max(present.sum(), 1))
        self.ceiling = float(len(self.right) / max(legible.sum(), 1))
        self.reliable = self.ceiling >= RELIABLE and self.legible >= LEGIBLE


class SwapTest:
    """Learns to read each factor from the `train` frames, and holds trials on the others."""

    def __init__(
        self, frames: Pictures, factors: np.ndarray, names: tuple[str, ...], train: np.ndarray
    ) -> None:
        self.rows = _spread(np.flatnonzero(~train), CHECKED)
        self.frames, truth = frames[self.rows], factors[self.rows]
        self.objects = {
            name[:-2]: [column, names.index(name[:-1] + "y")]
            for column, name in enumerate(names)
            if name.endswith("_x") and name[:-1] + "y" in names
        }
        paired = {column for pair in self.objects.values() for column in pair}
        lone = [[column] for column in range(len(names)) if column not in paired]
        self.judges: dict[int, Judge] = {}
        for columns in [*self.objects.values(), *lone]:
            values = factors[:, columns]
            rows = _spread(np.flatnonzero(train & np.isfinite(values).all(1)), EXAMPLES)
            if len(rows) >= FEWEST and measures.varies(values[rows]).any():
                reader = _reader(names[columns[0]], frames[rows], values[rows])
                self.judges |= dict.fromkeys(columns, Judge(reader, columns, self.frames, truth))

    def run(self, model: learner.Model, units: dict[int, int], trials: int) -> Swap | None:
        """Swap these units, keyed by their factors' columns. None if the picture cannot be read."""
        judge = self.judges.get(next(iter(units)))
        if judge is None or not judge.reliable:
            return None
        reader = judge.reader
        a, b, wanted = self._draw(judge, np.isin(judge.columns, list(units)), trials)
        if len(a) < FEWEST:
            return None
        edited, swapped = model.encode(self.frames[a]), list(units.values())
        before = model.decode(edited)
        edited[:, swapped] = model.encode(self.frames[b])[:, swapped]
        after = model.decode(edited)

        shown = reader.agrees(reader.read(after), wanted)
        homes = [reader.home(old, new) for old, new in zip(judge.truth[a], wanted, strict=True)]
        if homes[0] is None:
            moved = self._other_factors_moved(judge, before, after)
        else:
            rest = ~np.array(homes)
            changed = pixels.difference(before, after) > pixels.VISIBLE
            moved = (changed & rest).sum((1, 2)) / rest.sum((1, 2)).clip(min=1)
        return Swap(
            trials=len(a),
            passed=float((shown & (moved <= STILL)).mean()),
            shown=float(shown.mean()),
            rest_moved=float(moved.mean()),
            unswapped=float(reader.agrees(reader.read(before), judge.truth[a]).mean()),
        )

    def _draw(
        self, judge: Judge, swapped: np.ndarray, trials: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Frames A and B, and the value to be shown, such that doing nothing cannot pass."""
        a, b = np.random.default_rng(0).choice(judge.right, (2, 20 * trials))
        wanted = np.where(swapped, judge.truth[b], judge.truth[a])
        far = np.linalg.norm(wanted - judge.truth[a], axis=1) > 2 * judge.reader.tolerance
        kept: list[int] = []
        for trial in np.flatnonzero(far).tolist():
            if len(kept) < trials and judge.reader.has_room(self.frames[a[trial]], wanted[trial]):
                kept.append(trial)
        return a[kept], b[kept], wanted[kept]

    def _other_factors_moved(self, judge: Judge, before: Pictures, after: Pictures) -> np.ndarray:
        others = [j.reader for j in self.judges.values() if j.reliable and j is not judge]
        moved = np.zeros(len(before))
        for reader in others:
            old = reader.read(before)
            moved += np.isfinite(old).all(1) & ~reader.agrees(old, reader.read(after))
        return moved / max(len(others), 1)


def _reader(name: str, frames: Pictures, values: np.ndarray) -> Reader:
    if values.shape[1] == 2:
        return SpriteReader(frames, values)
    if name.endswith(("_x", "_y")):
        return TemplateReader(frames, values, POSITION_TOLERANCE)
    if (values == values.round()).all():
        return TemplateReader(frames, values, tolerance=0)
    return RegressionReader(frames, values)


def _spread(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]
