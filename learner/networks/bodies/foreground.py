"""What stands out from the background of a frame, whatever the light."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from learner.networks.bodies.thresholds import Thresholds

FIXED_POINT = 32  # a gain is stored as a byte, in steps of one over this
PIXEL_VARIANCE = 1 / 12  # of a point within a pixel, without which a thin line has no width


class Blob(NamedTuple):
    """A patch of foreground, as the ellipse of its core. Points are x + iy."""

    centre: complex
    axis: complex
    area: float
    length: float
    width: float
    peak: float
    corner: complex
    weights: NDArray
    """Of the pixels in its box, from 0 outside its core to 255 within."""


class Light:
    """Measures the gain and offset that take the background to a frame."""

    def __init__(self, background: NDArray, limits: Thresholds) -> None:
        values, self.limits = background.ravel(), limits
        places = np.random.default_rng(0).integers(len(values), size=limits.light_pixels)
        self.places = places[np.argsort(values[places], kind="stable")].reshape(2, -1)
        self.values = values[self.places].astype(np.int16)  # the darker half, and the lighter
        self.levels = np.median(self.values, axis=1)

    def measure(self, frames: NDArray) -> NDArray:
        """(frames, 2)."""
        shifts = np.median(frames.reshape(len(frames), -1)[:, self.places] - self.values, axis=2)
        shifts *= abs(shifts).max(axis=1, keepdims=True) >= self.limits.least_light
        shift, level, contrast = shifts.mean(axis=1), self.levels.mean(), np.ptp(self.levels)
        prior, plain = self.limits.light_contrast**2, shift / (level + self.limits.headroom)
        slope = (np.diff(shifts)[:, 0] * contrast + prior * plain) / (contrast**2 + prior)
        slope = slope.clip(min=-0.9)  # a black frame has no gain to undo
        return np.column_stack([1 + slope, shift - slope * level])

    def undo(self, frames: NDArray) -> tuple[list[NDArray], NDArray]:
        """The frames in the background's light, and what was measured."""
        measured = self.measure(frames)
        pairs = zip(frames, measured.tolist(), strict=True)
        return [relit(frame, 1 / gain, -offset / gain) for frame, (gain, offset) in pairs], measured


def relit(frame: NDArray, gain: float, offset: float) -> NDArray:
    if (gain, offset) == (1, 0):
        return frame
    return cv2.addWeighted(frame, gain, frame, 0, offset).reshape(frame.shape)


def blurred(frame: NDArray, side: int) -> NDArray:
    return cv2.blur(frame, (side, side)).reshape(frame.shape)


def in_channels(frames: NDArray, channels: int) -> NDArray:
    """Frames with one channel of grey, or three of RGB."""
    if channels == frames.shape[-1]:
        return frames
    code = cv2.COLOR_RGB2GRAY if channels == 1 else cv2.COLOR_GRAY2RGB
    converted = cv2.cvtColor(frames.reshape(-1, *frames.shape[-2:]), code)
    return converted.reshape(*frames.shape[:-1], channels)


@dataclass(frozen=True)
class Foreground:
    """A pixel's strength is how far it has gone from its usual range towards black or white, as a
    share of the way. A dark animal is then as strong in a dim corner as on a bright floor."""

    limits: Thresholds
    background: NDArray
    """uint8 (H, W, channels). Grey video has one channel."""
    usual: NDArray
    """uint8 (2, H, W, channels): the lowest and highest of a blurred pixel that nothing covers."""
    polarity: NDArray
    """Whether things are darker than the background, and whether they are lighter."""
    blur: NDArray
    """The side of the box that blurs a frame."""
    peak: NDArray
    """The usual greatest strength of the faintest thing."""

    @cached_property
    def light(self) -> Light:
        return Light(self.background, self.limits)

    @cached_property
    def _gains(self) -> NDArray:
        room = np.stack([self.usual[0], 255 - self.usual[1]]) + float(self.limits.headroom)
        return (FIXED_POINT * 255 / room).round().clip(max=255).astype(np.uint8)

    def strengths(self, frame: NDArray) -> list[NDArray]:
        """uint8 (H, W) for each polarity that things have."""
        frame, result = blurred(frame, int(self.blur)), []
        for side, (a, b) in enumerate([(self.usual[0], frame), (frame, self.usual[1])]):
            if self.polarity[side]:
                gone = cv2.multiply(cv2.subtract(a, b), self._gains[side], scale=1 / FIXED_POINT)
                result.append(_greatest(cv2.split(gone)))
        return result

    def strength(self, frame: NDArray) -> NDArray:
        return _greatest(self.strengths(frame))

    def outlines(self, strength: NDArray) -> list[NDArray]:
        mask = cv2.threshold(strength, self.limits.faint * float(self.peak), 1, cv2.THRESH_BINARY)
        found = cv2.findContours(mask[1], cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
        return sorted(found, key=len, reverse=True)[: self.limits.most_blobs]

    def blobs(self, frame: NDArray, least_area: float) -> list[Blob]:
        strength, limits, blobs = self.strength(frame), self.limits, []
        for outline in self.outlines(strength):
            x, y, columns, rows = cv2.boundingRect(outline)
            if columns * rows < least_area:
                continue
            inside = np.zeros((rows, columns), np.uint8)
            cv2.drawContours(inside, [outline], 0, 255, cv2.FILLED, offset=(-x, -y))
            inside &= strength[y : y + rows, x : x + columns]
            peak = float(inside.max())
            # Never above the faintest thing's, or that would vanish when it touches another.
            level = limits.core * min(peak, float(self.peak))
            slope = 255 / (2 * limits.edge * level)
            weights = relit(inside, slope, 127.5 - slope * level)
            _drop_faint_pieces(weights, inside, limits.piece / limits.core * level)
            moments = cv2.moments(weights)
            if moments["m00"] >= 255 * least_area:
                blobs.append(_blob(moments, peak, complex(x, y), weights))
        return blobs


def _blob(moments: dict[str, float], peak: float, corner: complex, weights: NDArray) -> Blob:
    m = {name: value / moments["m00"] for name, value in moments.items()}
    spread = (m["mu20"] + m["mu02"]) / 2 + PIXEL_VARIANCE
    stretch = complex(m["mu20"] - m["mu02"], 2 * m["mu11"]) / 2
    length, width = (4 * math.sqrt(spread + sign * abs(stretch)) for sign in (1, -1))
    # The centroid of a long thing lies towards its thick end, and outside any bend. Its skew
    # takes the centre back towards the point midway between the ends.
    skew = complex(m["mu30"] + m["mu12"], m["mu21"] + m["mu03"]) / (2 * spread)
    centre = corner + complex(m["m10"], m["m01"]) + (1 - (width / length) ** 2) * skew
    axis = cmath.rect(1, cmath.phase(stretch) / 2)
    return Blob(centre, axis, moments["m00"] / 255, length, width, peak, corner, weights)


def _drop_faint_pieces(weights: NDArray, strength: NDArray, least: float) -> None:
    """Keep only the pieces of a core that reach the `least` strength somewhere."""
    count, piece = cv2.connectedComponents(weights, connectivity=4)
    if count > 2:
        weights *= (np.bincount(piece[strength >= least], minlength=count) > 0)[
            np.asarray(piece, np.int32)
        ]


def _greatest(pictures: Sequence[NDArray]) -> NDArray:
    result = pictures[0]
    for picture in pictures[1:]:
        result = cv2.max(result, picture)
    return result
