"""From blobs to weights: the sprites' first pictures, and a detector that agrees with the blobs."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

from learner.networks.scene.init.movers import RAREST_KIND, Sprite, commonest
from learner.networks.scene.network import SceneNetwork
from learner.networks.scene.sprites import OPACITY_GAIN, Detector, SpriteCode

LESSONS = 400  # steps


@torch.no_grad()
def copy_pictures(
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


def teach_detector(
    detector: Detector, sprites: list[Sprite], frames: NDArray, strange: NDArray, owners: NDArray
) -> None:
    """Fit the detector to the blobs. It goes on to find sprites where the blobs ran together."""
    found = torch.zeros(len(frames), len(sprites), dtype=torch.bool)
    for index, sprite in enumerate(sprites):
        found[sprite.sightings["frame"].copy(), index] = True
    optimiser = torch.optim.Adam(detector.parameters(), 1e-2, fused=True)
    for lesson in range(LESSONS):
        optimiser.param_groups[0]["lr"] = 1e-2 * (1 - lesson / LESSONS)
        rows = torch.randint(len(frames), (32,))
        strangers = torch.from_numpy(np.flatnonzero(strange[rows]))
        voters = detector.voters(torch.from_numpy(frames[rows]), strangers)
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
        if len(edges) >= RAREST_KIND:
            detector.resting[index] = edges[:, :2].mean(dim=0)
