"""Networks that look at every pixel and draw every pixel: the paper's, and the usual small one."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from learner.gate import Code
from learner.networks.base import Errors, Frames, Network, Posterior, Rows
from learner.pairs import Pairs, Size
from learner.settings import Settings

# The height and width of each kernel in the paper's two decoders.
FACE_KERNELS = ((7, 7), (7, 7), (7, 7), (7, 7))
ATARI_KERNELS = ((7, 7), (8, 8), (7, 8), (7, 7))


class DenseNetwork(Network):
    """`encoder` gives each unit's value and, if twice as wide, its log variance. `decoder` gives
    logits, which are scored by binary cross-entropy with extra weight on changed pixels."""

    encoder: nn.Module
    decoder: nn.Module
    dense = True
    pixel_weight = 1.0

    def __init__(self, size: Size, grey: bool, changed_weight: float, units: int) -> None:
        super().__init__()
        self.shape = {"size": size, "grey": grey, "changed_weight": changed_weight, "units": units}
        self.size, self.channels = (size[0], size[1]), 1 if grey else 3
        self.unit_names = [f"unit {i}" for i in range(units)]
        self.changed_weight = changed_weight

    def observe(self, frames: Frames) -> Tensor:
        """(batch, channels, height, width) between 0 and 1. Channels stay last in memory."""
        return frames[..., : self.channels].permute(0, 3, 1, 2) / 255

    def encode(self, seen: Tensor) -> Code:
        return self.encoder(seen).float()[:, : len(self.unit_names)]

    def error(self, seen: Tensor, code: Code, rows: Rows) -> Errors:
        weight = None
        if self.changed_weight:
            changed = torch.ne(*seen.chunk(2)).any(dim=1, keepdim=True)
            weight = 1 + self.changed_weight * changed[rows % len(changed)]
        logits = self.decoder(code).float()
        loss = F.binary_cross_entropy_with_logits(logits, seen[rows], weight, reduction="none")
        return self.pixel_weight * loss.sum(dim=(1, 2, 3))

    def decode(self, code: Code) -> Frames:
        pictures = (255 * self.decoder(code).sigmoid()).round().to(torch.uint8)
        return pictures.permute(0, 2, 3, 1).expand(-1, -1, -1, 3)


class ConvNetwork(DenseNetwork):
    """The network of the disentanglement literature, on 64x64 frames: Burgess et al. 2018, or for
    the rivals the wider one of Higgins et al. 2017, which SlowVAE's and cl-ica's authors ran."""

    def __init__(
        self,
        size: Size,
        grey: bool,
        changed_weight: float,
        units: int = 16,
        maps: Sequence[int] = (32, 32, 32, 32),
        decodes: bool = True,
    ) -> None:
        super().__init__(size, grey, changed_weight, units)
        self.shape |= {"maps": maps, "decodes": decodes}
        self.decodes, maps = decodes, [self.channels, *maps]
        seed = (maps[-1], size[0] // 16, size[1] // 16)
        down = [m for a, b in pairwise(maps) for m in (nn.Conv2d(a, b, 4, 2, 1), nn.ReLU())]
        up = [
            m
            for a, b in pairwise(maps[::-1])
            for m in (nn.ReLU(), nn.ConvTranspose2d(a, b, 4, 2, 1))
        ]
        self.encoder = nn.Sequential(
            *down,
            nn.Flatten(),
            nn.Linear(math.prod(seed), 256),
            nn.ReLU(),
            nn.Linear(256, 2 * units if decodes else units),
        )
        if decodes:
            self.decoder = nn.Sequential(
                nn.Linear(units, 256),
                nn.ReLU(),
                nn.Linear(256, math.prod(seed)),
                nn.Unflatten(1, seed),
                *up,
            )
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
                nn.init.kaiming_normal_(layer.weight)
        self.to(memory_format=torch.channels_last)

    @classmethod
    def initialise(cls, pairs: Pairs, settings: Settings) -> Self:
        frames = (64, 64), pairs.grey, settings.changed_weight
        if settings.objective == "gated":
            return cls(*frames, settings.units or 16)
        return cls(*frames, settings.units or 10, (32, 32, 64, 64), settings.objective != "cl-ica")

    def posterior(self, seen: Tensor) -> Posterior:
        return Posterior(*self.encoder(seen).float().chunk(2, dim=1))


class DoublingConvolution(nn.Conv2d):
    """Doubles each pixel and then convolves, without making the doubled picture.

    Each pixel meets 2x2 of the weights at once. Their sums are the kernel of a transposed
    convolution, which takes a third of the multiplications.
    """

    def forward(self, input: Tensor) -> Tensor:
        sums = F.avg_pool2d(self.weight.flip(2, 3), 2, 1, 1, divisor_override=1).transpose(0, 1)
        return F.conv_transpose2d(input, sums, self.bias, 2, [k - 1 for k in self.kernel_size])


class PaperNetwork(DenseNetwork):
    """The network that the paper's authors ran."""

    batch = 16

    def __init__(
        self,
        size: Size,
        grey: bool,
        changed_weight: float,
        units: int = 200,
        kernels: Sequence[Size] = FACE_KERNELS,
        first_relu: bool = True,
    ) -> None:
        super().__init__(size, grey, changed_weight, units)
        self.shape |= {"kernels": kernels, "first_relu": first_relu}
        self.pixel_weight = 1 / (self.channels * math.prod(size))
        wide = 96 if grey else 72
        down: list[nn.Module] = []
        for a, b in pairwise([self.channels, wide, wide // 2, wide // 4]):
            down += [nn.Conv2d(a, b, 5), nn.MaxPool2d(2), nn.ReLU()]
        seen = math.prod((side - 28) // 8 for side in size) * (wide // 4)
        self.encoder = nn.Sequential(*down, nn.Flatten(), nn.Linear(seen, units))

        up: list[nn.Module] = []
        maps = pairwise([wide // 4, wide // 2, wide, wide, self.channels])
        for (a, b), (high, across) in zip(maps, kernels, strict=True):
            # Stored weights are named by their places in this list.
            up += [nn.ReLU(), nn.Identity(), DoublingConvolution(a, b, (high, across))]
        # Each layer doubles a side and loses its kernel less 1. The authors' two sizes come out
        # exactly, and we crop any other.
        needed = size + np.dot([8, 4, 2, 1], np.subtract(kernels, 1))
        (rows, columns), (tall, broad) = (-(-needed // 16)).tolist(), (-needed % 16).tolist()
        crop = nn.ZeroPad2d((-(broad // 2), broad // 2 - broad, -(tall // 2), tall // 2 - tall))
        seed, up = (wide // 4, rows, columns), up if first_relu else up[1:]
        self.decoder = nn.Sequential(
            nn.Linear(units, math.prod(seed)), nn.Unflatten(1, seed), *up, crop
        )
        self.to(memory_format=torch.channels_last)

    @classmethod
    def initialise(cls, pairs: Pairs, settings: Settings) -> Self:
        height, width = (max(side, 36) for side in pairs.size_within(256))  # 36 pools down to 1
        kernels = ATARI_KERNELS if (height, width) == (210, 160) else FACE_KERNELS
        units = settings.units or 200
        return cls((height, width), pairs.grey, settings.changed_weight, units, kernels)

    @classmethod
    def restore(cls, shape: dict[str, Any], state: dict[str, Tensor]) -> Self:
        """Runs that store no `first_relu` were trained without it."""
        return super().restore({"first_relu": False} | shape, state)
