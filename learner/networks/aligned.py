"""The faces' network of format version 1. It opens stored runs, and is no longer trained.

Its first units are the pose, and the others say who the person is.
"""

import math
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from learner.gate import Code
from learner.networks.dense import DenseNetwork
from learner.pairs import Size

UNITS, HIDDEN = 16, 256
BENDS = 10  # points along a side of the grid that bends the drawing


def perceptron(*widths: int) -> nn.Sequential:
    return nn.Sequential(
        *[m for a, b in pairwise(widths) for m in (nn.SiLU(), nn.Linear(a, b))][1:]
    )


def normalise(small: Tensor) -> Tensor:
    """Small pictures as rows of numbers around 0."""
    return 4 * small.flatten(1) - 1


class Encoder(nn.Module):
    def __init__(self, inputs: int, poses: int) -> None:
        super().__init__()
        self.pose = perceptron(inputs, HIDDEN, HIDDEN, poses).requires_grad_(False)
        self.identity = perceptron(inputs, HIDDEN, HIDDEN, UNITS - poses)

    def forward(self, pictures: Tensor) -> Tensor:
        seen = normalise(F.avg_pool2d(pictures, 2))
        return torch.cat([self.pose(seen), self.identity(seen)], dim=1)


class Decoder(nn.Module):
    """Draws a picture and then bends it. Without the bend, eyes and ears average away."""

    def __init__(self, picture: tuple[int, int, int], poses: int) -> None:
        super().__init__()
        self.picture, self.poses = picture, poses
        self.hidden = nn.Sequential(
            perceptron(UNITS + 6 * poses, HIDDEN, HIDDEN, HIDDEN), nn.ReLU()
        )
        self.draw = nn.Linear(HIDDEN, math.prod(picture))
        self.bend = nn.Linear(HIDDEN, 2 * BENDS**2)
        nn.init.zeros_(self.bend.weight)
        for layer in self.hidden.modules():
            if isinstance(layer, nn.Linear):
                nn.init.kaiming_normal_(layer.weight)

    def forward(self, code: Code) -> Tensor:
        angles = torch.cat([rate * code[:, : self.poses] for rate in (1, 2, 4)], dim=1)
        hidden = self.hidden(torch.cat([code, angles.sin(), angles.cos()], dim=1))
        points = torch.eye(BENDS, device=code.device)[None]
        down, across = (
            F.interpolate(points, n, mode="linear", align_corners=True)[0] for n in self.picture[1:]
        )
        straight = torch.linspace(-1, 1, BENDS, device=code.device)
        grid = torch.stack(torch.meshgrid(straight, straight, indexing="xy"))
        with torch.autocast(code.device.type, enabled=False):  # bfloat16 cannot hold a position
            grid = (
                down.T @ (grid + 0.1 * self.bend(hidden.float()).view(-1, 2, BENDS, BENDS)) @ across
            )
        drawn = self.draw(hidden).view(-1, *self.picture).float()
        return F.grid_sample(
            drawn, grid.permute(0, 2, 3, 1), padding_mode="border", align_corners=True
        )


class AlignedNetwork(DenseNetwork):
    encoder: Encoder

    def __init__(self, size: Size, grey: bool, changed_weight: float, poses: int) -> None:
        super().__init__(size, grey, changed_weight, UNITS)
        self.shape = {"size": size, "grey": grey, "changed_weight": changed_weight, "poses": poses}
        self.encoder = Encoder(self.channels * (self.size[0] // 2) * (self.size[1] // 2), poses)
        self.decoder = Decoder((self.channels, *self.size), poses)
