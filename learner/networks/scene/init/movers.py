"""Which things move: blobs that differ from the background, followed from frame to frame."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from learner.networks.scene.thresholds import Thresholds


@dataclass
class Sprite:
    sightings: NDArray
    """Its blobs, at most one for a frame."""
    moving: NDArray
    """Its blobs that were seen to move."""

    @property
    def area(self) -> float:
        return float(np.median(self.sightings["area"]))

    def room(self, limits: Thresholds) -> NDArray:
        """The width and height that hold it, with a pixel to spare on each side."""
        return (
            np.percentile(self.sightings["extent"], 100 - limits.outliers, axis=0).astype(int) + 2
        )


def find_sprites(by_frame: list[NDArray], limits: Thresholds) -> list[Sprite]:
    """The things that move and of which there is one, largest first. Frames come in pairs."""
    frames = len(by_frame)
    pairs = zip(by_frame[::2], by_frame[1::2], strict=True)
    moved = np.concatenate([_moved(before, after, limits) for before, after in pairs])
    sprites: list[Sprite] = []
    for kind in sorted(
        _kinds(np.concatenate(by_frame), moved, limits), key=lambda kind: -len(kind.moving)
    ):
        # A kind that is never seen beside a sprite may be that sprite in another form, or that
        # sprite and a second one run together.
        missing = [sprite for sprite in sprites if _never_together(sprite, kind, frames, limits)]
        if same := next((sprite for sprite in missing if _akin(sprite, kind, limits)), None):
            same.sightings = _one_per_frame(np.r_[same.sightings, kind.sightings])
            same.moving = np.r_[same.moving, kind.moving]
        elif sum(sprite.area < kind.area for sprite in missing) < 2:
            sprites.append(kind)
    lively = [sprite for sprite in sprites if _travels(sprite.moving, frames, limits)][
        : limits.most_sprites
    ]
    while len(lively) * window_for(lively, limits).prod() > limits.most_painted:
        lively.pop(np.argmax([sprite.room(limits).prod() for sprite in lively]))
    return sorted(lively, key=lambda sprite: -sprite.area)


def window_for(sprites: list[Sprite], limits: Thresholds) -> NDArray:
    """The width and height that hold any of them."""
    return np.max([np.ones(2, int), *(sprite.room(limits) for sprite in sprites)], axis=0)


def owners_of(sprites: list[Sprite], labels: NDArray) -> NDArray:
    """A picture per frame of which sprite each pixel belongs to, or -1."""
    owners = np.full(labels.shape, -1, np.int8)
    for index, sprite in enumerate(sprites):
        for blob in sprite.sightings:
            (x, y), (width, height) = blob["corner"], blob["extent"]
            box = np.s_[blob["frame"], y : y + height, x : x + width]
            owners[box][labels[box] == blob["label"]] = index
    return owners


def commonest(blobs: NDArray, limits: Thresholds) -> NDArray:
    """The blob that has the most near twins."""
    some = blobs[:: len(blobs) // 256 + 1]
    return some[_twins(some, some, limits).sum(axis=1).argmax()]


def _apart(a: NDArray, b: NDArray) -> NDArray:
    """For each row of `a` and each of `b`, the largest difference in any column."""
    return cdist(a, b, "chebyshev")


def _same_colour(a: NDArray, b: NDArray, limits: Thresholds) -> NDArray:
    return _apart(a["colour"], b["colour"]) < limits.same_colour


def _same_shape(a: NDArray, b: NDArray, limits: Thresholds) -> NDArray:
    shapes = (np.log(np.column_stack([x["extent"], x["area"]])) for x in (a, b))
    return _apart(*shapes) < limits.same_shape


def _twins(a: NDArray, b: NDArray, limits: Thresholds) -> NDArray:
    return _same_colour(a, b, limits) & _same_shape(a, b, limits)


def _moved(before: NDArray, after: NDArray, limits: Thresholds) -> NDArray:
    """The blobs whose nearest twin in the frame before is close by, but elsewhere."""
    apart = _apart(after["xy"], before["xy"])
    nearest = apart.min(axis=1, where=_twins(after, before, limits), initial=np.inf)
    return after[(nearest > limits.least_move) & (nearest < limits.reach)]


def _kinds(blobs: NDArray, moved: NDArray, limits: Thresholds) -> list[Sprite]:
    """Group the blobs that moved by colour, size and the lane that they keep to."""
    kinds = []
    free = np.ones(len(blobs), bool)
    for _ in range(8 * limits.most_sprites):
        if len(moved) < limits.rarest_kind:
            break
        typical = commonest(moved, limits)
        lane = _lane(moved["xy"][_resembles(moved, typical, limits)], typical, limits)
        near = np.flatnonzero(free & _within(blobs, lane))
        # Smaller things of its colour may pass for it half hidden. Then only twins count.
        for likeness in _resembles, _equals:
            alike = _within(moved, lane) & likeness(moved, typical, limits)
            seen = near[likeness(blobs[near], typical, limits)]
            alone = _one_per_frame(blobs[seen])
            if alike.sum() >= limits.rarest_kind and len(alone) > limits.alone * len(seen):
                kinds.append(Sprite(alone, moved[alike]))
                free[seen] = False
                break
        moved = moved[~alike]
    return kinds


def _within(blobs: NDArray, lane: NDArray) -> NDArray:
    (left, top), (right, bottom), (x, y) = *lane, blobs["xy"].T
    return (x >= left) & (x <= right) & (y >= top) & (y <= bottom)


def _resembles(blobs: NDArray, typical: NDArray, limits: Thresholds) -> NDArray:
    """The same colour, not much larger, and perhaps partly hidden."""
    fits = (blobs["extent"] <= limits.growth * typical["extent"] + 0.5).all(axis=1)
    return (
        _same_colour(blobs, typical[None], limits)[:, 0]
        & fits
        & (blobs["area"] > limits.least_shown * typical["area"])
    )


def _equals(blobs: NDArray, typical: NDArray, limits: Thresholds) -> NDArray:
    return _twins(blobs, typical[None], limits)[:, 0]


def _lane(positions: NDArray, typical: NDArray, limits: Thresholds) -> NDArray:
    """Corners of the box of positions that no wide gap separates from the typical blob."""
    bounds = []
    for along, at, extent in zip(
        np.sort(positions.T), typical["xy"], typical["extent"], strict=True
    ):
        gap = max(limits.lane_gap_extents * extent, limits.lane_gap)
        groups = np.split(along, np.flatnonzero(np.diff(along) > gap) + 1)
        group = next(group for group in groups if group[-1] >= at)
        bounds.append([group[0] - extent, group[-1] + extent])
    return np.transpose(bounds)


def _one_per_frame(blobs: NDArray) -> NDArray:
    return blobs[np.bincount(blobs["frame"])[blobs["frame"]] == 1]


def _never_together(a: Sprite, b: Sprite, frames: int, limits: Thresholds) -> bool:
    together = len(np.intersect1d(a.sightings["frame"], b.sightings["frame"]))
    return together < limits.together * len(a.sightings) * len(b.sightings) / frames


def _akin(a: Sprite, b: Sprite, limits: Thresholds) -> bool:
    one, other = commonest(a.sightings, limits)[None], commonest(b.sightings, limits)[None]
    return bool((_same_colour(one, other, limits) | _same_shape(one, other, limits)).item())


def _travels(moving: NDArray, frames: int, limits: Thresholds) -> bool:
    """Whether it moves often, and further than a thing that only flickers in place."""
    low, high = np.percentile(moving["xy"], [limits.outliers, 100 - limits.outliers], axis=0)
    extent = np.median(moving["extent"], axis=0)
    far = (high - low > limits.travel_extents * extent + limits.travel).any()
    return len(moving) >= limits.rarest_sprite * frames / 2 and bool(far)
