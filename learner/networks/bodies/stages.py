"""The body network is fitted in closed form, so training is left with the heads."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import nn

from learner.networks.bodies.network import BodyNetwork
from learner.networks.bodies.sample import Sample
from learner.objective import Terms
from learner.stages import Loss, Stage, gamma_at, gate_values


class Gating(Stage):
    """The gated prediction, on the codes of a sample that is encoded once."""

    name, share = "Training", 1.0

    def parameters(self) -> list[nn.Parameter]:
        return list(self.model.parameters())

    @contextmanager
    def descent(self, first_step: int) -> Iterator[Loss]:
        network = self.model.network
        assert isinstance(network, BodyNetwork)
        sample = Sample.of(self.job.pairs, network.thresholds)
        codes = network.encode(torch.from_numpy(sample.frames))
        later = np.flatnonzero(sample.follows)
        previous = codes[later - 1]
        # A soft gate mixes the two codes, so an angle must not jump by a turn between them.
        pairs = torch.stack([previous, previous + network.difference(previous, codes[later])])

        def loss(step: int) -> tuple[Terms, dict]:
            gamma = gamma_at(step, self.steps, self.settings)
            code = pairs[:, torch.randint(len(later), (self.settings.batch,))].flatten(0, 1)
            terms, weights = self.model.predict(code, partial(network.error, code), gamma)
            return terms, gate_values(weights, gamma)

        yield loss
