"""The model: one network that encodes both frames, and a gate between their codes."""

import torch
from torch import Tensor, nn

from learner.gate import Code, Gate, PaperGate, Weights
from learner.networks.base import Network
from learner.objective import OBJECTIVES
from learner.settings import Settings

AUTO_HEADS = 12  # the most gates that `--heads auto` can open for a pair


class GatedAutoencoder(nn.Module):
    def __init__(self, network: Network, settings: Settings) -> None:
        super().__init__()
        self.network, self.settings = network, settings
        units = len(network.unit_names)
        heads = min(units, AUTO_HEADS if settings.heads == "auto" else settings.heads)
        self.gate: Gate | PaperGate | None = None
        if settings.gate == "change":
            self.gate = Gate(units, heads, settings.heads == "auto", network.unit_scale)
        elif settings.gate == "paper":
            self.gate = PaperGate(units, heads)

    def forward(self, frames: Tensor, gamma: float) -> tuple[dict[str, Tensor], Weights | None]:
        """The terms of the loss and the heads' weights, for previous and then current frames."""
        seen = self.network.observe(frames)
        with torch.autocast(frames.device.type, enabled=False):  # gamma magnifies rounding
            weights = self.gate(*seen.code.chunk(2), gamma) if self.gate else None
        return OBJECTIVES[self.settings.objective](seen, weights, self.settings), weights

    def weights(self, previous: Code, current: Code) -> Weights:
        """The heads' weights. There are no heads if the gate is held open."""
        if self.gate is None:
            return previous.new_zeros(len(previous), 0, previous.shape[1])
        return self.gate(previous, current)
