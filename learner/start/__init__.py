"""The start of the scene network: a first guess at its sprites and parts, from frames alone.

Gradient descent cannot find a ball of eight pixels that it does not already overlap, nor sort the
looks of a digit. So we first look for what moves and what changes in place, in a sample of pairs.
"""

from typing import TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

from collect.cli import require
from learner.networks.scene import SceneNetwork
from learner.networks.scenery import Scenery
from learner.networks.sprites import OPACITY_GAIN
from learner.pairs import Pairs
from learner.start.movers import Sprite, commonest, find_blobs, find_sprites
from learner.start.parts import Part, differs, find_parts

Scene = TypeVar("Scene", bound=SceneNetwork)

SAMPLE = 2048  # pairs; with fewer, the rarer looks of a digit are missed
LARGEST = 256  # pixels on the longer side; larger frames are shrunk, which bounds the memory
LESSONS = 400  # steps in which the detector learns to agree with the blobs


def fit_scene(network: type[Scene], pairs: Pairs) -> Scene:
    size = pairs.size_within(LARGEST)
    frames, clips = pairs.sample(SAMPLE, size)
    scenery = _fit_scenery(frames, clips)

    # With the scenery explained, sprites stand out even where they touch it.
    strange = np.zeros(frames.shape[:3], bool)
    for first in range(0, len(frames), 128):
        strangers = scenery.encode(torch.from_numpy(frames[first : first + 128]))[2]
        strange[first:].reshape(-1)[strangers.numpy()] = True
    blobs, labels = find_blobs(frames, strange)
    sprites = find_sprites(blobs, len(frames))
    require(
        sprites or len(scenery.counts),
        f"no moving thing or changing part stands out in {pairs.folder}; try --preset conv.",
    )

    width, height = np.max([np.ones(2, int), *(sprite.room for sprite in sprites)], axis=0).tolist()
    scene = network(size, len(sprites), (height, width), len(scenery.counts), len(scenery.looks))
    scene.scenery = scenery
    if sprites:
        owners = _owners(sprites, labels)
        _copy_pictures(scene, sprites, frames, owners)
        _teach_detector(scene, sprites, frames, owners)
    with torch.no_grad():
        codes = scene.observe(torch.from_numpy(frames[:: len(frames) // 256 + 1].copy())).code
    scene.centre, scene.spread = codes.mean(dim=0), codes.std(dim=0).clamp(min=0.1)
    return scene


def camera_is_still(pairs: Pairs) -> bool:
    """Whether most of a usual frame is the same background."""
    frames, _ = pairs.sample(64, pairs.size_within(LARGEST))
    return bool(np.median(differs(frames, _median(frames)).mean(axis=(1, 2))) < 0.25)


def _median(frames: NDArray) -> NDArray:
    some = frames[:: len(frames) // 100 + 1]
    return np.sort(some, axis=0, kind="stable")[len(some) // 2]


def _fit_scenery(frames: NDArray, clips: NDArray) -> Scenery:
    def against(background: NDArray) -> tuple[NDArray, list[Sprite], NDArray]:
        strange = np.stack([differs(frame, background) for frame in frames])
        blobs, labels = find_blobs(frames, strange)
        return strange, find_sprites(blobs, len(frames)), labels

    # A sprite that mostly stands in one place is in the median. Where it travels, take the
    # background from the frames in which it moves; the narrowest lane has the last word.
    background = _median(frames)
    lanes = []
    for sprite in against(background)[1]:
        corner, extent = sprite.moving["corner"], sprite.moving["extent"]
        low, high = (corner - extent).min(axis=0).clip(0), (corner + 2 * extent).max(axis=0)
        lanes.append((np.prod(high - low), np.s_[low[1] : high[1], low[0] : high[0]], sprite))
    for _, lane, sprite in sorted(lanes, key=lambda each: -each[0]):
        background[lane] = _median(frames[:, *lane][sprite.moving["frame"]])

    strange, sprites, labels = against(background)
    parts = find_parts(frames, clips, strange, _owners(sprites, labels) >= 0)
    return _assemble(background.reshape(-1, 3), parts)


def _assemble(background: NDArray, parts: list[Part]) -> Scenery:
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


def _owners(sprites: list[Sprite], labels: NDArray) -> NDArray:
    """A picture per frame of which sprite each pixel belongs to, or -1."""
    owners = np.full(labels.shape, -1, np.int8)
    for index, sprite in enumerate(sprites):
        for blob in sprite.sightings:
            (x, y), (width, height) = blob["corner"], blob["extent"]
            box = np.s_[blob["frame"], y : y + height, x : x + width]
            owners[box][labels[box] == blob["label"]] = index
    return owners


@torch.no_grad()
def _copy_pictures(
    scene: SceneNetwork, sprites: list[Sprite], frames: NDArray, owners: NDArray
) -> None:
    """Give each sprite, at every size, the picture of its commonest blob."""
    painter, detector = scene.painter, scene.detector
    window = np.array(detector.window[::-1])
    painter.opacity.fill_(-4 / OPACITY_GAIN)
    for index, sprite in enumerate(sprites):
        blob = commonest(sprite.moving)
        corner = blob["corner"] - (window - blob["extent"]) // 2
        y, x = np.nonzero(owners[blob["frame"]] == index)
        row, column = (y - corner[1]).clip(0, window[1] - 1), (x - corner[0]).clip(0, window[0] - 1)
        painter.colour[index] = torch.tensor(blob["colour"] / 255)
        painter.colour[index][:, row, column] = torch.tensor(frames[blob["frame"], y, x]) / 255
        painter.opacity[index][:, row, column] = 4 / OPACITY_GAIN
        (left, top), (width, height) = (window - sprite.room) // 2, sprite.room
        painter.room[index] = 0
        painter.room[index, :, top : top + height, left : left + width] = 1
        painter.centre[index] = torch.tensor(blob["xy"] - corner)

        seen = sprite.sightings
        rows, tints = seen["xy"][:, 1], (seen["colour"] - blob["colour"]) / 255
        nearest = np.abs(np.arange(scene.size[0])[:, None] - rows).argsort(axis=1)[:, :3]
        painter.tint[index] = torch.tensor(np.median(tints[nearest], axis=1))
        detector.area[index] = float(blob["area"])
        detector.resting[index] = torch.tensor(np.median(seen["xy"], axis=0))
        detector.free[index] = torch.tensor(np.ptp(np.percentile(seen["xy"], [1, 99], 0), 0) > 1)
    for parameter in detector.correction.parameters():
        parameter.zero_()


def _teach_detector(
    scene: SceneNetwork, sprites: list[Sprite], frames: NDArray, owners: NDArray
) -> None:
    """Fit the detector to the blobs. It goes on to find sprites where the blobs ran together."""
    detector = scene.detector
    found = torch.zeros(len(frames), len(sprites), dtype=torch.bool)
    for index, sprite in enumerate(sprites):
        found[sprite.sightings["frame"].copy(), index] = True
    optimiser = torch.optim.Adam(detector.parameters(), 1e-2, fused=True)
    for lesson in range(LESSONS):
        optimiser.param_groups[0]["lr"] = 1e-2 * (1 - lesson / LESSONS)
        rows = torch.randint(len(frames), (32,))
        batch = torch.from_numpy(frames[rows])
        voters = detector.voters(batch, scene.scenery.encode(batch)[2])
        owner = torch.from_numpy(owners[rows]).view(-1, 1)[voters.pixel]
        belongs = owner == torch.arange(len(sprites))
        known = found[rows][voters.frame] | (
            owner >= 0
        )  # an unclaimed pixel may be a missed sprite's
        logits = detector.belongs(voters.features)
        loss = F.binary_cross_entropy_with_logits(logits, belongs.float(), known, reduction="sum")
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
