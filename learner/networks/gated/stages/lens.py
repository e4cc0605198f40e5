"""The stages that come first when a user brings an encoder."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from collect.errors import require
from learner.networks.gated import slots
from learner.networks.gated.components import FITTED, Components
from learner.networks.gated.lens import LensNetwork
from learner.networks.gated.stages.base import GatedStage
from learner.networks.gated.stages.data import CHUNK, GLANCE, Data
from learner.networks.gated.stages.slots import Clips
from learner.objective import Terms
from learner.pairs import resized
from learner.sample import Sample
from learner.stages import Loss

MOST_FRAMES = 2**15  # each goes through the user's encoder once
DRAWING = 10.0  # weight of redrawing the frame, without which the encoder keeps only what jumps


class LensData(Data):
    """Frames on the grid are redrawn from their features."""

    network: LensNetwork

    @cached_property
    def sample(self) -> Sample:
        return Sample(self.source, self.most or MOST_FRAMES)

    @cached_property
    def latent(self) -> Tensor:
        return self.encoded(torch.arange(len(self.sample)), self.network.latent)

    def encoded(self, numbers: Tensor, then: Callable[[Tensor], Tensor] = torch.clone) -> Tensor:
        """The features of these frames, or what `then` makes of them."""

        def work(frames: NDArray) -> NDArray:
            pieces = torch.from_numpy(frames)
            return self.map(lambda some: then(self.network.features_of(some)), pieces).numpy()

        return torch.from_numpy(self.sample.read(numbers.numpy(), self.network.size, work))

    def real(self, numbers: Tensor) -> Tensor:
        """The frames themselves, on the grid."""
        return super().read(numbers)

    def some_pairs(self, count: int) -> Tensor:
        return self.pairs[:: math.ceil(len(self.pairs) / count)]

    def glance(self) -> Tensor:
        return self.read(self.some_pairs(GLANCE).flatten())

    def read(self, numbers: Tensor, then: Callable[[NDArray], NDArray] = np.asarray) -> Tensor:
        redrawn = (
            self.map(self.network.redraw, self.latent[some]) for some in numbers.split(CHUNK)
        )
        return torch.cat([torch.from_numpy(then(each.byte().numpy())) for each in redrawn])


class LensStage(GatedStage):
    data: LensData
    network: LensNetwork


class TrainEncoder(LensStage):
    """Unless it is frozen, the encoder learns to pick successors through slots, and to redraw the
    frame through a linear map."""

    name, share, rate = "Training the encoder", 0.1, 0.3

    def prepare(self) -> None:
        network, data = self.network, self.data
        if not network.features.frozen:
            values = data.real(data.some_pairs(GLANCE).flatten()).flatten(1)
            network.pixel_components.fit_to_pairs(values, torch.arange(len(values)).view(-1, 2))
            width = network.features.width(network.size)
            network.readout = nn.Linear(width, len(network.pixel_components.strength))
            network.slots = slots.Slots(width)

    def parameters(self) -> list[nn.Parameter]:
        network = self.network
        modules = (
            [] if network.features.frozen else [network.features, network.readout, network.slots]
        )
        return [each for module in modules for each in module.parameters() if each.requires_grad]

    @contextmanager
    def descent(self, first_step: int) -> Iterator[Loss]:
        network, data, pixels = self.network, self.data, self.network.pixel_components
        clips = Clips(
            data, *(data.real(each).flatten(1).float() for each in data.some_pairs(256).T)
        )

        def loss(step: int) -> tuple[Terms, dict]:
            rows, follows = clips.draw(math.ceil(self.settings.batch / 16))
            frames = data.sample.read(rows.flatten().numpy(), network.size)
            on_grid = torch.from_numpy(resized(frames, network.grid)).flatten(1).to(self.device)
            features = network.features_of(torch.from_numpy(frames).to(self.device))
            missed = network.readout(features) - pixels.for_network(pixels(on_grid), whiteness=0.5)
            outputs = network.slots.outputs(features).unflatten(0, rows.shape)
            targets = outputs.new_zeros(*rows.shape, 0, 2)
            terms = slots.successor_loss(
                outputs, follows.to(self.device), targets, self.gated, clips.smooth
            )
            return terms | {"drawing": DRAWING * missed.square().mean()}, {}

        network.features.train()
        yield loss
        network.features.eval()


class FitLens(LensStage):
    name = "Fitting the lens"

    def prepare(self) -> None:
        network, data = self.network, self.data
        network.slots, network.pixel_components = slots.Slots(), Components()
        network.readout = nn.Linear(1, 1)
        numbers = torch.randperm(len(data.sample))[:FITTED]
        features = data.encoded(numbers)
        require(
            (features != features[0]).any(),
            "the encoder gives the same features for every frame; give it frames as it expects "
            "them, by a wrapper that takes (N, 3, height, width) between 0 and 1.",
        )
        network.fit_lens(features, data.real(numbers))
