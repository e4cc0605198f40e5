"""The sample as each stage needs it. None of it is stored: a resumed run works it out again."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from learner.networks.gated.decoder import KNOTS
from learner.networks.gated.keypoints import Cells, Residual
from learner.networks.gated.network import GatedNetwork
from learner.pairs import Pairs
from learner.sample import Sample

GLANCE = 1000  # pairs from which the pixels that last are chosen
MOST_FRAMES = 2**17
KEPT_BYTES = 2**30  # of the sample's values in memory
READ_BYTES = 2**33  # of frames that are read for it; large frames make the sample smaller
POOL_PAIRS, POOL_BYTES = 2048, 2**29
CHUNK = 256  # frames that are worked on at once


class Data:
    def __init__(self, pairs: Pairs, network: GatedNetwork, most: int | None = None) -> None:
        self.source, self.network, self.most = pairs, network, most

    @cached_property
    def sample(self) -> Sample:
        kept = KEPT_BYTES // max(1, len(self.network.values))
        read = READ_BYTES // math.prod(self.source.shards[0].frame_shape)
        return Sample(self.source, self.most or min(MOST_FRAMES, kept, read))

    @cached_property
    def pairs(self) -> Tensor:
        return torch.from_numpy(self.sample.pairs)

    @cached_property
    def values(self) -> Tensor:
        """uint8 (frames, values)."""
        chosen = self.network.values.cpu().numpy()
        every = torch.arange(len(self.sample))
        return self.read(every, lambda some: some.reshape(len(some), -1).take(chosen, 1))

    @cached_property
    def components(self) -> Tensor:
        return self.map(self.network.components, self.values)

    @cached_property
    def inputs(self) -> Tensor:
        """Of the slots and the context."""
        return self.map(self.network.inputs, self.values, self.components)

    @cached_property
    def parts(self) -> Tensor:
        return self.map(lambda values: self.network.parts(values.float()), self.values)

    @cached_property
    def pool(self) -> Tensor:
        """The previous and then the current frames of some pairs, drawn so that every value of
        each part is among them, and every part's changes however rare."""
        shares, curves = self.map(self.network.shares, self.parts), self.network.parts.curves
        previous, current = shares[self.pairs.T]
        knots = (current[:, :curves] * KNOTS).long()
        rarity = torch.empty(knots.shape)
        for curve, knot in enumerate(knots.T):
            rarity[:, curve] = 1 / knot.bincount()[knot]
        opened = ((current - previous).abs() > 0.1).float()
        chance = torch.full((len(opened),), 1 / len(opened))
        for weights in [rarity, opened[:, :curves], opened[:, curves:]]:
            chance += (weights / (weights.sum(dim=0) + 1e-9)).sum(dim=1) / max(1, weights.shape[1])
        frame_bytes = math.prod(self.network.drawn) * self.network.channels
        count = min(POOL_PAIRS, POOL_BYTES // (2 * frame_bytes), len(chance))
        seeded = torch.Generator().manual_seed(self.source.seed)
        return self.pairs[torch.multinomial(chance, count, generator=seeded)].T.flatten()

    @cached_property
    def pool_frames(self) -> Tensor:
        """On the network's grid."""
        return self.read(self.pool)

    @cached_property
    def pool_drawn(self) -> Tensor:
        """At the size that is drawn."""
        return torch.from_numpy(self.sample.read(self.pool.numpy(), self.network.drawn))

    @cached_property
    def cells(self) -> Cells:
        """Of the pool, for the keypoints."""
        keypoints, places = self.network.keypoints, torch.arange(len(self.pool)).split(CHUNK)
        with torch.no_grad():
            cells = [keypoints.cells(self.residual(some)) for some in places]
        return Cells(*(torch.cat(each).cpu() for each in zip(*cells, strict=True)))

    def residual(self, places: Tensor) -> Residual:
        """Of the frames at these places in the pool."""
        frames, parts = self.pool_frames[places], self.parts[self.pool[places]]
        device = self.network.values.device
        return self.network.residual(frames.to(device), parts.to(device))

    def glance(self) -> Tensor:
        """Some pairs on the network's grid, a pair's frames side by side."""
        frames, _ = self.source.sample(GLANCE, self.network.grid)
        return torch.from_numpy(frames)[..., : self.network.channels]

    def read(self, numbers: Tensor, then: Callable[[NDArray], NDArray] = np.asarray) -> Tensor:
        """Frames of the sample on the network's grid, or what `then` makes of them."""
        return torch.from_numpy(self.sample.read(numbers.numpy(), self.network.grid, then))

    @torch.no_grad()
    def map(self, work: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        """A piece at a time, on the network's device."""
        device = self.network.values.device
        pieces = zip(*(each.split(CHUNK) for each in inputs), strict=True)
        return torch.cat([work(*(each.to(device) for each in piece)).cpu() for piece in pieces])
