"""The scene without its things, and how much each of its pixels varies."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from learner.networks.bodies.foreground import Foreground, Light, blurred, in_channels
from learner.networks.bodies.thresholds import Thresholds

FIRST_BLUR = 3  # pixels, until the things' width is known
FEWEST = 3  # frames that give a pixel's median
DEVIATIONS = 1.48  # of a normal distribution, for each median absolute deviation


def median(frames: NDArray, shown: NDArray | None = None, otherwise: NDArray | int = 0) -> NDArray:
    """Each pixel's median over the frames in which it is `shown`, if there are a few."""
    if shown is None:
        return _in_order(frames)[..., len(frames) // 2]
    count = shown.sum(axis=0)[..., None]
    ordered = _in_order(np.where(shown[..., None], frames, 255))
    middle = np.take_along_axis(ordered, count[..., None] // 2, axis=-1)[..., 0]
    return np.where(count >= min(FEWEST, len(frames) // FEWEST + 1), middle, otherwise)


def _in_order(frames: NDArray) -> NDArray:
    """(..., frames). A stable sort of bytes is a radix sort."""
    return np.sort(np.ascontiguousarray(np.moveaxis(frames, 0, -1)), kind="stable")


def evenly_lit(frames: NDArray, limits: Thresholds) -> tuple[NDArray, NDArray]:
    """The frames in one light, and their median."""
    frames = np.stack(Light(median(frames), limits).undo(frames)[0])
    return frames, median(frames)


def noise_of(frames: NDArray, background: NDArray, blur: int, limits: Thresholds) -> int:
    """The levels by which noise moves a blurred pixel."""
    some = frames[:: len(frames) // 16 + 1].astype(np.float32)
    apart = np.stack([blurred(frame - background, blur) for frame in some])
    noise = limits.noise_deviations * DEVIATIONS * np.median(abs(apart))
    return max(limits.least_contrast, round(noise))


def first_foreground(frames: NDArray, limits: Thresholds) -> Foreground:
    """From frames alone: the median, less the things that rested in it."""
    frames, background = evenly_lit(frames, limits)
    noise = noise_of(frames, background, FIRST_BLUR, limits)
    # A large thing may never leave its place altogether. Then no frame shows the place bare, but
    # a picture of each pixel at its darkest or lightest does.
    ranks = np.argsort(in_channels(frames, 1), axis=0, kind="stable")
    rare = int(limits.extreme * len(frames))
    for extreme in np.take_along_axis(frames, ranks[[rare, -1 - rare]], axis=0):
        ghosts = _ghosts(extreme, _against(background, frames, noise, limits))
        background = np.where(ghosts[..., None], extreme, background)
    for _ in range(limits.ghost_rounds):
        foreground = _against(background, frames, noise, limits)
        ghosts = np.stack([_ghosts(frame, foreground) for frame in frames])
        haunted = ghosts.any(axis=0)
        if not haunted.any():
            return foreground
        background = background.copy()
        background[haunted] = median(frames[:, haunted], ghosts[:, haunted], background[haunted])
    return _against(background, frames, noise, limits)


def _band(background: NDArray, blur: int, noise: int) -> NDArray:
    middle = blurred(background, blur).astype(int)
    return np.stack([middle - noise, middle + noise]).clip(0, 255).astype(np.uint8)


def _against(background: NDArray, frames: NDArray, noise: int, limits: Thresholds) -> Foreground:
    usual, both = _band(background, FIRST_BLUR, noise), np.ones(2, bool)
    foreground = Foreground(limits, background, usual, both, np.array(FIRST_BLUR), np.array(0.0))
    # Things paint their trails at full strength, and the trails outweigh any lamp or glint.
    trails = np.sort(np.max([foreground.strength(frame) for frame in frames], axis=0), axis=None)
    weight = np.cumsum(trails.astype(float) ** 3)
    peak = max(
        trails[np.searchsorted(weight, weight[-1] / 2)], limits.least_contrast / limits.faint
    )
    return replace(foreground, peak=np.array(float(peak)))


def _ghosts(frame: NDArray, foreground: Foreground) -> NDArray:
    """Where the frame differs because the background holds a thing that has since left.

    The outline of such a blob is an edge in the background, and not in the frame.
    """
    ghosts, square = np.zeros(frame.shape[:2], np.uint8), np.ones((3, 3), np.uint8)
    seen, behind = (
        cv2.morphologyEx(blurred(each, FIRST_BLUR), cv2.MORPH_GRADIENT, square)
        for each in (frame, foreground.background)
    )
    for outline in foreground.outlines(foreground.strength(frame)):
        x, y = outline[:, 0].T
        if behind[y, x].sum() > foreground.limits.ghost_edges * seen[y, x].sum():
            cv2.drawContours(ghosts, [outline], 0, 1, cv2.FILLED)
    return cv2.dilate(ghosts, square, iterations=2) > 0


def refined(foreground: Foreground, frames: NDArray, covered: NDArray, blur: int) -> Foreground:
    """Given where the things are: the background of the other pixels, and their usual range."""
    limits = foreground.limits
    background = median(frames, ~covered, foreground.background)
    band = _band(background, blur, noise_of(frames, background, blur, limits))
    bare = np.stack(
        [blurred(each, blur) for each in np.where(covered[..., None], background, frames)]
    )
    ordered, rare = _in_order(bare), max(1, round(limits.usual_range * len(frames)))
    usual = np.stack(
        [np.minimum(ordered[..., rare], band[0]), np.maximum(ordered[..., -1 - rare], band[1])]
    )
    return replace(foreground, background=background, usual=usual, blur=np.array(blur))
