"""Which blobs are things that move, how many things there are, and what is usual for each."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from learner.networks.bodies.foreground import Blob, Foreground
from learner.networks.bodies.locating import Things
from learner.networks.bodies.sample import Sample
from learner.networks.bodies.thresholds import Thresholds

SIGHTING = np.dtype(
    [
        ("frame", int),
        ("centre", complex),
        ("axis", complex),
        ("area", float),
        ("length", float),
        ("width", float),
        ("peak", float),
        ("colour", float, 3),
    ]
)
MOST_EXAMPLES = 500  # of moving blobs; comparing them takes time as their square
LONGEST_STEP = 99  # percentile; longer steps are jumps and mistaken matches


def _sightings(number: int, frame: NDArray, blobs: list[Blob]) -> NDArray:
    rows = []
    for blob in blobs:
        colour = cv2.mean(frame[_box(blob)], (blob.weights > 127).view(np.uint8))[:3]
        rows.append((number, *blob[:6], colour))
    return np.array(rows, SIGHTING)


def _box(blob: Blob) -> tuple[slice, slice]:
    (rows, columns), x, y = blob.weights.shape, int(blob.corner.real), int(blob.corner.imag)
    return np.s_[y : y + rows, x : x + columns]


def _log_ratio(a: NDArray, b: NDArray) -> NDArray:
    return np.log(a["area"][:, None] / b["area"])


def _same_colour(a: NDArray, b: NDArray, limits: Thresholds) -> NDArray:
    return cdist(a["colour"], b["colour"], "chebyshev") < limits.same_colour


def _alike(a: NDArray, b: NDArray, limits: Thresholds) -> NDArray:
    shapes = (np.log(np.c_[each["area"], each["length"] / each["width"]]) for each in (a, b))
    return _same_colour(a, b, limits) & (cdist(*shapes, "chebyshev") < np.log(limits.same_area))


def _same_blob(a: NDArray, b: NDArray, limits: Thresholds) -> NDArray:
    there = abs(a["centre"][:, None] - b["centre"]) < 2 * limits.least_move
    return there & _alike(a, b, limits)


def _fixtures(seen: list[NDArray], follows: NDArray, limits: Thresholds) -> NDArray:
    """Sightings of what switches on and off in one place, however like a thing it looks."""
    sudden = [seen[0][:0]]
    for later in np.flatnonzero(follows):
        for here, there in (seen[later], seen[later - 1]), (seen[later - 1], seen[later]):
            near = abs(here["centre"][:, None] - there["centre"]) < here["length"][:, None]
            sudden.append(here[~near.any(axis=1)])
    found, every = np.concatenate(sudden), np.concatenate(seen)
    found = np.sort(found, order="area")[-MOST_EXAMPLES:]
    # A thing that leaps away from its resting place is also seen beside that place.
    around = [every[abs(every["centre"] - each["centre"]) < each["length"] / 4] for each in found]
    stays = np.array(
        [_same_blob(a[None], b, limits).sum() for a, b in zip(found, around, strict=True)]
    )
    return found[
        (stays > max(limits.fixture * len(seen), limits.fewest_places))
        & (stays >= limits.steady_fixture * np.array([*map(len, around)]))
    ]


def _steps(before: NDArray, after: NDArray, limits: Thresholds) -> NDArray:
    """For each blob before, the distance to the like one after, if each is the other's nearest."""
    if not len(before) or not len(after):
        return np.full(len(before), np.inf)
    apart = abs(before["centre"][:, None] - after["centre"])
    apart[~_alike(before, after, limits)] = np.inf
    mutual = apart.argmin(axis=0)[apart.argmin(axis=1)] == np.arange(len(before))
    return np.where(mutual, apart.min(axis=1), np.inf)


