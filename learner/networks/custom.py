"""A user's encoder and decoder, trained end to end by the paper's loss."""

import copy
from typing import Self

from learner.modules import Features, Modules
from learner.networks.dense import DenseNetwork
from learner.pairs import Size


class CustomNetwork(DenseNetwork):
    """The encoder's output is the code. The decoder gives logits (N, 3, height, width)."""

    def __init__(self, size: Size, changed_weight: float, modules: Modules) -> None:
        encoder = Features(modules)
        super().__init__(size, False, changed_weight, encoder.width(size))
        self.shape = {"size": size, "changed_weight": changed_weight}
        assert modules.decoder is not None
        self.encoder, self.decoder = encoder, modules.decoder

    def untrained(self) -> Self:
        control = copy.deepcopy(self)
        for layer in control.modules():
            getattr(layer, "reset_parameters", int)()
        return control
