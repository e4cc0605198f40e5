"""Which regions stay in place and change their look, and the order of their looks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse

from learner.networks.scene.init.blobs import differs

MOST_LOOKS = 24  # a region with more looks than this is several parts
MOST_PARTS = 256
RAREST_LOOK = 3  # sightings; fewer are something passing through
TILE = 12  # pixels on a side of the pieces into which a region is cut when all else fails
MARGIN = 4  # pixels: a region's pieces, such as a row of icons, may lie twice as far apart


@dataclass
class Part:
    pixels: NDArray
    looks: NDArray
    """(looks, pixels, 3), in the order that the unit numbers them."""
    worth: float
    """The squared error that it saves."""


def find_parts(frames: NDArray, clips: NDArray, strange: NDArray, sprite: NDArray) -> list[Part]:
    """Cut the pixels that vary into parts, each as large as a few looks can explain.

    `frames` come in pairs, in the order of time within each of the `clips`. `strange` marks where
    they differ from the background, and `sprite` where a sprite is the cause.
    """
    steady = np.stack([~differs(a, b) for a, b in zip(frames[::2], frames[1::2], strict=True)])
    lasting = steady & strange[::2]
    by_sprites = (lasting & sprite[::2]).sum(axis=0)
    varies = lasting.sum(axis=0) - by_sprites >= np.maximum(2 * RAREST_LOOK, by_sprites)
    colours = frames[::2].reshape(len(steady), -1, 3)
    steady = steady.reshape(len(steady), -1)

    parts = []
    cuts = [
        lambda: _touching(varies, MARGIN),
        lambda: _touching(varies, 1),
        lambda: _agreeing(varies, strange[::2]),
        lambda: _tiles(varies),
    ]
    for cut in cuts:
        last = cut is cuts[-1]
        for pixels in _regions(cut() * varies, smallest=4 if last else 12):
            # A sprite passing through is not a look, so use the pairs in which nothing changed.
            still = steady[:, pixels].all(axis=1)
            still |= still.mean() < 0.25
            seen = colours[np.ix_(still, pixels)]
            looks, worn = _looks(seen)
            if last or (worn >= 0).mean() > 0.99:
                varies.flat[pixels] = False
                if len(looks) > 1:
                    known = worn >= 0
                    order = _slowest_order(worn[known], clips[still][known])
                    worth = looks[worn[known][::8]].var(axis=0).sum()
                    parts.append(Part(pixels, looks[order], worth))
    parts = sorted(parts, key=lambda part: -part.worth)[:MOST_PARTS]
    return sorted(parts, key=lambda part: part.pixels[0])


def _regions(labels: NDArray, smallest: int) -> Iterator[NDArray]:
    for (pixels,) in ndimage.value_indices(labels.ravel(), ignore_value=0).values():
        if len(pixels) >= smallest:
            yield pixels


def _touching(mask: NDArray, margin: int) -> NDArray:
    return ndimage.label(ndimage.maximum_filter(mask, 2 * margin + 1))[0]


def _agreeing(mask: NDArray, strange: NDArray) -> NDArray:
    """Join neighbours that differ from the background at the same times, or at opposite times."""
    number = np.arange(mask.size).reshape(mask.shape)
    a = np.r_[number[:-1].ravel(), number[:, :-1].ravel()]
    b = np.r_[number[1:].ravel(), number[:, 1:].ravel()]
    both = mask.flat[a] & mask.flat[b]
    a, b = a[both], b[both]
    history = np.packbits(strange.reshape(len(strange), -1), axis=0)
    apart = np.bitwise_count(history[:, a] ^ history[:, b]).sum(axis=0)
    often = np.bitwise_count(history[:, a] | history[:, b]).sum(axis=0)
    joined = apart <= np.minimum(0.01 * len(strange), 0.25 * often)
    links = sparse.coo_array((np.ones(joined.sum()), (a[joined], b[joined])), (mask.size,) * 2)
    return 1 + sparse.csgraph.connected_components(links, directed=False)[1].reshape(mask.shape)


def _tiles(mask: NDArray) -> NDArray:
    y, x = np.indices(mask.shape) // TILE
    return 1 + y * mask.shape[1] + x


def _looks(seen: NDArray) -> tuple[NDArray, NDArray]:
    """The commonest looks of a region, and which one each sighting wears (-1 for none)."""
    worn = np.full(len(seen), -1)
    looks: list[NDArray] = []
    slack = min(seen.shape[1] // 32, 3)  # pixels that noise may spoil
    # Start from the sightings that repeat exactly. In noisy video none does, and any will do.
    _, first, repeats = np.unique([hash(s.tobytes()) for s in seen], True, return_counts=True)
    for example in first[np.lexsort([first, -repeats])][: 4 * MOST_LOOKS]:
        if worn[example] < 0 and len(looks) < MOST_LOOKS:
            rest = np.flatnonzero(worn < 0)
            alike = rest[differs(seen[rest], seen[example]).sum(axis=1) <= slack]
            if len(alike) >= RAREST_LOOK:
                worn[alike] = len(looks)
                looks.append(np.median(seen[alike[:: len(alike) // 32 + 1]], axis=0))
    return np.array(looks, np.uint8), worn


def _slowest_order(worn: NDArray, clips: NDArray) -> NDArray:
    """Order the looks so that those which follow each other in time are neighbours.

    This is the slowest feature of the looks: the second eigenvector of their transition graph.
    It puts a countdown in order without knowing what a digit is.
    """
    count = worn.max() + 1
    follows = np.full((count, count), 1e-3)
    np.add.at(follows, (worn[:-1], worn[1:]), clips[:-1] == clips[1:])
    slowest = np.linalg.eigh(sparse.csgraph.laplacian(follows + follows.T))[1][:, 1]
    return np.argsort(slowest if slowest[worn[0]] > 0 else -slowest)
