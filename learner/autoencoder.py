"""The model: one network that encodes both frames, and a gate between their codes."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from learner import objective
from learner.gate import Code, Gate, PaperGate, Weights
from learner.networks.base import Network, Variational
from learner.objective import Error, Terms
from learner.rivals import VARIATIONAL, cl_ica
from learner.settings import Settings


class GatedAutoencoder(nn.Module):
    gate: nn.Module | None
    heads: int

    def __init__(
        self,
        network: Network,
        settings: Settings,
        make_gate: Callable[[int, int], nn.Module] | None = None,
    ) -> None:
        super().__init__()
        self.network, self.settings, self.make_gate = network, settings, make_gate
        self.reset_gate()

    def reset_gate(self) -> None:
        """New heads, for the units that the network has now."""
        units, settings = len(self.network.unit_names), self.settings
        heads = min(units, self.network.most_heads if settings.heads == "auto" else settings.heads)
        self.gate = None
        self.heads = 0 if settings.gate == "open" else heads
        if units and self.make_gate:
            self.gate = self.make_gate(units, heads)
        elif units and settings.gate == "change":
            optional, scale = settings.heads == "auto", self.network.unit_scale
            self.gate = Gate(units, heads, optional, scale, settings.sigma)
        elif units and settings.gate == "paper":
            self.gate = PaperGate(units, heads, settings.sigma)

    def forward(self, frames: Tensor, gamma: float) -> tuple[Terms, Weights | None]:
        """The terms of the loss and the heads' weights, for previous and then current frames."""
        seen = self.network.observe(frames)
        if self.settings.objective == "cl-ica":
            return cl_ica(self.network.encode(seen)), None
        error = partial(self.network.error, seen)
        if rival := VARIATIONAL.get(self.settings.objective):
            assert isinstance(self.network, Variational)
            return rival(self.network.posterior(seen), error, self.settings), None
        return self.predict(self.network.encode(seen), error, gamma)

    def predict(self, code: Code, error: Error, gamma: float) -> tuple[Terms, Weights | None]:
        """The same, from the frames' codes."""
        if self.gate is None:
            return objective.reconstruction(code, error), None
        previous, current = code.chunk(2)
        change = self.network.change(previous, current)
        with torch.autocast(code.device.type, enabled=False):  # gamma magnifies rounding
            weights = self.gate(previous, current, gamma, change)
        return objective.gated(code, error, change, weights, self.settings), weights

    def weights(self, previous: Code, current: Code) -> Weights:
        """The heads' weights. There are no heads if the gate is held open."""
        if self.gate is None:
            return previous.new_zeros(len(previous), 0, previous.shape[1])
        return self.gate(previous, current, 1.0, self.network.change(previous, current))
