"""Which things move: blobs that differ from the backdrop, followed from frame to frame."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

SAME_COLOUR = 40  # grey levels
REACH = 32  # pixels that a thing may move between two frames
LARGEST = 64  # pixels on a side; a larger blob is scenery
MOST_BLOBS = 100  # per frame, the largest; following them takes time as their square
RAREST_KIND = 6  # sightings in motion; fewer are chance likenesses
RAREST_SPRITE = 0.03  # share of pairs in which a sprite must move
MOST_SPRITES = 16

BLOB = np.dtype(
    [
        ("frame", int),
        ("label", int),
        ("corner", int, 2),
        ("extent", int, 2),
        ("area", int),
        ("xy", float, 2),
        ("colour", float, 3),
    ]
)


@dataclass
class Sprite:
    sightings: NDArray
    """Its blobs, at most one for a frame."""
    moving: NDArray
    """Its blobs that were seen to move."""

    @property
    def room(self) -> NDArray:
        """The width and height that hold it, with a pixel to spare on each side."""
        return np.percentile(self.sightings["extent"], 98, axis=0).astype(int) + 2


def find_blobs(frames: NDArray, masks: NDArray) -> tuple[NDArray, NDArray]:
    """The connected regions of each mask, and a picture per frame of their labels."""
    labels = np.zeros(masks.shape, np.uint16)
    found = []
    for index, (frame, mask) in enumerate(zip(frames, masks, strict=True)):
        count, label, stats, xy = cv2.connectedComponentsWithStats(mask.view(np.uint8))
        labels[index] = label
        pixels = np.flatnonzero(mask)
        owner = label.ravel()[pixels]
        sums = [np.bincount(owner, channel, count) for channel in frame.reshape(-1, 3)[pixels].T]
        blobs = np.empty(count, BLOB)
        blobs["frame"], blobs["label"], blobs["xy"] = index, np.arange(count), xy
        blobs["corner"], blobs["extent"], blobs["area"] = stats[:, :2], stats[:, 2:4], stats[:, 4]
        blobs["colour"] = np.transpose(sums) / stats[:, 4:].clip(1)
        blobs = blobs[1:][stats[1:, 2:4].max(axis=1) <= LARGEST]
        found.append(blobs[np.argsort(-blobs["area"], kind="stable")[:MOST_BLOBS]])
    return np.concatenate(found), labels


def find_sprites(blobs: NDArray, frames: int) -> list[Sprite]:
    """The things that move and of which there is one, largest first. Frames come in pairs."""
    sprites: list[Sprite] = []
    for kind in sorted(_kinds(blobs, _moved(blobs, frames)), key=lambda kind: -len(kind.moving)):
        for sprite in sprites:
            if _one_thing(sprite.sightings, kind.sightings, frames):
                sprite.sightings = _one_per_frame(np.r_[sprite.sightings, kind.sightings])
                sprite.moving = np.r_[sprite.moving, kind.moving]
                break
        else:
            sprites.append(kind)
    lively = [sprite for sprite in sprites if _travels(sprite.moving, frames)][:MOST_SPRITES]
    return sorted(lively, key=lambda sprite: -np.median(sprite.sightings["area"]))


def commonest(blobs: NDArray) -> NDArray:
    """The blob that has the most near twins."""
    some = blobs[:: len(blobs) // 256 + 1]
    return some[_twins(some[:, None], some).sum(axis=1).argmax()]


def _same_colour(a: NDArray, b: NDArray) -> NDArray:
    return np.abs(a["colour"] - b["colour"]).max(axis=-1) < SAME_COLOUR


def _same_shape(a: NDArray, b: NDArray) -> NDArray:
    ratio = np.abs(np.log(a["extent"] / b["extent"])).max(axis=-1)
    return (ratio < 0.25) & (np.abs(np.log(a["area"] / b["area"])) < 0.25)


def _twins(a: NDArray, b: NDArray) -> NDArray:
    return _same_colour(a, b) & _same_shape(a, b)


def _moved(blobs: NDArray, frames: int) -> NDArray:
    """The blobs whose nearest twin in the other frame of the pair is close by, but elsewhere."""
    by_frame = np.split(blobs, np.searchsorted(blobs["frame"], np.arange(1, frames)))
    moved = [blobs[:0]]
    for before, after in zip(by_frame[::2], by_frame[1::2], strict=True):
        apart = np.abs(after["xy"][:, None] - before["xy"]).max(axis=-1)
        nearest = apart.min(axis=1, where=_twins(after[:, None], before), initial=np.inf)
        moved.append(after[(nearest > 0.4) & (nearest < REACH)])
    return np.concatenate(moved)


def _kinds(blobs: NDArray, moved: NDArray) -> list[Sprite]:
    """Group the blobs that moved by colour, size and the lane that they keep to."""
    kinds = []
    free = np.ones(len(blobs), bool)
    for _ in range(8 * MOST_SPRITES):
        if len(moved) < RAREST_KIND:
            break
        typical = commonest(moved)
        alike = _resembles(moved, typical)
        low, high = _lane(moved["xy"][alike], typical)
        alike &= ((moved["xy"] >= low) & (moved["xy"] <= high)).all(axis=1)
        moving, moved = moved[alike], moved[~alike]
        inside = ((blobs["xy"] >= low) & (blobs["xy"] <= high)).all(axis=1)
        seen = free & inside & _resembles(blobs, typical)
        alone = _one_per_frame(blobs[seen])
        if len(moving) >= RAREST_KIND and len(alone) > 0.6 * seen.sum():  # else there are many
            kinds.append(Sprite(alone, moving))
            free &= ~seen
    return kinds


def _resembles(blobs: NDArray, typical: NDArray) -> NDArray:
    """The same colour, not much larger, and perhaps partly hidden."""
    fits = (blobs["extent"] <= 1.4 * typical["extent"] + 0.5).all(axis=1)
    return _same_colour(blobs, typical) & fits & (blobs["area"] > 0.3 * typical["area"])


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


def _one_thing(a: NDArray, b: NDArray, frames: int) -> bool:
    """Kinds that share colour or shape and are never seen together: one thing that changes."""
    together = len(np.intersect1d(a["frame"], b["frame"]))
    by_chance = len(a) * len(b) / frames
    one, other = commonest(a), commonest(b)
    return together < 0.2 * by_chance and bool(_same_colour(one, other) | _same_shape(one, other))


def _travels(moving: NDArray, frames: int) -> bool:
    """Whether it moves often, and further than a thing that only flickers in place."""
    low, high = np.percentile(moving["xy"], [2, 98], axis=0)
    far = (high - low > 1.5 * np.median(moving["extent"], axis=0) + 4).any()
    return len(moving) >= RAREST_SPRITE * frames / 2 and bool(far)
