"""Finding for each factor a reader that gets real frames right."""

from collections.abc import Iterator, Sequence

import numpy as np

from analysis.inputs import labels
from analysis.measures import Variables, varies
from analysis.measures.pixels import Pictures
from analysis.swaps import regression
from analysis.swaps.nearest import TemplateReader
from analysis.swaps.reader import Reader, Values, spread
from analysis.swaps.regression import RegressionReader, View
from analysis.swaps.sprites import SpriteReader

POSITION_TOLERANCE = 4.0  # pixels, for an object that moves along one axis
EXAMPLES = 2000  # real frames that a reader learns from
CHECKED = 1200  # other real frames that it is checked on, and that trials are drawn from
FEWEST = 10  # frames or trials below which a share means nothing
# A reader that is right or legible on fewer real frames than this cannot judge a decoder.
RELIABLE, LEGIBLE = 0.9, 0.3
GOOD = 0.97  # Below this another reader is tried too, since a perfect model pays for each mistake.
MOST_LEVELS = 20  # A whole number with more values than this is not read exactly.
MOST_ANCHORS = 4  # objects on which a view is centred; each costs a pass over the frames


class Judge:
    """A reader, with how it fares on real frames that it has not seen."""

    def __init__(self, reader: Reader, rows: np.ndarray, readings: Values, truth: Values) -> None:
        self.reader = reader
        #: The sampled frames that it reads correctly.
        self.right = rows[reader.agrees(readings, truth)]
        legible = np.isfinite(readings).all(1).sum()
        self.legible = float(legible / len(rows))
        self.ceiling = float(len(self.right) / max(legible, 1))
        self.reliable = self.ceiling >= RELIABLE and self.legible >= LEGIBLE

    @property
    def rank(self) -> tuple[bool, float]:
        return self.reliable, self.ceiling


def appoint(
    frames: Pictures, factors: Variables, names: Sequence[str], train: np.ndarray
) -> dict[int, Judge]:
    """The best judge of each factor, by its column. `train` (rows, factors) says what it learns on.

    Points are looked for as blobs, and digits and paddles by templates. What that leaves is
    regressed from one view of the picture after another.
    """
    judges: dict[int, Judge] = {}
    values = factors.values

    def rows(columns: list[int]) -> tuple[np.ndarray, np.ndarray] | None:
        """The frames to learn from and to check on, unless there are too few or no need."""
        present, half = np.isfinite(values[:, columns]).all(1), train[:, columns[0]]
        learn, check = np.flatnonzero(present & half), np.flatnonzero(present & ~half)
        settled = columns[0] in judges and judges[columns[0]].rank >= (True, GOOD)
        if settled or min(len(learn), len(check)) < FEWEST:
            return None
        if not varies(values[learn][:, columns]).any():
            return None
        return spread(learn, EXAMPLES), spread(check, CHECKED)

    def consider(reader: Reader, check: np.ndarray, readings: Values | None = None) -> None:
        readings = reader.read(frames[check], values[check]) if readings is None else readings
        judge = Judge(reader, check, readings, values[check][:, reader.columns])
        for column in reader.columns:
            if column not in judges or judge.rank > judges[column].rank:
                judges[column] = judge

    def placed(column: int) -> bool:
        """A factor with a place of its own is best read there."""
        judge = judges.get(column)
        return bool(judge and judge.reliable and not isinstance(judge.reader, RegressionReader))

    for columns in labels.points(names).values():
        for calibrate in False, True:
            if not placed(columns[0]) and (split := rows(columns)):
                consider(SpriteReader(columns, frames, values, split[0], calibrate), split[1])
    for column, name in enumerate(names):
        if not placed(column) and not factors.circular[column] and (split := rows([column])):
            known = values[split[0], column]
            if (tolerance := _template_tolerance(name, known)) is not None:
                consider(TemplateReader(column, frames[split[0]], known, tolerance), split[1])
    for view in _views(judges, values):
        splits = {c: split for c in range(len(names)) if not placed(c) and (split := rows([c]))}
        if not splits:
            break
        needed = np.unique(np.concatenate([np.concatenate(split) for split in splits.values()]))
        seen = np.concatenate([view(frames[p], values[p]) for p in _pieces(needed)])
        for column, (learn, check) in splits.items():
            learn = learn[np.isfinite(seen[needed.searchsorted(learn), 0])]
            if len(learn) >= FEWEST:
                target = factors[learn].take([column])
                reader = RegressionReader(column, view, seen[needed.searchsorted(learn)], target)
                consider(reader, check, reader.interpret(seen[needed.searchsorted(check)]))
    return judges


def _template_tolerance(name: str, values: np.ndarray) -> float | None:
    """None unless the factor is a position along one axis, or a few whole numbers."""
    levels = np.unique(values)
    if len(levels) <= MOST_LEVELS and (levels == levels.round()).all():
        return 0.0
    return None if labels.axis(name) is None else min(POSITION_TOLERANCE, np.ptp(levels) / 12)


def _views(judges: dict[int, Judge], values: np.ndarray) -> Iterator[View]:
    """The whole picture first, and then each object that can be found, once for each body."""
    yield regression.colours
    bodies: list[np.ndarray] = []
    for judge in dict.fromkeys(judges.values()):
        reader = judge.reader
        if judge.reliable and isinstance(reader, SpriteReader) and len(bodies) < MOST_ANCHORS:
            path = reader.to_pixels(values[:, reader.columns])
            near = (np.hypot(*(path - body)[judge.right].T) < 2 * reader.radius for body in bodies)
            if all(close.mean() < RELIABLE for close in near):
                bodies.append(path)
                yield regression.centred_on(reader)
    yield regression.edges


def _pieces(rows: np.ndarray) -> list[np.ndarray]:
    """Few enough frames at a time that their copy takes little memory."""
    return np.array_split(rows, len(rows) // 256 + 1)
