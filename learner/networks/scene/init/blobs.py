"""Blobs: patches of a frame that differ from what usually lies there."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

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
        ("is_clear", bool),
    ]
)


def differs(a: NDArray, b: NDArray, tolerance: int) -> NDArray:
    """Per pixel, whether two pictures' colours differ."""
    apart = np.maximum(a, b)
    apart -= np.minimum(a, b)
    same = cv2.inRange(apart.reshape(1, -1, 3), np.zeros(3), np.full(3, float(tolerance)))
    return same.reshape(apart.shape[:-1]) == 0


def label_layers(layers: NDArray) -> tuple[NDArray, NDArray]:
    """The connected pieces of each layer above 0: each pixel's label, and each label's left, top,
    width and height. Pieces a column or two rows apart are one: many things are drawn with gaps."""
    padded = cv2.copyMakeBorder(layers, 0, 1, 0, 1, cv2.BORDER_CONSTANT)
    grown = cv2.dilate(padded, np.ones((3, 2), np.uint8))
    np.copyto(grown, padded, where=padded > 0)
    # At twice the size, the cells between pixels say which neighbours are joined.
    joined = np.zeros((2 * grown.shape[0] - 1, 2 * grown.shape[1] - 1), bool)
    joined[::2, ::2] = shown = grown > 0
    joined[::2, 1::2] = (grown[:, 1:] == grown[:, :-1]) & shown[:, 1:]
    joined[1::2, ::2] = (grown[1:] == grown[:-1]) & shown[1:]
    count, labels = cv2.connectedComponents(joined.view(np.uint8), connectivity=4)
    labels = labels[:-1:2, :-1:2] * (layers > 0)
    boxes = np.zeros((count, 4), int)
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        if box:
            rows, columns = box
            boxes[label] = columns.start, rows.start, columns.stop, rows.stop
    boxes[:, 2:] -= boxes[:, :2]
    return labels, boxes


def find_blobs(
    number: int, frame: NDArray, layers: NDArray, labels: NDArray, limits: Thresholds
) -> NDArray:
    """The blobs of one frame, given each foreground pixel's layer. Their labels are drawn into
    `labels`."""
    labels[:], boxes = label_layers(layers)
    pixels, count = np.flatnonzero(layers), len(boxes)
    owner = labels.take(pixels).astype(int)

    blobs = np.empty(count, BLOB)
    blobs["frame"], blobs["label"] = number, np.arange(count)
    blobs["corner"], blobs["extent"] = boxes[:, :2], boxes[:, 2:]
    blobs["area"] = area = np.bincount(owner, minlength=count)
    colours = frame.reshape(-1, 3)
    y, x = np.divmod(pixels, layers.shape[1])
    values = [x, y, *colours.take(pixels, axis=0).T]
    means = np.transpose([np.bincount(owner, each, count) for each in values] / area.clip(1))
    blobs["xy"], blobs["colour"] = means[:, :2], means[:, 2:]
    is_small = (area > 0) & (boxes[:, 2:].max(axis=1) <= limits.largest_blob)

    # A blob is no thing of its own if it lies in a clutter, or if its colour goes on beyond it.
    sums = cv2.integral((is_small.take(labels) | (layers == 1)).view(np.uint8))
    left, top = (blobs["corner"] - limits.surroundings).clip(0).T
    ends = blobs["corner"] + blobs["extent"] + limits.surroundings
    right, bottom = ends.clip(max=layers.shape[::-1]).T
    around = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    pixels, owner = pixels[is_small[owner]], owner[is_small[owner]]
    beside = (pixels + np.array([[-1], [1], [-layers.shape[1]], [layers.shape[1]]])) % layers.size
    step, which = np.nonzero(labels.take(beside) != owner)
    inner, outer = (colours.take(each, axis=0) for each in (pixels[which], beside[step, which]))
    goes_on = np.bincount(owner[which], (inner == outer) @ [1, 1, 1] == 3, count)
    outline = np.bincount(owner[which], minlength=count)
    blobs["is_clear"] = (around <= 2 * area) & (goes_on < limits.unclear * outline)
    blobs = blobs[is_small]
    return blobs[np.lexsort([-blobs["area"], ~blobs["is_clear"]])[: limits.most_blobs]]
