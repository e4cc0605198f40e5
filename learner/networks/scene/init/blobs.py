"""Blobs: patches of a frame that differ from what usually lies there."""

import cv2
import numpy as np
from numpy.typing import NDArray

from learner.networks.scene.thresholds import Thresholds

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


def differs(a: NDArray, b: NDArray, tolerance: int) -> NDArray:
    """Per pixel, whether two pictures' colours differ."""
    apart = np.maximum(a, b)
    apart -= np.minimum(a, b)
    same = cv2.inRange(apart.reshape(1, -1, 3), np.zeros(3), np.full(3, float(tolerance)))
    return same.reshape(apart.shape[:-1]) == 0


def find_blobs(
    number: int, frame: NDArray, mask: NDArray, labels: NDArray, limits: Thresholds
) -> NDArray:
    """The blobs of one frame's mask. Their labels are drawn into `labels`.

    Pieces that are one pixel apart are one blob: many things are drawn with gaps.
    """
    padded = cv2.copyMakeBorder(mask.view(np.uint8), 0, 1, 0, 1, cv2.BORDER_CONSTANT)
    grown = cv2.dilate(padded, np.ones((2, 2), np.uint8))  # by a pixel, to the right and down
    count, label, boxes, _ = cv2.connectedComponentsWithStats(grown, ltype=cv2.CV_16U)
    pixels = np.flatnonzero(mask)
    y = pixels // mask.shape[1]
    owner = label.take(pixels + y).astype(int)
    labels.put(pixels, owner)

    blobs = np.empty(count, BLOB)
    blobs["frame"], blobs["label"] = number, np.arange(count)
    blobs["corner"], blobs["extent"] = boxes[:, :2], boxes[:, 2:4] - 1
    blobs["area"] = area = np.bincount(owner, minlength=count)
    values = [pixels - y * mask.shape[1], y, *frame.reshape(-1, 3).take(pixels, axis=0).T]
    means = np.transpose([np.bincount(owner, each, count) for each in values] / area.clip(1))
    blobs["xy"], blobs["colour"] = means[:, :2], means[:, 2:]
    small = np.flatnonzero((area > 0) & (boxes[:, 2:4].max(axis=1) <= limits.largest_blob + 1))
    return blobs[small[np.argsort(-area[small], kind="stable")[: limits.most_blobs]]]
