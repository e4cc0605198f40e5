"""Variables of small things that move in both directions, such as a ball.

No linear map holds them, and they change in nearly every pair, so sparse change cannot find them.
A keypoint is a soft argmax over what the parts leave unexplained. From random weights, it learns to
sit on as much of that as it can while moving little from one frame to the next.
"""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from learner.networks.gated.fits import put
from learner.objective import Terms

KEYPOINTS = 8
CELLS = 128  # of 2x2 pixels, the least explained in each frame; only these are looked at
REACH = 0.1  # of the frame's longer side: the radius of a thing
STEP = 0.08  # of the same: how far it is expected to move in a pair
PRESENCE = 0.2  # price of being present, as a share of the usual gain; else it never is absent
FEATURES, HIDDEN = 12, 32

Residual = Float[Tensor, "frames height width channels"]
Points = Float[Tensor, "frames keypoints 3"]


class Cells(NamedTuple):
    features: Float[Tensor, "frames cells features"]
    xy: Float[Tensor, "frames cells 2"]
    surprise: Float[Tensor, "frames cells"]
    contrast: Float[Tensor, "frames cells"]

    def rows(self, rows: Tensor, device: torch.device | None = None) -> Cells:
        return Cells(*(each[rows].to(device) for each in self))


class Keypoints(nn.Module):
    """Each has an x and a y, as shares of the frame's longer side, and a size: 0 while absent."""

    precision: Tensor
    """Of the residual at each pixel. Without it a keypoint settles where the parts draw poorly."""
    resting: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.Linear(FEATURES, HIDDEN)
        self.choice = nn.Linear(HIDDEN, KEYPOINTS)
        self.register_buffer("precision", torch.zeros(0, 0))
        self.register_buffer("resting", torch.zeros(0, 2))

    def __len__(self) -> int:
        return len(self.resting)

    def keep(self, kept: Tensor) -> None:
        put(self.choice, weight=self.choice.weight[kept], bias=self.choice.bias[kept])
        put(self, resting=self.resting[kept])

    def cells(self, residual: Residual) -> Cells:
        _, height, width, channels = residual.shape
        square = (residual * residual) @ residual.new_ones(channels)
        pooled = _halved(_halved(square * self.precision).mT).mT.contiguous()
        surprise, cell = pooled.flatten(1).topk(min(CELLS, pooled[0].numel()), sorted=False)
        around = F.pad(pooled, (1, 1, 1, 1))
        around = around[:, :-2] + around[:, 1:-1] + around[:, 2:]
        around = around[..., :-2] + around[..., 1:-1] + around[..., 2:]
        around = around.flatten(1).gather(1, cell) / 9

        corners = torch.arange(4, device=cell.device)[:, None, None]
        y = (cell // pooled.shape[-1] * 2 + corners // 2).clamp(max=height - 1)
        x = (cell % pooled.shape[-1] * 2 + corners % 2).clamp(max=width - 1)
        pixel = (torch.arange(len(cell), device=cell.device)[:, None] * height + y) * width + x
        colour = F.embedding(pixel, residual.flatten(0, 2)).mean(dim=0).expand(-1, -1, 3)
        weight = square.take(pixel).sqrt() + 1e-6
        contrast = weight.sum(dim=0)
        xy = torch.stack([(weight * x).sum(0), (weight * y).sum(0)], -1) / contrast[..., None]
        xy = (xy + 0.5) / max(height, width)
        levels = torch.stack([surprise, around], dim=-1).log1p() / 2
        place = [(math.pi * xy).cos(), (math.tau * xy).cos()]
        features = torch.cat([2 * F.normalize(colour, dim=-1), 4 * colour, levels, *place], dim=-1)
        return Cells(features, xy, surprise, contrast)

    def logits(self, cells: Cells) -> Float[Tensor, "frames cells keypoints"]:
        """Against 0 for being absent."""
        return (
            self.choice(self.hidden(cells.features).relu())
            + (cells.surprise + 1e-6).log()[..., None]
        )

    def forward(self, cells: Cells) -> Points:
        logits = self.logits(cells)
        # Only cells near the likeliest one count, so that a look-alike far off cannot pull it.
        likeliest = cells.xy.gather(1, logits.argmax(dim=1)[..., None].expand(-1, -1, 2))
        weight = _near(cells.xy, likeliest, 1.5 * REACH) * cells.contrast[..., None]
        weight *= (logits - logits.amax(dim=1, keepdim=True) + 3).sigmoid()
        xy = weight.mT @ cells.xy / weight.sum(dim=1)[..., None]
        size = (0.5 + logits.logsumexp(dim=1)[..., None] / 2).clamp(0, 1)
        return torch.cat([xy.where(size > 0, self.resting), size], dim=-1)

    def gains(self, cells: Cells) -> tuple[Tensor, Tensor]:
        """For previous and then current frames: how much surprise each keypoint follows that the
        keypoints before it do not, and how often it is present."""
        logits = torch.cat([self.logits(cells), self.logits(_decoys(cells))], dim=1)
        chance = F.pad(logits, (0, 0, 0, 1)).softmax(dim=1)[:, : cells.xy.shape[1]]
        near = _near(cells.xy, cells.xy, REACH)
        missed = (1 - (near @ chance.detach()).clamp(max=1)).cumprod(dim=-1)
        left = F.pad(missed[..., :-1], (1, 0), value=1.0) * cells.surprise[..., None]
        left = left / (cells.surprise.sum(dim=1).mean() + 1e-9)
        previous, current = (chance * (near @ left).sqrt()).chunk(2)
        before, after = cells.xy.chunk(2)
        close = (-torch.cdist(before, after).square() / (2 * STEP**2)).exp()
        return (previous * (close @ current)).sum(dim=1).mean(dim=0), chance.sum(dim=1).mean(dim=0)

    def loss(self, cells: Cells) -> Terms:
        gain, present = self.gains(cells)
        usual = (gain / present.clamp(min=0.2)).detach()
        return {"keypoints": ((PRESENCE * usual * present - gain) / (usual + 0.02)).sum()}


def _halved(pictures: Tensor) -> Tensor:
    """The mean of each two rows. `avg_pool2d` takes four times as long on one channel."""
    means = pictures[:, ::2].clone()
    means[:, : pictures.shape[1] // 2].lerp_(pictures[:, 1::2], 0.5)
    return means


def _decoys(cells: Cells) -> Cells:
    """The most surprising cell in other colours, for no gain. Without decoys a keypoint jumps to
    anything that training never saw."""
    rows = torch.arange(len(cells.xy), device=cells.xy.device)[:, None]
    top = cells.surprise.argmax(dim=1, keepdim=True)
    decoys = Cells(*(each[rows, top] for each in cells))
    colours = decoys.features[..., :6].unflatten(-1, (2, 3))
    hue = F.normalize(torch.randn_like(colours[..., :1, :]), dim=-1)
    colours[:] = hue * colours.norm(dim=-1, keepdim=True)
    return decoys


def _near(one: Tensor, other: Tensor, radius: float) -> Tensor:
    return (-(torch.cdist(one, other) / radius).square().square()).exp()
