"""Clips cut into stretches. Each stretch is an episode, and a shard."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from collect.errors import UserError, require
from collect.shards import Episode, Origin, PackedFrames, View
from collect.video.clip import Clip, Picture
from collect.video.frames import Crop, fit, view_of

FEWEST_STRETCHES = 3  # to train on, to pick units on, and to score them on
MIN_FRAMES = 3 * FEWEST_STRETCHES
# A stretch is held in memory, so it has at most this many frames and this many bytes.
STRETCH_FRAMES, STRETCH_BYTES = 250, 2**27
# The share of a stretch, at each end, that is in no pair. Training sees only pairs, so without it
# a held-out frame would adjoin a trained one.
MARGIN = 0.05
# With fewer of its frames labelled than this, a clip keeps them all whatever the stride.
SPARSE = 0.5


@dataclass
class Source:
    """A clip that has been read through once, with a row for each of its frames."""

    clip: Clip
    times: np.ndarray
    views: list[View]
    labels: dict[str, np.ndarray]

    @classmethod
    def of(cls, clip: Clip, crop: Crop | None, size: int) -> Source:
        times, shapes = clip.survey()
        views: list[View] = []
        for shape, same in groupby(shapes):
            views += [view_of(shape, crop, size, clip.frame_name(len(views)))] * len([*same])
        return cls(clip, times, views, {})

    def shots(self) -> Iterator[range]:
        """The runs of frames that have one crop and scale: as a rule, the whole clip."""
        start = 0
        for _, same in groupby(self.views):
            yield range(start, start := start + len([*same]))

    def sparsely_labelled(self) -> np.ndarray:
        """For each frame, whether it is one of a few that have labels."""
        labelled = np.zeros(len(self.times), bool)
        for values in self.labels.values():
            present = np.isfinite(values)
            labelled |= present & (present.mean() < SPARSE)
        return labelled


@dataclass
class Stretch:
    source: Source
    frames: np.ndarray
    """The numbers of the frames to store."""
    paired: range
    """The numbers of those that training may see."""


def cut(lengths: Sequence[int], longest: int) -> Iterator[tuple[int, range, range]]:
    """Cut shots of these lengths into 50 stretches, or 10 where frames are few.

    Yields the shot's index, the frames of the stretch, and those between its margins.
    """
    total = sum(lengths)
    shortest = 4 if total >= 4 * FEWEST_STRETCHES else 3  # a pair, and room for the margins
    period = min(longest, max(total // 50, min(total // 10, 20), shortest))
    margin = max(1, round(MARGIN * period))
    for shot, length in enumerate(lengths):
        count = min(math.ceil(length / period), max(1, length // shortest))
        for start, stop in pairwise(length * number // count for number in range(count + 1)):
            end = stop - margin * (stop < length)
            first = max(start, min(start + margin * (start > 0), end - 2))
            yield shot, range(start, stop), range(first, end)


class Stretches:
    """Makes the shards. Asked in order, it decodes each clip once, as seeking is not exact."""

    def __init__(self, sources: Sequence[Source], stride: int) -> None:
        shots = [(source, shot) for source in sources for shot in source.shots()]
        self.size = sources[0].views[0].size
        for source, shot in shots:
            size = source.views[shot.start].size
            require(
                size == self.size,
                f"{source.clip.frame_name(shot.start)} comes to {described(size)} but the first "
                f"frame to {described(self.size)}; --crop to a part that all frames have.",
            )
        longest = min(STRETCH_FRAMES, STRETCH_BYTES // (3 * math.prod(self.size)))
        labelled = {id(source): source.sparsely_labelled() for source in sources}
        self.all: list[Stretch] = []
        for index, whole, inner in cut([len(shot[::stride]) for _, shot in shots], longest):
            source, shot = shots[index]
            span = shot[whole.start * stride : whole.stop * stride]
            kept = labelled[id(source)][span.start : span.stop].copy()
            kept[::stride] = True
            paired = shot[::stride][inner.start : inner.stop]
            self.all.append(Stretch(source, span.start + np.flatnonzero(kept), paired))
        self._reading: Source | None = None
        self._pictures: Iterator[Picture] = iter(())

    def __call__(self, number: int) -> list[Episode]:
        stretch = self.all[number]
        source, numbers = stretch.source, stretch.frames
        clip, view = source.clip, source.views[numbers[0]]
        if self._reading is not source:
            rest = [later.frames for later in self.all[number:] if later.source is source]
            self._reading = source
            self._pictures = clip.pictures(set(np.concatenate(rest).tolist()))
        frames = PackedFrames((*self.size, 3))
        for picture in self._pictures:
            if picture.number == numbers[len(frames)]:
                frames.append(fit(clip.rgb(picture), view).ravel().data)
            if len(frames) == len(numbers):
                rows = np.searchsorted(numbers, stretch.paired)
                pairs = np.stack([rows[:-1], rows[1:]], axis=1)
                factors = {name: values[numbers] for name, values in source.labels.items()}
                origin = Origin(clip.name, clip.digest, view, numbers, source.times[numbers])
                return [Episode(number, frames, pairs, factors, origin=origin)]
        raise UserError(f"{clip.path} changed while it was being read; run the command again.")


def described(size: tuple[int, int]) -> str:
    return f"{size[1]} by {size[0]}"
