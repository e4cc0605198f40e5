"""Which things move: blobs that differ from the backdrop, followed from frame to frame."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

SAME_COLOUR = 40  # grey levels
REACH = 32  # pixels that a thing may move between two frames
RAREST_KIND = 6  # sightings in motion; fewer are chance likenesses
RAREST_SPRITE = 0.03  # share of pairs in which a sprite must move
MOST_SPRITES = 16
MOST_PAINTED = 20_000  # pixels in the sprites' windows, each of which could hold the largest


@dataclass
class Sprite:
    sightings: NDArray
    """Its blobs, at most one for a frame."""
    moving: NDArray
    """Its blobs that were seen to move."""

    @property
    def area(self) -> float:
        return float(np.median(self.sightings["area"]))

    @property
    def room(self) -> NDArray:
        """The width and height that hold it, with a pixel to spare on each side."""
        return np.percentile(self.sightings["extent"], 98, axis=0).astype(int) + 2


def find_sprites(by_frame: list[NDArray]) -> list[Sprite]:
    """The things that move and of which there is one, largest first. Frames come in pairs."""
    frames = len(by_frame)
    moved = np.concatenate(list(map(_moved, by_frame[::2], by_frame[1::2])))
    sprites: list[Sprite] = []
    for kind in sorted(_kinds(np.concatenate(by_frame), moved), key=lambda kind: -len(kind.moving)):
        # A kind that is never seen beside a sprite may be that sprite in another look, or that
        # sprite and a second one run together.
        missing = [sprite for sprite in sprites if _never_together(sprite, kind, frames)]
        if same := next((sprite for sprite in missing if _akin(sprite, kind)), None):
            same.sightings = _one_per_frame(np.r_[same.sightings, kind.sightings])
            same.moving = np.r_[same.moving, kind.moving]
        elif sum(sprite.area < kind.area for sprite in missing) < 2:
            sprites.append(kind)
    lively = [sprite for sprite in sprites if _travels(sprite.moving, frames)][:MOST_SPRITES]
    while len(lively) * window_for(lively).prod() > MOST_PAINTED:
        lively.pop(np.argmax([sprite.room.prod() for sprite in lively]))
    return sorted(lively, key=lambda sprite: -sprite.area)


def window_for(sprites: list[Sprite]) -> NDArray:
    """The width and height that hold any of them."""
    return np.max([np.ones(2, int), *(sprite.room for sprite in sprites)], axis=0)


def owners_of(sprites: list[Sprite], labels: NDArray) -> NDArray:
    """A picture per frame of which sprite each pixel belongs to, or -1."""
    owners = np.full(labels.shape, -1, np.int8)
    for index, sprite in enumerate(sprites):
        for blob in sprite.sightings:
            (x, y), (width, height) = blob["corner"], blob["extent"]
            box = np.s_[blob["frame"], y : y + height, x : x + width]
            owners[box][labels[box] == blob["label"]] = index
    return owners


def commonest(blobs: NDArray) -> NDArray:
    """The blob that has the most near twins."""
    some = blobs[:: len(blobs) // 256 + 1]
    return some[_twins(some, some).sum(axis=1).argmax()]


def _apart(a: NDArray, b: NDArray) -> NDArray:
    """For each row of `a` and each of `b`, the largest difference in any column."""
    return cdist(a, b, "chebyshev")


def _same_colour(a: NDArray, b: NDArray) -> NDArray:
    return _apart(a["colour"], b["colour"]) < SAME_COLOUR


def _same_shape(a: NDArray, b: NDArray) -> NDArray:
    return _apart(*(np.log(np.column_stack([x["extent"], x["area"]])) for x in (a, b))) < 0.25


def _twins(a: NDArray, b: NDArray) -> NDArray:
    return _same_colour(a, b) & _same_shape(a, b)


def _moved(before: NDArray, after: NDArray) -> NDArray:
    """The blobs whose nearest twin in the frame before is close by, but elsewhere."""
    apart = _apart(after["xy"], before["xy"])
    nearest = apart.min(axis=1, where=_twins(after, before), initial=np.inf)
    return after[(nearest > 0.4) & (nearest < REACH)]


def _kinds(blobs: NDArray, moved: NDArray) -> list[Sprite]:
    """Group the blobs that moved by colour, size and the lane that they keep to."""
    kinds = []
    free = np.ones(len(blobs), bool)
    for _ in range(8 * MOST_SPRITES):
        if len(moved) < RAREST_KIND:
            break
        typical = commonest(moved)
        lane = _lane(moved["xy"][_resembles(moved, typical)], typical)
        near = np.flatnonzero(free & _within(blobs, lane))
        # Smaller things of its colour may pass for it half hidden. Then only twins count.
        for likeness in _resembles, _equals:
            alike = _within(moved, lane) & likeness(moved, typical)
            seen = near[likeness(blobs[near], typical)]
            alone = _one_per_frame(blobs[seen])
            if alike.sum() >= RAREST_KIND and len(alone) > 0.6 * len(seen):  # else there are many
                kinds.append(Sprite(alone, moved[alike]))
                free[seen] = False
                break
        moved = moved[~alike]
    return kinds


def _within(blobs: NDArray, lane: NDArray) -> NDArray:
    (left, top), (right, bottom), (x, y) = *lane, blobs["xy"].T
    return (x >= left) & (x <= right) & (y >= top) & (y <= bottom)


def _resembles(blobs: NDArray, typical: NDArray) -> NDArray:
    """The same colour, not much larger, and perhaps partly hidden."""
    fits = (blobs["extent"] <= 1.4 * typical["extent"] + 0.5).all(axis=1)
    return _same_colour(blobs, typical[None])[:, 0] & fits & (blobs["area"] > 0.2 * typical["area"])


def _equals(blobs: NDArray, typical: NDArray) -> NDArray:
    return _twins(blobs, typical[None])[:, 0]


def _lane(positions: NDArray, typical: NDArray) -> NDArray:
    """Corners of the box of positions that no wide gap separates from the typical blob."""
    bounds = []
    for along, at, extent in zip(
        np.sort(positions.T), typical["xy"], typical["extent"], strict=True
    ):
        groups = np.split(along, np.flatnonzero(np.diff(along) > max(1.5 * extent, 14)) + 1)
        group = next(group for group in groups if group[-1] >= at)
        bounds.append([group[0] - extent, group[-1] + extent])
    return np.transpose(bounds)


def _one_per_frame(blobs: NDArray) -> NDArray:
    return blobs[np.bincount(blobs["frame"])[blobs["frame"]] == 1]


def _never_together(a: Sprite, b: Sprite, frames: int) -> bool:
    together = len(np.intersect1d(a.sightings["frame"], b.sightings["frame"]))
    return together < 0.2 * len(a.sightings) * len(b.sightings) / frames


def _akin(a: Sprite, b: Sprite) -> bool:
    one, other = commonest(a.sightings)[None], commonest(b.sightings)[None]
    return bool((_same_colour(one, other) | _same_shape(one, other)).item())


def _travels(moving: NDArray, frames: int) -> bool:
    """Whether it moves often, and further than a thing that only flickers in place."""
    low, high = np.percentile(moving["xy"], [2, 98], axis=0)
    far = (high - low > 1.5 * np.median(moving["extent"], axis=0) + 4).any()
    return len(moving) >= RAREST_SPRITE * frames / 2 and bool(far)
