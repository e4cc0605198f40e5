"""The swap test: give frame A's code B's value of a unit, decode, and read the picture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from analysis.inputs import labels
from analysis.inputs.models import Probed
from analysis.measures import Variables, pixels
from analysis.measures.pixels import Pictures
from analysis.swaps.judges import FEWEST, Judge, appoint
from analysis.swaps.reader import Box, Labels, overlap
from analysis.swaps.ties import Ties

DRAWS = 20  # pairs of frames that are looked at for each trial that is wanted
STILL = 0.0025  # A trial fails if a larger share of the rest changed visibly: about one brick.
# It also fails if more pixels than this changed starkly, which catches a ball that has no label.
STARK, STARK_PIXELS = 96, 4
LUCK = 0.001  # A reader's own mistakes are blamed on the model this often.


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
    also_moved: dict[str, float]
    """Each other factor that the swap changed, with the share of trials in which it did."""


@dataclass
class Trials:
    """Decoded pictures, and the labels that they ought to show."""

    before: Pictures
    after: Pictures
    old: Labels
    new: Labels
    homes: list[list[Box]]
    """For each trial, where the picture may change. Empty if that is everywhere."""


class SwapTest:
    """Learns to read each factor on its `train` frames, and holds trials on the others."""

    def __init__(
        self, frames: Pictures, factors: Variables, names: Sequence[str], train: np.ndarray
    ) -> None:
        self.frames, self.labels, self.names = frames, factors.values, names
        self.objects = labels.points(names)
        self.judges = appoint(frames, factors, names, train)
        self.ties = Ties(factors, train[:, :1].ravel())

    def run(
        self, model: Probed, units: dict[int, int], trials: int, codes: np.ndarray | None = None
    ) -> Swap | None:
        """Swap these units, keyed by their factors' columns. None if the picture cannot be read.

        `codes` are those of all the frames, if they are at hand.
        """
        judge, columns = self.judges.get(next(iter(units))), list(units)
        if judge is None or not judge.reliable or not set(columns) <= set(judge.reader.columns):
            return None
        reader, own = judge.reader, judge.reader.columns
        a, b, wanted = self._draw(judge, np.isin(own, columns), trials)
        if len(a) < FEWEST:
            return None
        edited, donor = (
            model.encode(self.frames[r]) if codes is None else codes[r] for r in (a, b)
        )
        before, swapped = model.decode(edited), list(units.values())
        edited[:, swapped] = donor[:, swapped]
        old = self.labels[a]
        new = np.where(self.ties.alike[columns].any(0), self.labels[b], old)
        new[:, own] = wanted
        places = (map(reader.place, values) for values in zip(old[:, own], wanted, strict=True))
        held = Trials(before, model.decode(edited), old, new, [[*filter(None, p)] for p in places])

        shown = reader.agrees(reader.read(held.after, new), wanted)
        if held.homes[0]:  # A thing that moves must also have left its old place.
            shown &= ~reader.agrees(reader.read(held.after, old), old[:, own])
        others = self._other_factors(judge, columns, held)
        moved = np.reshape(list(others.values()), (len(others), len(a)))
        if held.homes[0]:
            rest_moved, disturbed = _other_pixels(held)
        else:
            rest_moved, disturbed = moved.sum(0) / max(len(others), 1), np.zeros(len(a), bool)
        return Swap(
            trials=len(a),
            passed=float((shown & ~disturbed & ~moved.any(0)).mean()),
            shown=float(shown.mean()),
            rest_moved=float(rest_moved.mean()),
            unswapped=float(reader.agrees(reader.read(before, old), old[:, own]).mean()),
            also_moved={name: float(rows.mean()) for name, rows in others.items() if rows.any()},
        )

    def _draw(
        self, judge: Judge, swapped: np.ndarray, trials: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Frames A and B, and the value to be shown, such that doing nothing cannot pass."""
        reader, truth = judge.reader, self.labels[:, judge.reader.columns]
        a, b = np.random.default_rng(0).choice(judge.right, (2, DRAWS * trials))
        wanted = np.where(swapped, truth[b], truth[a])
        far = reader.distance(wanted, truth[a]) > 2 * reader.tolerance
        kept: dict[tuple[int, int], int] = {}  # A pair that is drawn again is no new trial.
        for trial in np.flatnonzero(far).tolist():
            frame = a[trial]
            if len(kept) < trials and reader.has_room(
                self.frames[frame], truth[frame], wanted[trial]
            ):
                kept[frame, b[trial]] = trial
        chosen = list(kept.values())
        return a[chosen], b[chosen], wanted[chosen]

    def _other_factors(self, own: Judge, columns: list[int], held: Trials) -> dict[str, np.ndarray]:
        """For each other factor that can be read, the trials in which it changed."""
        if own.reader.tolerance == 0 and held.homes[0]:
            # A reader of the whole picture would else guess a score from the swapped lives.
            after, (place, *_) = held.after.copy(), held.homes[0]
            after[:, *place] = held.before[:, *place]
            held = replace(held, after=after)
        result = {}
        for judge in dict.fromkeys(self.judges.values()):
            if judge.reliable and judge is not own:
                theirs = judge.reader.columns
                moved, apart = _changed(judge, held)
                # Two things in different places can always change apart, whatever the labels did.
                if moved.any() and not apart and self.ties.tied(columns, theirs):
                    continue
                result[" and ".join(self.names[column] for column in theirs)] = moved
        return result


def _changed(judge: Judge, held: Trials) -> tuple[np.ndarray, bool]:
    """The trials in which a factor was right before the swap, and not after it.

    Also whether both it and the swapped factor have places. Trials in which those meet are passed
    over: one thing may hide the other, or both are points of one body.
    """
    reader, truth = judge.reader, held.old[:, judge.reader.columns]
    rows, apart = [], False
    for trial in np.flatnonzero(np.isfinite(truth).all(1)).tolist():
        place = reader.place(truth[trial])
        apart = bool(place and held.homes[trial])
        if not place or not (
            any(overlap(place, home) for home in held.homes[trial])
            or np.array_equal(held.before[trial][place], held.after[trial][place])
        ):
            rows.append(trial)
    moved = np.zeros(len(truth), bool)
    if rows:
        after = reader.read(held.after[rows], held.new[rows])
        if (wrong := ~reader.agrees(after, truth[rows])).any():
            suspects = np.array(rows)[wrong]
            before = reader.read(held.before[suspects], held.old[suspects])
            was_right = reader.agrees(before, truth[suspects])
            moved[suspects] = was_right & ~reader.agrees(after[wrong], before)
    # A reader that errs on real frames errs as often on a perfect model's.
    mistakes = stats.binom.isf(LUCK, len(rows), 1 - judge.ceiling)
    return moved & (moved.sum() > mistakes), apart


def _other_pixels(held: Trials) -> tuple[np.ndarray, np.ndarray]:
    """Per trial: the share of the pixels outside its homes that changed, and if it is too many."""
    shares, stark = np.zeros((2, len(held.homes)))
    for trial, homes in enumerate(held.homes):
        change = pixels.difference_beyond_a_shift(held.before[trial], held.after[trial])
        rest = np.ones(change.shape, bool)
        for home in homes:
            rest[home] = False
        shares[trial] = np.count_nonzero(rest & (change > pixels.VISIBLE)) / max(rest.sum(), 1)
        stark[trial] = np.count_nonzero(rest & (change > STARK))
    return shares, (shares > STILL) | (stark > STARK_PIXELS)