@dataclass
class Census:
    foreground: Foreground
    by_frame: list[NDArray]
    """The `SIGHTING`s of things."""
    examples: NDArray
    """Some that were seen to move."""
    steps: NDArray
    """Their steps from one frame to the next."""
    fixtures: NDArray

    @classmethod
    def of(cls, sample: Sample, foreground: Foreground) -> Census:
        limits, frames = foreground.limits, foreground.light.undo(sample.frames)[0]
        seen = [
            _sightings(number, frame, foreground.blobs(frame, limits.least_area))
            for number, frame in enumerate(frames)
        ]
        fixtures = _fixtures(seen, sample.follows, limits)
        seen = [each[~_same_blob(each, fixtures, limits).any(axis=1)] for each in seen]
        last = np.searchsorted(sample.run, sample.run, side="right") - 1
        moved, steps = [], []
        for number in np.flatnonzero(sample.follows) - 1:
            # A slow thing has moved by the end of its run, and a fast one is lost by then.
            here = seen[number]
            step, far = (_steps(here, seen[later], limits) for later in (number + 1, last[number]))
            shift = np.where(step > limits.least_move, step, far)
            moves = (shift > limits.least_move) & np.isfinite(shift) & np.isfinite(step)
            moved.append(here[moves])
            steps.append(step[moves])
        examples, step = np.concatenate(moved), np.concatenate(steps)
        some = np.random.default_rng(0).permutation(len(examples))[:MOST_EXAMPLES]
        examples, step = examples[some], step[some]
        if len(examples):
            large = examples["area"] >= limits.minor * _usual(examples, "area")
            kept = (
                large & _roams(examples, limits) & (step < limits.longest_jump * examples["length"])
            )
            examples, step = examples[kept], step[kept]
        by_frame = [each[_alike(each, examples, limits).any(axis=1)] for each in seen]
        return cls(foreground, by_frame, examples, step, fixtures)

    @property
    def has_look_alikes(self) -> bool:
        """Whether things often move while one like them does. A score's digits never move."""
        limits, moving = self.foreground.limits, self._moving
        mates = _alike(moving, moving, limits) & (moving["frame"][:, None] == moving["frame"])
        return bool((mates.sum(axis=1) > 1).sum() > limits.minor_share * len(moving))

    @property
    def moving_at_once(self) -> int:
        """How many things are often seen to move in the same pair."""
        counts = np.unique(self._moving["frame"], return_counts=True)[1]
        return int(np.quantile(np.r_[0, counts], 1 - self.foreground.limits.minor_share))

    @property
    def _moving(self) -> NDArray:
        return self.examples[self.steps > self.foreground.limits.least_move]

    @property
    def has_oblique_things(self) -> bool:
        """Whether long things move at an angle to the rows and columns, as no sprite does."""
        limits, moving = self.foreground.limits, self.examples
        oblique = abs((moving["axis"] ** 2).imag) > 2 * limits.least_turn
        long = moving["length"] > limits.elongated * moving["width"]
        return bool((oblique & long).mean() > limits.minor_share)

    def covered(self, frames: NDArray) -> NDArray:
        """(frames, H, W): the pixels in or near a thing, or several that touch."""
        limits, masks = self.foreground.limits, np.zeros(frames.shape[:3], np.uint8)
        margin = 2 * round(_usual(self.examples, "width") / 4) + 5
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (margin, margin))
        for frame, mask in zip(frames, masks, strict=True):
            blobs = self.foreground.blobs(frame, limits.least_area)
            seen = _sightings(0, frame, blobs)
            large = _log_ratio(seen, self.examples) > -2 * np.log(limits.same_area)
            large &= ~_same_blob(seen, self.fixtures, limits).any(axis=1, keepdims=True)
            for index in np.flatnonzero(
                (large & _same_colour(seen, self.examples, limits)).any(axis=1)
            ):
                mask[_box(blobs[index])] |= blobs[index].weights
            cv2.dilate(mask, disc, mask)
        return masks > 0

    def things(self) -> tuple[Things, float] | None:
        """The things, and the usual strength of the faintest. None if there are none."""
        limits = self.foreground.limits
        if not len(self.examples):
            return None
        usual_area, usual_peak = (_usual(self.examples, name) for name in ("area", "peak"))
        counted, majors = [], []
        for seen in self.by_frame:
            major = (seen["area"] > limits.major * usual_area) & (
                seen["peak"] > limits.major * usual_peak
            )
            apart = abs(seen["centre"][:, None] - seen["centre"])
            near = apart < seen["length"][:, None] + seen["length"]
            alone = ~(near & (_log_ratio(seen, seen) < 0)).any(axis=1)
            counted.append(np.sort(seen[major | alone], order="area")[::-1])
            majors.append(major.sum())
        count = max(
            np.quantile(majors, 1 - limits.major_share, method="lower"),
            np.quantile([*map(len, counted)], 1 - limits.minor_share, method="lower"),
        )
        if not (count := min(int(count), limits.most_things)):
            return None

        table = _sorted_by_thing(np.stack([each[:count] for each in counted if len(each) >= count]))
        area, length, width, peak = (
            np.median(table[name], axis=0) for name in ("area", "length", "width", "peak")
        )
        # The mean of the doubled axes is shorter the more they vary.
        steady = abs((table["axis"] ** 2).mean(axis=0)) > np.exp(-2 * limits.least_turn**2)
        turns = (length > limits.elongated * width) & ~steady
        step = np.percentile(self.steps, [50, LONGEST_STEP]).clip(min=limits.least_move)
        return Things(limits, area, np.c_[length, width], turns, step), float(peak.min())


def _usual(sightings: NDArray, name: str) -> float:
    """The median over the blobs' pixels, so that specks do not count."""
    weights = sightings["area"] * sightings["peak"]
    return float(np.quantile(sightings[name], 0.5, weights=weights, method="inverted_cdf"))


def _roams(moving: NDArray, limits: Thresholds) -> NDArray:
    """For each blob, whether those like it move in several places."""
    result = np.zeros(len(moving), bool)
    for index, alike in enumerate(_alike(moving, moving, limits)):
        cell = max(np.sqrt(moving["area"][index]) / 2, 2)
        result[index] = len(set(np.round(moving["centre"][alike] / cell))) >= limits.fewest_places
    return result


def _sorted_by_thing(table: NDArray) -> NDArray:
    """Reorder each frame's sightings so that a column holds one length and width."""
    for _ in range(2):
        shapes = np.log(np.stack([table["length"], table["width"]], axis=-1))
        usual = np.median(shapes, axis=0)
        orders = [linear_sum_assignment(cdist(usual, each, "sqeuclidean"))[1] for each in shapes]
        table = np.take_along_axis(table, np.array(orders), axis=1)
    return table
