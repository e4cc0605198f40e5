"""The gated network on a user's features.

A linear map, the lens, redraws each frame from the features as well as it can, and the gated
network reads that picture in place of the frame. So the code holds only what the features hold, and
the stages can still tell parts apart by where they are drawn.
"""

import torch
from torch import Tensor, nn

from learner.modules import Features, Modules
from learner.networks.base import Frames
from learner.networks.gated.components import Components
from learner.networks.gated.fits import put, ridge
from learner.networks.gated.network import GatedNetwork
from learner.pairs import Size

RANK = 512  # of the lens


class LensNetwork(GatedNetwork):
    lens: Tensor
    """From the features' components, and a 1, to the values on the grid."""
    dense = True

    def __init__(
        self, size: Size, frame: Size, drawn: Size, channels: int, modules: Modules
    ) -> None:
        super().__init__(size, frame, drawn, channels)
        self.size = (frame[0], frame[1])
        self.features, self.feature_components = Features(modules).eval(), Components()
        self.register_buffer("lens", torch.zeros(0, 0))
        self.readout, self.pixel_components = nn.Linear(1, 1), Components()
        """What an encoder that is not frozen learns from."""

    def features_of(self, frames: Frames) -> Tensor:
        return self.features(frames.permute(0, 3, 1, 2) / 255)

    def latent(self, features: Tensor) -> Tensor:
        components = self.feature_components(features) / self.feature_components.strength
        return nn.functional.pad(components, (0, 1), value=1.0)

    def redraw(self, latent: Tensor) -> Tensor:
        """Whole numbers from 0 to 255, on the grid."""
        pictures = (latent @ self.lens).clamp_(0, 255).round_()
        return pictures.view(-1, *self.grid, self.channels)

    def observe(self, frames: Frames) -> Tensor:
        return self.redraw(self.latent(self.features_of(frames)))

    def fit_lens(self, features: Tensor, on_grid: Tensor) -> None:
        self.feature_components.fit(features.clone(), min(RANK, len(features) // 4 + 1))
        put(self, lens=ridge(self.latent(features), on_grid.flatten(1).float(), 1e-6))
