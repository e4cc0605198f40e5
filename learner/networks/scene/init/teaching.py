"""From blobs to weights: the sprites' first pictures, and a detector that agrees with the blobs."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

from learner.networks.scene.detector import Detector
from learner.networks.scene.init.colours import colours_of
from learner.networks.scene.init.movers import Sprite, commonest
from learner.networks.scene.network import SceneNetwork
from learner.networks.scene.painter import OPACITY_GAIN
from learner.networks.scene.sprites import SpriteCode


@torch.no_grad()
def copy_pictures(
    scene: SceneNetwork, sprites: list[Sprite], frames: NDArray, owners: NDArray
) -> None:
    """Give each sprite, at every size, the picture of its commonest blob."""
    painter, detector, limits = scene.painter, scene.detector, scene.thresholds
    window = np.array(detector.window[::-1])
    painter.opacity.fill_(-4 / OPACITY_GAIN)
    kinds = np.repeat(np.arange(len(sprites)), [sprite.copies for sprite in sprites])
    for index, kind in enumerate(kinds):
        sprite = sprites[kind]
        blob = commonest(sprite.moving, limits)
        corner = blob["corner"] - (window - blob["extent"]) // 2
        (left, top), (width, height) = blob["corner"], blob["extent"]
        y, x = np.nonzero(owners[blob["frame"], top : top + height, left : left + width] == kind)
        y, x = y + top, x + left
        row, column = (y - corner[1]).clip(0, window[1] - 1), (x - corner[0]).clip(0, window[0] - 1)
        painter.colour[index] = torch.tensor(blob["colour"] / 255)
        painter.colour[index][:, row, column] = torch.tensor(frames[blob["frame"], y, x]) / 255
        painter.opacity[index][:, row, column] = 4 / OPACITY_GAIN
        (left, top), (width, height) = (window - sprite.room(limits)) // 2, sprite.room(limits)
        painter.room[index] = 0
        painter.room[index, :, top : top + height, left : left + width] = 1
        painter.centre[index] = torch.tensor(blob["xy"] - corner)

        seen = sprite.sightings
        rows, tints = seen["xy"][:, 1], (seen["colour"] - blob["colour"]) / 255
        nearest = np.abs(np.arange(scene.size[0])[:, None] - rows).argsort(axis=1)
        nearest = nearest[:, : limits.tint_sightings]
        painter.tint[index] = torch.tensor(np.median(tints[nearest], axis=1))
        detector.reach[index] = torch.tensor(sprite.room(limits))
        detector.area[index] = float(blob["area"])
        detector.resting[index] = torch.tensor(np.median(seen["xy"], axis=0))
        ends = np.percentile(seen["xy"], [limits.outliers / 2, 100 - limits.outliers / 2], axis=0)
        detector.free[index] = torch.tensor(np.ptp(ends, axis=0) > limits.fixed_range)
    for parameter in detector.correction.parameters():
        parameter.zero_()


def teach_detector(
    detector: Detector, sprites: list[Sprite], frames: NDArray, foreground: NDArray, owners: NDArray
) -> None:
    """Fit the detector to the blobs. It goes on to find sprites where the blobs ran together."""
    found = torch.zeros(len(frames), len(sprites), dtype=torch.bool)
    for index, sprite in enumerate(sprites):
        found[sprite.sightings["frame"].copy(), index] = True
    limits = detector.thresholds
    detector.colours[:] = torch.from_numpy(colours_of(frames[owners >= 0]))
    optimiser = torch.optim.Adam(detector.parameters(), fused=True)
    for step in range(limits.detector_steps):
        optimiser.param_groups[0]["lr"] = limits.detector_rate * (1 - step / limits.detector_steps)
        rows = torch.randint(len(frames), (limits.detector_batch,))
        pixels = torch.from_numpy(np.flatnonzero(foreground[rows]))
        voters = detector.voters(torch.from_numpy(frames[rows]), pixels)
        owner = torch.from_numpy(owners[rows]).view(-1, 1)[voters.pixel]
        belongs = owner == torch.arange(len(sprites))
        # In a frame where a sprite was missed, any unclaimed pixel may be its own.
        known = found[rows][voters.frame] | (owner >= 0)
        logits = detector.belongs(voters.features)
        loss = F.binary_cross_entropy_with_logits(logits, belongs.float(), known, reduction="sum")
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()


def choose_resting_places(detector: Detector, codes: SpriteCode) -> None:
    """Let an absent sprite rest where it tends to vanish and appear, so its units change least.

    `codes` come in pairs.
    """
    for index, pairs in enumerate(codes.unflatten(0, (-1, 2)).unbind(2)):
        seen = pairs[..., 2] > 0
        edges = pairs[seen & ~seen.flip(1)]
        if len(edges) >= detector.thresholds.rarest_kind:
            detector.resting[index] = edges[:, :2].mean(dim=0)
