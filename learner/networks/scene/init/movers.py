"""Which things move: blobs that differ from the background, followed from frame to frame."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from learner.networks.scene.thresholds import Thresholds


@dataclass
class Sprite:
    sightings: NDArray
    """Its blobs, at most `copies` for a frame."""
    moving: NDArray
    """Its blobs that were seen to move."""
    copies: int = 1
    """How many look-alikes it stands for."""

    @property
    def area(self) -> float:
        return float(np.median(self.sightings["area"]))

    def room(self, limits: Thresholds) -> NDArray:
        """The width and height that hold it, with a pixel to spare on each side."""
        return (
            np.percentile(self.sightings["extent"], 100 - limits.outliers, axis=0).astype(int) + 2
        )


def find_sprites(by_frame: list[NDArray], limits: Thresholds) -> list[Sprite]:
    """The things that move: those of which there is one, largest first, and then look-alikes.
    Frames come in pairs."""
    frames = len(by_frame)
    pairs = zip(by_frame[::2], by_frame[1::2], strict=True)
    moved = np.concatenate([_moved(before, after, limits) for before, after in pairs])
    kinds = _kinds(np.concatenate(by_frame), moved, limits)
    sprites: list[Sprite] = []
    for kind in sorted(kinds, key=lambda kind: -len(kind.moving)):
        # A kind that is never seen beside a sprite may be that sprite in another form, or that
        # sprite and a second one run together.
        missing = [sprite for sprite in sprites if _never_together(sprite, kind, frames, limits)]
        if same := next((sprite for sprite in missing if _akin(sprite, kind, limits)), None):
            same.copies = max(same.copies, kind.copies)
            same.sightings = _at_most(same.copies, np.r_[same.sightings, kind.sightings])
            same.moving = np.r_[same.moving, kind.moving]
        elif sum(sprite.area < kind.area for sprite in missing) < 2:
            sprites.append(kind)
    lively = [sprite for sprite in sprites if _travels(sprite, frames, limits)]
    whole = [one for one in lively if not any(_attached(one, other, limits) for other in lively)]
    return sorted(_affordable(whole, limits), key=lambda sprite: (sprite.copies > 1, -sprite.area))


def _affordable(sprites: list[Sprite], limits: Thresholds) -> list[Sprite]:
    """The first sprites, less the largest of them and then some look-alikes, within the limits."""
    sprites = sprites[: limits.most_sprites]
    while len(sprites) * window_for(sprites, limits).prod() > limits.most_painted:
        sprites.pop(np.argmax([sprite.room(limits).prod() for sprite in sprites]))
    most = min(limits.most_sprites, limits.most_painted // window_for(sprites, limits).prod())
    while sum(sprite.copies for sprite in sprites) > most:
        max(sprites, key=lambda sprite: sprite.copies).copies -= 1
    return sprites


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
    """The blobs whose nearest twin in the frame before is close by, but elsewhere. Two opposite
    edges must have moved, or it has only changed its outline."""
    if not len(before) or not len(after):
        return after[:0]
    apart = np.where(_twins(after, before, limits), _apart(after["xy"], before["xy"]), np.inf)
    nearest = apart.argmin(axis=1)
    # The twin must have left its place, or each digit of a score would come from the next one.
    twin, has_left = before[nearest], apart.argmin(axis=0)[nearest] == np.arange(len(after))
    shift = after["corner"] - twin["corner"]
    shifted = (shift * (shift + after["extent"] - twin["extent"]) > 0).any(axis=1)
    return after[after["is_clear"] & has_left & shifted & (apart.min(axis=1) < limits.reach)]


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
        for likeness, least in (_resembles, limits.unrivalled), (_equals, limits.alone):
            alike = _within(moved, lane) & likeness(moved, typical, limits)
            seen = near[likeness(blobs[near], typical, limits)]
            alone = _at_most(1, blobs[seen])
            if alike.sum() >= limits.rarest_kind and len(alone) > least * len(seen):
                kinds.append(Sprite(alone, moved[alike]))
                free[seen] = False
                break
        else:
            counts = np.unique(blobs["frame"][seen], return_counts=True)[1]
            copies = int(np.percentile(counts, 90)) if len(seen) else 0
            if alike.sum() >= limits.rarest_kind and 1 < copies <= 2 * limits.most_copies:
                seen = near[_resembles(blobs[near], typical, limits)]
                alike = _within(moved, lane) & _resembles(moved, typical, limits)
                kinds.append(Sprite(blobs[seen], moved[alike], min(copies, limits.most_copies)))
                free[seen] = False
        moved = moved[~alike]
    return kinds


def _within(blobs: NDArray, lane: NDArray) -> NDArray:
    (left, top), (right, bottom) = lane
    x, y = blobs["xy"].T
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


def _at_most(count: int, blobs: NDArray) -> NDArray:
    """The blobs of the frames that have no more than `count`."""
    return blobs[np.bincount(blobs["frame"])[blobs["frame"]] <= count]


def _attached(piece: Sprite, whole: Sprite, limits: Thresholds) -> bool:
    """Whether a kind is nearly always seen touching a larger one."""
    if piece.area >= whole.area:
        return False
    a = piece.sightings[:: len(piece.sightings) // 128 + 1, None]
    b = whole.sightings[np.isin(whole.sightings["frame"], a["frame"])]
    apart = a["corner"] - b["corner"]
    gaps = np.maximum(apart - b["extent"], -apart - a["extent"])
    touches = (a["frame"] == b["frame"]) & (gaps.max(axis=2) <= 1)
    return touches.any(axis=1).mean() > limits.attached


def _never_together(a: Sprite, b: Sprite, frames: int, limits: Thresholds) -> bool:
    one, other = (np.unique(each.sightings["frame"]) for each in (a, b))
    return len(np.intersect1d(one, other)) < limits.together * len(one) * len(other) / frames


def _akin(a: Sprite, b: Sprite, limits: Thresholds) -> bool:
    one, other = commonest(a.sightings, limits)[None], commonest(b.sightings, limits)[None]
    return bool((_same_colour(one, other, limits) | _same_shape(one, other, limits)).item())


def _travels(sprite: Sprite, frames: int, limits: Thresholds) -> bool:
    """Whether it moves often, and further than a thing that only flickers in place. It must also
    last, which chance likenesses in a texture do not."""
    moving, seen = sprite.moving, np.unique(sprite.sightings["frame"])
    if np.isin(seen ^ 1, seen).mean() < limits.lasting:
        return False
    low, high = np.percentile(moving["xy"], [limits.outliers, 100 - limits.outliers], axis=0)
    extent = np.median(moving["extent"], axis=0)
    far = (high - low > limits.travel_extents * extent + limits.travel).any()
    far &= len(np.unique(moving["corner"], axis=0)) >= limits.fewest_places * sprite.copies
    return len(moving) >= limits.rarest_sprite * frames / 2 and bool(far)
