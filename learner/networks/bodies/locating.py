"""From each frame's blobs to a pose for each thing, with the help of where it was before."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from learner.networks.bodies.foreground import Blob
from learner.networks.bodies.thresholds import Thresholds

# Points and directions are x + iy. An absent thing has no area.
POSE = np.dtype(
    [
        ("centre", complex),
        ("axis", complex),
        ("area", float),
        ("length", float),
        ("width", float),
        ("touching", bool),
    ]
)


@dataclass(frozen=True)
class Things:
    """What is usual for each thing, largest first."""

    limits: Thresholds
    area: NDArray
    extent: NDArray
    """(things, 2): length and width."""
    turns: NDArray
    step: NDArray
    """A usual step between two frames while moving, and the longest usual one."""

    @property
    def least_area(self) -> float:
        """Of a blob that may be one of them."""
        return max(self.limits.least_area, self.limits.minor * self.area.min())

    @cached_property
    def reach(self) -> NDArray:
        """How far each may go between two frames."""
        return np.maximum(self.extent[:, 0] / 2, self.limits.reach_steps * self.step[1])


class Locator:
    """Takes a sequence's blobs frame by frame. A frame that does not follow the last still works,
    since what was expected is only a hint."""

    def __init__(self, things: Things, peak: float) -> None:
        self.things, self.limits, self.peak = things, things.limits, peak
        self.last = np.zeros(len(things.area), POSE)
        self.last["axis"] = 1
        self.extent = things.extent.astype(float)  # as last seen alone
        self.velocity = np.zeros(len(things.area), complex)
        self.trust = np.zeros(len(things.area))

    def locate(self, blobs: list[Blob]) -> NDArray:
        """A `POSE` for each thing."""
        last, poses, limits = self.last, self.last.copy(), self.limits
        # What is far larger than all the things together is a hand, or a change of scene.
        blobs = [blob for blob in blobs if blob.area < limits.zoom**2 * self.things.area.sum()]
        expected = last["centre"] + self.velocity
        poses["area"], poses["touching"] = 0, False
        self.trust *= limits.trust_decay
        for blob, members in self._assign(blobs, expected).items():
            if len(members) == 1:
                poses[members[0]] = (*blobs[blob][:5], False)
            else:
                poses[members] = self._split(blobs[blob], members, expected[members])

        present = poses["area"] > 0
        alone = present & ~poses["touching"]
        self.extent[alone, 0], self.extent[alone, 1] = poses["length"][alone], poses["width"][alone]
        poses["axis"][(poses["axis"] * last["axis"].conj()).real < 0] *= -1
        step = poses["centre"] - last["centre"]
        followed = present & (last["area"] > 0) & (abs(step) < self.things.reach)
        gain = limits.velocity_gain / (1 + poses["touching"])
        self.velocity = followed * (self.velocity + gain * (step - self.velocity))
        self.last = poses
        return poses

    def _assign(self, blobs: list[Blob], expected: NDArray) -> dict[int, list[int]]:
        """The things in each blob. A blob offers a seat to its first thing, its second and so on,
        and a seat is worth the area that is left for it."""
        if not blobs:
            return {}
        things, limits, count = self.things, self.limits, len(expected)
        centre = np.array([blob.centre for blob in blobs])
        area, length, width, peak = np.array([blob[2:6] for blob in blobs]).T
        own = things.area[:, None]
        first = np.where(own <= area * limits.same_area, own, things.area.min()).max(axis=0)
        seats = np.arange(min(count, int((area / things.area.min()).max()) + 2))
        fill = ((area[:, None] / first[:, None] - seats).clip(0, 1) * limits.sharing)[None]
        fill = fill.repeat(count, axis=0)  # things, blobs, seats
        misfit = abs(np.log(length / things.extent[:, :1]))
        misfit += abs(np.log(width / things.extent[:, 1:]))
        fill[..., 0] = np.minimum(area / own, 1)
        fill *= np.minimum(peak / self.peak, 1)[:, None]

        apart = abs(expected[:, None] - centre)
        beyond = (length - self.extent[:, :1]).clip(min=0) / 2  # a blob of several is longer
        apart = np.maximum(apart - beyond, apart / 4) / things.reach[:, None]
        worth = fill + (limits.nearness * self.trust[:, None] / (1 + apart**2))[..., None]
        worth[..., 0] -= limits.misfit * np.minimum(misfit, 1)
        worth = (worth - limits.least_fill).clip(min=0).reshape(count, -1)

        members: dict[int, list[int]] = {}
        for thing, seat in zip(*linear_sum_assignment(worth, maximize=True), strict=True):
            if worth[thing, seat] > 0:
                members.setdefault(seat // len(seats), []).append(thing)
                if fill[thing].flat[seat] > limits.least_fill:
                    self.trust[thing] = 1
        return members

    def _split(self, blob: Blob, members: list[int], expected: NDArray) -> NDArray:
        """Cover a blob with its things' ellipses, from where they were expected and afresh."""
        limits, count = self.limits, len(members)
        stride = 1 + int(np.sqrt(blob.area / limits.split_pixels))
        y, x = np.nonzero(blob.weights[::stride, ::stride])
        weights = blob.weights[::stride, ::stride][y, x] * np.float32(stride**2 / 255)
        points = (blob.corner - blob.centre + stride * (x + 1j * y)).astype(np.complex64)
        length, width = self.extent[members].T

        # End to end, both ways round; side by side; and crossed.
        line = blob.axis * (np.arange(count) - (count - 1) / 2) / count
        along, across = line * blob.length, 1j * line * blob.width
        fan = blob.axis * np.exp(1j * np.pi * (np.arange(count) - (count - 1) / 2) / count / 2)
        centre = np.array([expected - blob.centre, along, -along, across, 0 * line], np.complex64)
        axis = np.array([self.last["axis"][members], *[[blob.axis] * count] * 3, fan], np.complex64)
        half_length, half_width = (np.float32(each[:, None] / 2) for each in (length, width))
        for _ in range(limits.split_rounds):
            local = (points - centre[..., None]) * axis.conj()[..., None]
            radius = np.hypot(local.real / half_length, local.imag / half_width)
            inside = (0.5 + (1 - radius) * half_width).clip(0, 1)
            covered = inside.max(axis=1, keepdims=True)
            nearest = radius == radius.min(axis=1, keepdims=True)
            share = (inside + (1 - covered) * nearest) * weights + np.float32(1e-6)
            area = share.sum(axis=2)
            centre = share @ points / area
            axis = np.exp(0.5j * np.angle(share @ points**2 / area - centre**2))

        score = covered[:, 0] @ weights / blob.area
        reach = self.things.reach[members]
        if (abs(centre[0] + blob.centre - expected) < reach).all():
            score[0] += limits.split_loyalty
        poses = np.zeros(count, POSE)
        best = score.argmax()
        poses["centre"], poses["axis"] = blob.centre + centre[best], axis[best]
        poses["area"], poses["length"], poses["width"] = area[best], length, width
        poses["touching"] = True
        moved = abs(expected[:, None] - poses["centre"]) / reach[:, None]
        misfit = abs(np.log(length[:, None] / length)) / limits.misfit
        return poses[linear_sum_assignment(np.minimum(moved, 2) ** 2 + misfit)[1]]
