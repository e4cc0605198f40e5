"""Which regions stay in place and change how they appear, and the order of their templates."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage, sparse

from learner.networks.scene.init.blobs import differs
from learner.networks.scene.scenery import Scenery
from learner.networks.scene.thresholds import Thresholds


@dataclass
class Part:
    pixels: NDArray
    templates: NDArray
    """(templates, pixels, 3), in the order that the unit numbers them."""
    worth: float
    """The squared error that it saves."""


def find_parts(
    frames: NDArray, clips: NDArray, foreground: NDArray, sprite: NDArray, limits: Thresholds
) -> list[Part]:
    """Cut the pixels that vary into parts, each as large as a few templates can explain.

    `frames` come in pairs, in the order of time within each of the `clips`. `foreground` marks
    where they differ from the background, and `sprite` where a sprite is the cause.
    """
    steady = np.stack(
        [~differs(a, b, limits.tolerance) for a, b in zip(frames[::2], frames[1::2], strict=True)]
    )
    lasting = steady & foreground[::2]
    by_sprites = (lasting & sprite[::2]).sum(axis=0)
    varies = lasting.sum(axis=0) - by_sprites >= np.maximum(2 * limits.rarest_template, by_sprites)
    colours = frames[::2].reshape(len(steady), -1, 3)
    hidden = sprite[::2].reshape(len(steady), -1)
    steady = (steady | sprite[::2] | sprite[1::2]).reshape(len(steady), -1)

    parts = []
    cuts = [
        lambda: _touching(varies, limits.margin),
        lambda: _touching(varies, 1),
        lambda: _agreeing(varies, foreground[::2], limits),
        lambda: _tiles(varies, limits.tile),
    ]
    for cut in cuts:
        last = cut is cuts[-1]
        for pixels in _regions(
            cut() * varies, limits.smallest_tile if last else limits.smallest_part
        ):
            # A thing passing through is not a template, so use the pairs in which nothing changed.
            still = steady[:, pixels].all(axis=1)
            still |= still.mean() < limits.restless
            where = np.ix_(still, pixels)
            templates, template_index = _templates(colours[where], hidden[where], limits)
            if last or (template_index >= 0).mean() > limits.explained:
                varies.flat[pixels] = False
                if len(templates) > 1:
                    known = template_index >= 0
                    order = _slowest_order(template_index[known], clips[still][known])
                    worth = templates[template_index[known][::8]].var(axis=0).sum()
                    parts.append(Part(pixels, templates[order], worth))
    parts = sorted(parts, key=lambda part: -part.worth)[: limits.most_parts]
    return sorted(parts, key=lambda part: part.pixels[0])


def assemble(background: NDArray, parts: list[Part], tolerance: int) -> Scenery:
    background = background.reshape(-1, 3)
    counts = [len(part.templates) for part in parts]
    templates = np.repeat(background[None], max(counts, default=2), axis=0)
    owner = np.full(len(background), len(parts))
    for index, part in enumerate(parts):
        templates[: len(part.templates), part.pixels] = part.templates
        owner[part.pixels] = index
    scenery = Scenery(len(background), len(parts), len(templates), tolerance)
    state = {"templates": templates, "part": owner, "counts": np.array(counts, int)}
    scenery.load_state_dict({name: torch.from_numpy(value) for name, value in state.items()})
    return scenery


def _regions(labels: NDArray, smallest: int) -> Iterator[NDArray]:
    for (pixels,) in ndimage.value_indices(labels.ravel(), ignore_value=0).values():
        if len(pixels) >= smallest:
            yield pixels


def _touching(mask: NDArray, margin: int) -> NDArray:
    return ndimage.label(ndimage.maximum_filter(mask, 2 * margin + 1))[0]


def _agreeing(mask: NDArray, foreground: NDArray, limits: Thresholds) -> NDArray:
    """Join neighbours that differ from the background at the same times, or at opposite times."""
    number = np.arange(mask.size).reshape(mask.shape)
    a = np.r_[number[:-1].ravel(), number[:, :-1].ravel()]
    b = np.r_[number[1:].ravel(), number[:, 1:].ravel()]
    both = mask.flat[a] & mask.flat[b]
    a, b = a[both], b[both]
    history = np.packbits(foreground.reshape(len(foreground), -1), axis=0)
    apart = np.bitwise_count(history[:, a] ^ history[:, b]).sum(axis=0)
    often = np.bitwise_count(history[:, a] | history[:, b]).sum(axis=0)
    joined = apart <= np.minimum(
        limits.disagreement * len(foreground), limits.disagreement_shown * often
    )
    links = sparse.coo_array((np.ones(joined.sum()), (a[joined], b[joined])), (mask.size,) * 2)
    return 1 + sparse.csgraph.connected_components(links, directed=False)[1].reshape(mask.shape)


def _tiles(mask: NDArray, side: int) -> NDArray:
    y, x = np.indices(mask.shape) // side
    return 1 + y * mask.shape[1] + x


def _templates(seen: NDArray, hidden: NDArray, limits: Thresholds) -> tuple[NDArray, NDArray]:
    """The commonest templates of a region, and which one each sighting shows (-1 for none).
    Pixels that are `hidden` by a sprite match any template, and are in none."""
    template_index, clear = np.full(len(seen), -1), hidden.sum(axis=1) == 0
    templates: list[NDArray] = []
    slack = min(int(seen.shape[1] * limits.spoilt_share), limits.most_spoilt)
    # Start from the sightings that repeat exactly. In noisy video none does, and any will do.
    hashes = [hash(each.tobytes()) for each in seen[clear]]
    _, first, repeats = np.unique(hashes, True, return_counts=True)
    first = np.flatnonzero(clear)[first]
    for example in first[np.lexsort([first, -repeats])][: 4 * limits.most_templates]:
        if template_index[example] < 0 and len(templates) < limits.most_templates:
            rest = np.flatnonzero(template_index < 0)
            wrong = differs(seen[rest], seen[example], limits.tolerance) & ~hidden[rest]
            alike = rest[wrong.sum(axis=1) <= slack]
            if clear[alike].sum() >= limits.rarest_template:
                template_index[alike] = len(templates)
                alike = alike[clear[alike]]
                templates.append(np.median(seen[alike[:: len(alike) // 32 + 1]], axis=0))
    return np.array(templates, np.uint8), template_index


def _slowest_order(template_index: NDArray, clips: NDArray) -> NDArray:
    """Order the templates so that those which follow each other in time are neighbours.

    This is the slowest feature of the templates: the second eigenvector of their transition graph.
    It puts a countdown in order without knowing what a digit is.
    """
    count = template_index.max() + 1
    follows = np.full((count, count), 1e-3)
    np.add.at(follows, (template_index[:-1], template_index[1:]), clips[:-1] == clips[1:])
    slowest = np.linalg.eigh(sparse.csgraph.laplacian(follows + follows.T))[1][:, 1]
    return np.argsort(slowest if slowest[template_index[0]] > 0 else -slowest)
