"""What flat colours tell: which lies behind which, and which are things by themselves."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from learner.networks.scene.init.blobs import differs, label_layers
from learner.networks.scene.sprites import COLOURS, colour_number
from learner.networks.scene.thresholds import Thresholds


def find_background(frames: NDArray, limits: Thresholds) -> NDArray:
    """The median frame, less the things that mostly stand in one place.

    A rare colour lies in front of a widespread one. So a pixel that sometimes shows a far more
    widespread colour than its usual one is taken to be covered for the rest of the time.
    """
    some = frames[:: len(frames) // limits.median_frames + 1]
    background = np.sort(some, axis=0, kind="stable")[len(some) // 2]
    usual = colour_number(background)
    area = np.bincount(usual.ravel(), minlength=COLOURS)
    areas = area.astype(np.int32)[colour_number(some)]
    rank = len(some) - max(2, round(limits.uncovered * len(some)))
    frame = np.argpartition(areas, rank, axis=0)[rank]
    behind = np.take_along_axis(some, frame[None, ..., None], axis=0)[0]
    covered = area[colour_number(behind)] > limits.widespread * area[usual]
    covered &= differs(behind, background, limits.tolerance)

    # The middle of a thing that only shifts a little is never uncovered.
    pieces = label_layers(usual + 1)[0]
    sizes = np.bincount(pieces.ravel())
    shifting = np.bincount(pieces.ravel(), covered.ravel()) > limits.shifting * sizes
    for piece in np.flatnonzero(shifting & (sizes < limits.large_area)):
        own = pieces == piece
        behind[own & ~covered] = np.median(behind[own & covered], axis=0)
        covered |= own
    return np.where(covered[..., None], behind, background)


def find_layers(frames: NDArray, foreground: NDArray, limits: Thresholds) -> NDArray:
    """For each colour's number, its layer. Things in different layers stay apart when they touch.

    A colour has a layer to itself if it often fills a whole blob or a large area. All others share
    layer 1, so a thing of several colours stays whole, and so does one with a codec's fringe.
    """
    pure, blobs, area, seen = np.zeros((4, COLOURS))
    for frame, mask in zip(frames, foreground, strict=True):
        labels, boxes = label_layers(mask.view(np.uint8))
        blob, colour = labels[mask].astype(int), colour_number(frame[mask])
        both, counts = np.unique(blob * COLOURS + colour, return_counts=True)
        (blob, colour), sizes = np.divmod(both, COLOURS), np.bincount(blob)
        small = boxes[blob, 2:].max(axis=1) <= limits.largest_blob
        np.add.at(blobs, colour, counts * small)
        np.add.at(pure, colour, counts * small * (counts == sizes[blob]))
        np.add.at(area, colour, counts)
        seen[colour] += 1
    alone = (pure > limits.pure * blobs) | (area > seen * limits.large_area)
    alone &= seen >= limits.rarest_template
    return np.where(alone, 1 + alone.cumsum(), 1).astype(np.uint16)


def sprite_pixels(
    frames: NDArray, foreground: NDArray, owners: NDArray, limits: Thresholds
) -> NDArray:
    """Where sprites were seen, and where they were missed: foreground in a colour that, wherever a
    sprite goes, mostly belongs to it. A part would else keep it as one of its templates."""
    found, step = owners >= 0, len(frames) // limits.median_frames + 1
    numbers, pixels = colour_number(frames[::step]), np.flatnonzero(foreground & ~found)
    colour, place = colour_number(frames.reshape(-1, 3)[pixels]), pixels % owners[0].size
    for sprite in range(owners.max() + 1):
        own = owners[::step] == sprite
        left, top, width, height = cv2.boundingRect(own.any(axis=0).view(np.uint8))
        lane = np.zeros(owners.shape[1:], bool)
        lane[top : top + height, left : left + width] = True
        counts = np.bincount(numbers[:, lane].ravel(), minlength=COLOURS)
        is_own = np.bincount(numbers[own], minlength=COLOURS) > limits.own_colour * counts
        found.put(pixels[is_own[colour] & lane.take(place)], True)
    return found


def colours_of(pixels: NDArray) -> NDArray:
    """For each colour's number, whether it is that of some of these pixels, give or take."""
    seen = np.zeros(COLOURS, np.uint8)
    seen[colour_number(pixels)] = 1
    return ndimage.maximum_filter(seen.reshape(32, 32, 32), 3).ravel() > 0
