"""A thing's picture in its own frame: centred, scaled to its size, and with its axis along x.

A picture has the frame's channels and then an opacity. It is drawn as
`background + colour - opacity * (background - mean background)`, so it suits any place.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from learner.networks.bodies.foreground import Foreground
from learner.networks.bodies.locating import Things


@dataclass(frozen=True)
class Camera:
    """Takes pictures of things out of frames, and draws them back."""

    foreground: Foreground
    things: Things

    @cached_property
    def _span(self) -> float:
        """Half a picture's side over the root of the thing's area, with room for wings and tails.

        It is the same for all, since a picture is taken before the thing's identity is known.
        """
        length, width = self.things.extent.T
        beyond = self.things.limits.appendages * (length - width) * self.things.turns
        return ((length / 2 + np.maximum(beyond, width / 4) + 2) / np.sqrt(self.things.area)).max()

    def radius(self, area: NDArray) -> NDArray:
        """Half the side, in the frame's pixels, of the picture of a thing with this area."""
        usual, zoom = np.sqrt(self.things.area), self.things.limits.zoom
        return self._span * np.sqrt(area).clip(usual.min() / zoom, usual.max() * zoom)

    @cached_property
    def side(self) -> int:
        """Half as fine again as the frame where that is cheap, since each resampling blurs."""
        limits, layers = self.things.limits, self.foreground.background.shape[2] + 1
        affordable = np.sqrt(limits.picture_values / layers / len(self.things.area))
        return int(
            min(3 * self.radius(self.things.area).max(), max(affordable, limits.least_picture))
        )

    @cached_property
    def _tone(self) -> tuple[NDArray, np.float32]:
        """The background's mean colour, and its deviation, which puts opacity in levels."""
        background = self.foreground.background
        spread = np.sqrt(background.var(axis=(0, 1)).sum()) + 1
        return background.mean(axis=(0, 1), dtype=np.float32), np.float32(spread)

    def _steps(self, axis: NDArray, area: NDArray) -> NDArray:
        """(frames, things): the step in the frame for a step along a picture's row."""
        return np.where(self.things.turns, axis, 1) * 2 * self.radius(area) / self.side

    def _matrices(self, centre: NDArray, step: NDArray) -> NDArray:
        """(..., 2, 3): from a picture's pixels to the frame's."""
        corner = centre - step * (1 + 1j) * (self.side - 1) / 2
        columns = np.stack([step, 1j * step, corner], axis=-1)
        return np.stack([columns.real, columns.imag], axis=-2)

    def take(self, frames: list[NDArray], poses: NDArray) -> NDArray:
        """float32 (frames, things, channels + 1, side, side). Absent things have blank pictures."""
        foreground, limits, side = self.foreground, self.things.limits, self.side
        steps = self._steps(poses["axis"], poses["area"])
        matrices = self._matrices(poses["centre"], steps)
        cut = np.zeros((2, *poses.shape, side, side, foreground.background.shape[2]), np.uint8)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        for frame, thing in np.argwhere(poses["area"] > 0).tolist():
            for out, source in zip(cut, (frames[frame], foreground.background), strict=True):
                cv2.warpAffine(
                    source, matrices[frame, thing], (side, side), out[frame, thing], flags
                )

        seen, behind = np.ascontiguousarray(np.moveaxis(cut, -1, 3)).astype(np.float32)
        change = seen - behind
        strength = np.zeros_like(change[:, :, 0])
        if foreground.polarity[0]:
            strength = np.maximum(strength, (change / (-limits.headroom - behind)).max(axis=2))
        if foreground.polarity[1]:
            strength = np.maximum(strength, (change / (limits.headroom + 255 - behind)).max(axis=2))
        opacity = np.minimum(strength * (255 / limits.opaque / float(foreground.peak)), 1)
        opacity = opacity[:, :, None]
        mean, spread = self._tone
        colour = change + opacity * (behind - mean[:, None, None])
        pictures = np.concatenate([colour, opacity * spread], axis=2)
        self._remove_others(pictures, poses, steps)
        return pictures

    def _remove_others(self, pictures: NDArray, poses: NDArray, steps: NDArray) -> None:
        """Blank the pixels that are outside a thing and nearer to another."""
        line = np.arange(self.side, dtype=np.float32) - (self.side - 1) / 2
        grid, present = line + 1j * line[:, None], poses["area"] > 0
        apart = abs(poses["centre"][:, :, None] - poses["centre"][:, None])
        reach = self.radius(poses["area"])
        near = (apart < reach[:, :, None] + reach[:, None]) & present[:, :, None] & present[:, None]
        frame, thing, other = np.nonzero(near & ~np.eye(poses.shape[1], dtype=bool))

        def radius(whose: NDArray) -> NDArray:
            pose = poses[frame, whose]
            offset = poses["centre"][frame, thing] - pose["centre"]
            turn = pose["axis"].conj()
            step, offset = (
                (each * turn).astype(np.complex64) for each in (steps[frame, thing], offset)
            )
            local = offset[:, None, None] + step[:, None, None] * grid
            length, width = (
                pose[name].astype(np.float32)[:, None, None] for name in ("length", "width")
            )
            return (2 * local.real / length) ** 2 + (2 * local.imag / width) ** 2

        own = radius(thing) <= np.maximum(radius(other), 1)
        for index, where in enumerate(zip(frame.tolist(), thing.tolist(), strict=True)):
            pictures[where] *= own[index]

    def draw(
        self, frame: NDArray, pictures: NDArray, centre: NDArray, axis: NDArray, area: NDArray
    ) -> None:
        """Draw the things into a frame that holds the background. Smaller ones are in front."""
        mean, spread = self._tone
        steps = self._steps(axis, area)
        matrices, (height, width) = self._matrices(centre, steps), frame.shape[:2]
        for thing in np.flatnonzero(area > 0):
            reach = abs(steps[thing]) * self.side / np.sqrt(2) + 1
            x, y = centre[thing].real, centre[thing].imag
            left, top = int(max(x - reach, 0)), int(max(y - reach, 0))
            right, bottom = int(min(x + reach + 1, width)), int(min(y + reach + 1, height))
            if left >= right or top >= bottom:
                continue
            matrix = matrices[thing] - [[0, 0, left], [0, 0, top]]
            picture = np.ascontiguousarray(np.moveaxis(pictures[thing], 0, -1))
            drawn = cv2.warpAffine(
                picture, matrix, (right - left, bottom - top), flags=cv2.INTER_CUBIC
            )
            window = frame[top:bottom, left:right]
            drawn = window + drawn[..., :-1] - drawn[..., -1:] / spread * (window - mean)
            window[:] = drawn.round().clip(0, 255)
