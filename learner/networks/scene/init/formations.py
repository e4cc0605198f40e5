"""Whether some colour belongs to a formation, and what that looks like with all its members."""

from collections import Counter

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage

from learner.networks.scene.formation import Formation, pixels_of
from learner.networks.scene.init.blobs import differs
from learner.networks.scene.thresholds import Thresholds

JOINED = np.ones((3, 3), bool)  # A member may be drawn with gaps of two pixels.


def find_formation(frames: NDArray, limits: Thresholds) -> Formation | None:
    some = frames[:: len(frames) // limits.median_frames + 1]
    changed = some[1:][differs(some[1:], some[:-1], limits.tolerance)]
    for colour in _commonest(changed)[: limits.formation_colours]:
        formation = _fullest(frames, colour, limits)
        if formation and _marches(formation, some, limits):
            return formation
    return None


def _commonest(colours: NDArray) -> NDArray:
    _, first, counts = np.unique(colours @ [2**16, 2**8, 1], return_index=True, return_counts=True)
    return colours[first[np.argsort(-counts, kind="stable")]]


def _fullest(frames: NDArray, colour: NDArray, limits: Thresholds) -> Formation | None:
    """From the pictures of this colour that recur, those with the most pieces."""
    seen: Counter[tuple[int, bytes]] = Counter()
    examples = {}
    for frame in frames[::2]:  # one of each pair
        (mask,) = pixels_of(colour, frame[None], limits.tolerance)
        x, y, width, height = cv2.boundingRect(mask)
        box = np.s_[y : y + height, x : x + width]
        seen[key := (width, np.packbits(mask[box]).tobytes())] += 1
        examples[key] = frame[box]
    keys = [key for key, count in seen.most_common() if count >= limits.rarest_template and key[0]]
    masks = [pixels_of(colour, examples[key][None].copy(), limits.tolerance)[0] for key in keys]
    pieces = [_members(mask)[1] for mask in masks]
    if max(pieces, default=0) < limits.fewest_members:
        return None

    full = np.flatnonzero(np.equal(pieces, max(pieces)))[: limits.most_poses]
    poses = np.zeros((len(full), *np.max([masks[index].shape for index in full], axis=0)), bool)
    for pose, index in zip(poses, full, strict=True):
        pose[: masks[index].shape[0], : masks[index].shape[1]] = masks[index]
    member, count = _members(poses.max(axis=0))
    if not limits.fewest_members <= count <= limits.most_parts:
        return None
    behind = _commonest(examples[keys[full[0]]][masks[full[0]] == 0])[0]
    with torch.random.fork_rng([]):  # so that a colour which fails leaves no trace on the run
        formation = Formation(poses.shape, count, limits)
    formation.poses = torch.from_numpy(poses * member).long()
    formation.colours = torch.from_numpy(np.stack([colour, behind]))
    return formation


def _members(mask: NDArray) -> tuple[NDArray, int]:
    return ndimage.label(ndimage.binary_dilation(mask, JOINED))


def _marches(formation: Formation, frames: NDArray, limits: Thresholds) -> bool:
    """Whether it moves, and is nearly all that has its colour."""
    code, _ = formation.lift(torch.from_numpy(frames))
    drawn = torch.from_numpy(np.empty_like(frames)).copy_(formation.colours[1])
    formation.paint(code, drawn)
    colour = formation.colours[0].numpy()
    real, painted = (pixels_of(colour, each, limits.tolerance) for each in (frames, drawn.numpy()))
    # Pellets that are eaten from one side seem to move too, but not while most are there.
    most = code[code[:, 2] > limits.member_shown, :2]
    moves = len(most.unique(dim=0)) >= limits.rarest_kind
    return moves and (real != painted).sum() < limits.formation_error * real.sum()
