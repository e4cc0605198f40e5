"""The initialisation of the scene network: a first guess at its sprites and parts.

Gradient descent cannot find a ball of eight pixels that it does not already overlap, nor sort the
templates of a digit. So we first find what moves and what changes in place, in a sample of pairs.
"""

from collections.abc import Callable
from dataclasses import asdict
from itertools import chain

import numpy as np
import torch
from numpy.typing import NDArray

from learner.networks.scene.init.blobs import differs, find_blobs
from learner.networks.scene.init.colours import find_background, find_layers, sprite_pixels
from learner.networks.scene.init.formations import find_formation
from learner.networks.scene.init.movers import Sprite, find_sprites, owners_of, window_for
from learner.networks.scene.init.parts import assemble, find_parts
from learner.networks.scene.init.teaching import (
    choose_resting_places,
    copy_pictures,
    teach_detector,
)
from learner.networks.scene.network import SceneNetwork
from learner.networks.scene.scenery import Scenery
from learner.networks.scene.sprites import colour_number
from learner.networks.scene.thresholds import Thresholds
from learner.pairs import Pairs
from learner.threads import thread_map

CHUNK = 128  # frames that a core takes at a time


def fit_scene(pairs: Pairs, limits: Thresholds) -> SceneNetwork | None:
    """None if nothing moves or changes."""
    size = pairs.size_within(limits.longest_side)
    frames, clips = pairs.sample(limits.sample, size)
    marching = []
    if formation := find_formation(frames, limits):
        for some in torch.from_numpy(frames).split(CHUNK):
            code, some[:] = formation.lift(some)
            marching.append(code)

    background = find_background(frames, limits)
    foreground, sprites, owners = _segment(
        frames, lambda some: differs(some, background, limits.tolerance), limits
    )
    hidden = sprite_pixels(frames, foreground, owners, limits)
    parts = find_parts(frames, clips, foreground, hidden, limits)
    scenery = assemble(background, parts, limits.tolerance)

    # With the scenery explained, sprites stand out even where they touch it.
    foreground, sprites, owners = _segment(frames, lambda some: _unexplained(scenery, some), limits)
    if not sprites and not parts and not formation:
        return None

    width, height = window_for(sprites, limits).tolist()
    scene = SceneNetwork(
        size,
        [sprite.copies for sprite in sprites],
        (height, width),
        len(parts),
        len(scenery.templates),
        asdict(limits),
        (tuple(formation.poses.shape), formation.members) if formation else None,
    )
    scene.scenery, scene.formation = scenery, formation
    if sprites:
        copy_pictures(scene, sprites, frames, owners)
        teach_detector(scene.detector, sprites, frames, foreground, owners)
    encode = torch.no_grad()(lambda some: scene.encode(scene.observe(some)))
    codes = torch.cat(thread_map(encode, torch.from_numpy(frames).split(CHUNK)))
    if formation:  # which these frames no longer show
        scene.split(codes)[2].copy_(torch.cat(marching))
    scene.centre, scene.spread = codes.mean(dim=0), codes.std(dim=0).clamp(min=0.1)
    choose_resting_places(scene.detector, scene.split(codes)[0])
    return scene


def _segment(
    frames: NDArray, mark: Callable[[NDArray], NDArray], limits: Thresholds
) -> tuple[NDArray, list[Sprite], NDArray]:
    """The foreground that `mark` finds, the sprites that it forms, and whose each pixel is."""
    foreground, labels = np.empty(frames.shape[:3], bool), np.zeros(frames.shape[:3], np.uint16)
    few = frames[:: len(frames) // limits.median_frames + 1].copy()
    layer = find_layers(few, mark(few), limits)

    def blobs(first: int) -> list[NDArray]:
        rows = slice(first, first + CHUNK)
        foreground[rows] = mark(frames[rows])
        pixels, layers = np.flatnonzero(foreground[rows]), np.zeros_like(labels[rows])
        layers.put(pixels, layer[colour_number(frames[rows].reshape(-1, 3).take(pixels, 0))])
        return [
            find_blobs(row, frames[row], each, labels[row], limits)
            for row, each in enumerate(layers, first)
        ]

    found = thread_map(blobs, range(0, len(frames), CHUNK))
    sprites = find_sprites(list(chain.from_iterable(found)), limits)
    return foreground, sprites, owners_of(sprites, labels)


def _unexplained(scenery: Scenery, frames: NDArray) -> NDArray:
    foreground = np.zeros(frames.shape[:3], bool)
    foreground.put(scenery.encode(torch.from_numpy(frames))[2].numpy(), True)
    return foreground
