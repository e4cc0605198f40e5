"""A formation: look-alikes of one colour that march in step, such as rows of invaders.

They share one x and y, since they have one position between them, and each has a unit of its own
that says whether it is there.
"""

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from learner.gate import Code
from learner.networks.base import Errors, Frames
from learner.networks.scene.thresholds import Thresholds

SHARED_UNITS = ["x", "y", "size", "pose"]
ROWS_TRIED = 3  # Rows look alike from the side, so their pictures must choose among the best fits.


def pixels_of(colour: NDArray, frames: NDArray, tolerance: int) -> NDArray:
    """(frames, H, W) bytes: 1 where a pixel has the colour."""
    low, high = (colour + float(sign * tolerance) for sign in (-1, 1))
    found = cv2.inRange(frames.reshape(-1, *frames.shape[2:]), low, high)
    return np.bitwise_and(found, 1).reshape(frames.shape[:3])


class Formation(nn.Module):
    poses: Tensor
    """(poses, height, width): each pixel's member, from 1, in each frame of their animation."""
    colours: Tensor
    """The members', and that of what lies behind them."""

    def __init__(self, shape: tuple[int, ...], members: int, limits: Thresholds) -> None:
        super().__init__()
        self.members, self.limits = members, limits
        self.register_buffer("poses", torch.randint(members + 1, shape))
        self.register_buffer("colours", torch.randint(256, (2, 3), dtype=torch.uint8))
        names = SHARED_UNITS + [f"member {n}" for n in range(members)]
        self.unit_names = [f"formation {name}" for name in names]

    @property
    def centre(self) -> NDArray:
        """The x and y, from the top left corner, of the middle of the whole formation."""
        return (np.array(self.poses.shape[:0:-1]) - 1) / 2

    def lift(self, frames: Frames) -> tuple[Code, Frames]:
        """The formation's units, and the frames without it."""
        poses, (colour, behind) = self.poses.cpu().numpy(), self.colours.cpu().numpy()
        pixels, (_, height, width) = frames.cpu().numpy().copy(), poses.shape
        mask = pixels_of(colour, pixels, self.limits.tolerance)
        # Where members are missing several places fit, and the one furthest right or down wins.
        tops = _best_offsets(mask.max(axis=2), poses.max(axis=(0, 2)) > 0, ROWS_TRIED)
        lefts = _best_offsets(mask.max(axis=1), poses.max(axis=(0, 1)) > 0, 1) + np.array(
            [0, -1, 1]
        )
        corners = np.stack(np.broadcast_arrays(lefts[:, None], tops[..., None]), -1)
        corners = corners.reshape(len(mask), -1, 2)

        padded = np.pad(mask, [(0, 0), (height, height), (width + 1, width + 1)])
        _, rows, columns = padded.shape
        first = np.add(corners, [width + 1, height]) @ [1, columns]
        first += rows * columns * np.arange(len(mask))[:, None]
        shown = []
        for pose in poses:
            y, x = np.nonzero(pose)
            member = np.eye(self.members, dtype=np.float32)[pose[y, x] - 1]
            seen = padded.take(first[..., None] + y * columns + x, mode="clip")
            shown.append(seen.astype(np.float32) @ (member / member.sum(axis=0).clip(min=1)))
        beyond = (np.stack(shown, axis=2) - self.limits.member_shown).clip(min=0)
        place, pose = np.divmod(
            beyond.sum(axis=3).reshape(len(mask), -1).argmax(axis=1), len(poses)
        )
        every = np.arange(len(mask))
        present, corner = beyond[every, place, pose] > 0, corners[every, place]

        there = present.any(axis=1)
        pixels.reshape(-1, 3)[np.flatnonzero((mask * there[:, None, None]).view(bool))] = behind
        code = np.c_[corner + self.centre, present.mean(axis=1), pose, present] * there[:, None]
        return frames.new_tensor(code, dtype=torch.float32), torch.from_numpy(pixels).to(frames)

    def paint(self, code: Code, frames: Frames) -> None:
        poses, size = self.poses, frames.shape[1:3]
        corners = (code[:, :2] - code.new_tensor(self.centre)).round().long()
        chosen = code[:, 3].round().clamp(0, len(poses) - 1).long()
        present = (code[:, len(SHARED_UNITS) :] > 0.5) & (code[:, 2:3] > 0)
        for index, pose in enumerate(poses):
            y, x = pose.nonzero().T
            row, column = y + corners[:, 1:], x + corners[:, :1]
            drawn = present[:, pose[y, x] - 1] & (chosen == index)[:, None]
            drawn &= (row >= 0) & (row < size[0]) & (column >= 0) & (column < size[1])
            frames[drawn.nonzero()[:, 0], row[drawn], column[drawn]] = self.colours[0]

    def error(self, code: Code, wanted: Code) -> Errors:
        """Roughly the squared error: any wrong place or pose spoils every member that is there."""
        contrast = (self.colours[0] / 255 - self.colours[1] / 255).square().sum()
        whole = contrast * self.poses.count_nonzero() / len(self.poses)
        wrong = (code - wanted).abs().clamp(max=1)
        shared = wrong[:, [0, 1, 3]].sum(dim=1) * wanted[:, 2]
        return whole * (shared + wrong[:, len(SHARED_UNITS) :].mean(dim=1))


def _best_offsets(seen: NDArray, filled: NDArray, count: int) -> NDArray:
    """(frames, count): where, along one axis, the most of what is `seen` lies on `filled` lines."""
    length = seen.shape[1]
    offsets = np.arange(length - 1, -len(filled), -1)
    lines = np.pad(filled, length)[np.arange(length)[:, None] - offsets + length]
    score = seen.astype(np.float32) @ lines.astype(np.float32)
    return offsets[np.argsort(-score, axis=1, kind="stable")[:, :count]]
