"""The start of the scene network: a first guess at its sprites and parts, from frames alone.

Gradient descent cannot find a ball of eight pixels that it does not already overlap, nor sort the
looks of a digit. So we first look for what moves and what changes in place, in a sample of pairs.
"""

from collections.abc import Callable
from itertools import chain
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from collect.errors import require
from learner.networks.scene.init.blobs import differs, find_blobs
from learner.networks.scene.init.movers import Sprite, find_sprites, owners_of, window_for
from learner.networks.scene.init.parts import Part, find_parts
from learner.networks.scene.init.teaching import (
    choose_resting_places,
    copy_pictures,
    teach_detector,
)
from learner.networks.scene.network import SceneNetwork
from learner.networks.scene.scenery import Scenery
from learner.pairs import Pairs
from learner.threads import thread_map

Scene = TypeVar("Scene", bound=SceneNetwork)

SAMPLE = 2048  # pairs; with fewer, the rarer looks of a digit are missed
LARGEST = 256  # pixels on the longer side; larger frames are shrunk, which bounds the memory
CHUNK = 128  # frames that a core takes at a time


def fit_scene(network: type[Scene], pairs: Pairs) -> Scene:
    size = pairs.size_within(LARGEST)
    frames, clips = pairs.sample(SAMPLE, size)

    background = _background(frames)
    strange, sprites, owners = _look(frames, lambda some: differs(some, background))
    scenery = _assemble(background, find_parts(frames, clips, strange, owners >= 0))

    # With the scenery explained, sprites stand out even where they touch it.
    strange, sprites, owners = _look(frames, lambda some: _unexplained(scenery, some))
    require(
        sprites or len(scenery.counts),
        f"no moving thing or changing part stands out in {pairs.folder}; try --preset gated.",
    )

    width, height = window_for(sprites).tolist()
    scene = network(size, len(sprites), (height, width), len(scenery.counts), len(scenery.looks))
    scene.scenery = scenery
    if sprites:
        copy_pictures(scene, sprites, frames, owners)
        teach_detector(scene.detector, sprites, frames, strange, owners)
    encode = torch.no_grad()(lambda some: scene.encode(scene.observe(some)))
    codes = torch.cat(thread_map(encode, torch.from_numpy(frames).split(CHUNK)))
    scene.centre, scene.spread = codes.mean(dim=0), codes.std(dim=0).clamp(min=0.1)
    choose_resting_places(scene.detector, scene.split(codes)[0])
    return scene


def camera_is_still(pairs: Pairs) -> bool:
    """Whether most of a usual frame is the same background."""
    frames, _ = pairs.sample(64, pairs.size_within(LARGEST))
    return bool(np.median(differs(frames, _median(frames)).mean(axis=(1, 2))) < 0.25)


def _median(frames: NDArray) -> NDArray:
    some = frames[:: len(frames) // 100 + 1]
    return np.sort(some, axis=0, kind="stable")[len(some) // 2]


def _background(frames: NDArray) -> NDArray:
    """The median frame, less the sprites that mostly stand in one place.

    Where a sprite travels, a frame for each of its places counts. The narrowest lane goes last.
    """
    background = _median(frames)
    pairs = frames.reshape(-1, 2, *frames.shape[1:])
    few = pairs[:: len(pairs) // 600 + 1].reshape(-1, *frames.shape[1:])
    lanes = []
    for sprite in _look(few, lambda some: differs(some, background))[1]:
        corner, extent = sprite.moving["corner"], sprite.moving["extent"]
        low, high = (corner - extent).min(axis=0).clip(0), (corner + 2 * extent).max(axis=0)
        rows = sprite.moving["frame"][np.unique(corner, axis=0, return_index=True)[1]]
        lanes.append((np.prod(high - low), np.s_[low[1] : high[1], low[0] : high[0]], rows))
    for _, lane, rows in sorted(lanes, key=lambda each: -each[0]):
        background[lane] = _median(few[:, *lane][rows])
    return background


def _look(
    frames: NDArray, mark: Callable[[NDArray], NDArray]
) -> tuple[NDArray, list[Sprite], NDArray]:
    """The pixels that `mark` finds strange, the sprites that they form, and whose each is."""
    strange, labels = np.empty(frames.shape[:3], bool), np.zeros(frames.shape[:3], np.uint16)

    def blobs(first: int) -> list[NDArray]:
        rows = range(len(frames))[first : first + CHUNK]
        strange[first : first + CHUNK] = mark(frames[first : first + CHUNK])
        return [find_blobs(row, frames[row], strange[row], labels[row]) for row in rows]

    found = thread_map(blobs, range(0, len(frames), CHUNK))
    sprites = find_sprites(list(chain.from_iterable(found)))
    return strange, sprites, owners_of(sprites, labels)


def _unexplained(scenery: Scenery, frames: NDArray) -> NDArray:
    strange = np.zeros(frames.shape[:3], bool)
    strange.put(scenery.encode(torch.from_numpy(frames))[2].numpy(), True)
    return strange


def _assemble(background: NDArray, parts: list[Part]) -> Scenery:
    background = background.reshape(-1, 3)
    counts = [len(part.looks) for part in parts]
    looks = np.repeat(background[None], max(counts, default=2), axis=0)
    owner = np.full(len(background), len(parts))
    for index, part in enumerate(parts):
        looks[: len(part.looks), part.pixels] = part.looks
        owner[part.pixels] = index
    scenery = Scenery(len(background), len(parts), len(looks))
    state = {"looks": looks, "part": owner, "counts": np.array(counts, int)}
    scenery.load_state_dict({name: torch.from_numpy(value) for name, value in state.items()})
    return scenery
