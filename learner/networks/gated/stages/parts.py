"""The first stages: wide features, and the parts among them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
import torch.nn.functional as F
from torch import nn

from collect.errors import require
from learner import sharpening
from learner.networks.gated.components import lasting_values
from learner.networks.gated.fits import put
from learner.networks.gated.parts import INPUTS, Switch, Traced
from learner.networks.gated.search import Search
from learner.networks.gated.stages.base import GatedStage
from learner.objective import Terms
from learner.stages import Loss

SHARPENED = 12_000  # pairs
READER_NOISE = 0.03  # on a reader's inputs, so that it interpolates between the states that it saw


class FindComponents(GatedStage):
    name = "Reading a sample"

    def prepare(self) -> None:
        network, pairs = self.network, self.job.pairs
        frames = self.data.glance()
        previous, current = frames.flatten(1).unflatten(0, (-1, 2)).unbind(dim=1)
        require(
            (frames != frames[0]).any(),
            f"the frames in {pairs.folder} are all the same; collect some in which things change.",
        )
        put(network, values=lasting_values(previous, current))
        if len(network.values):
            network.components.fit_to_pairs(self.data.values, self.data.pairs)


class FindParts(GatedStage):
    """Sharpen the components, merge and straighten the units, and teach each curve's reader."""

    name, share, rate = "Finding parts", 0.05, 4.0

    def prepare(self) -> None:
        network, data, components = self.network, self.data, self.network.components
        curves: list[Traced] = []
        switches: list[Switch] = []
        if len(components.strength):
            levels = data.components / components.strength
            changes = levels[data.pairs[:, 1]] - levels[data.pairs[:, 0]]
            if self.gated:
                count = min(SHARPENED, 2 * len(changes))
                basis = sharpening.sparse_basis(sharpening.draw_by_leverage(changes, count))
            else:
                basis = sharpening.slow_basis(levels, changes)
            pictures = components.pictures() * components.strength
            drawn = pictures @ torch.linalg.inv(basis.double()).float().T
            search = Search(data.values, data.pairs, changes @ basis, drawn)
            held = pictures.square().sum(dim=1) > search.variance / 3
            curves, switches = search.run(held, self.gated)
        network.parts.adopt(curves, switches, len(network.values))
        network.name_units()

        own = torch.zeros(len(curves) + len(switches), math.prod(network.grid), dtype=torch.bool)
        found: list[Traced | Switch] = [*curves, *switches]
        for mask, part in zip(own, found, strict=True):
            mask[network.values[part.own] // network.channels] = True
        put(network.notes, own=own.view(-1, *network.grid))
        if curves:
            inputs = [F.pad(each.inputs, (0, INPUTS - each.inputs.shape[1])) for each in curves]
            targets = [each.curve.target for each in curves]
            put(network.notes, inputs=torch.stack(inputs), targets=torch.stack(targets))

    def parameters(self) -> list[nn.Parameter]:
        return list(self.network.parts.parameters()) if self.network.parts.curves else []

    @contextmanager
    def descent(self, first_step: int) -> Iterator[Loss]:
        def loss(step: int) -> tuple[Terms, dict]:
            rows = torch.randint(self.note("inputs").shape[1], (4 * self.settings.batch,))
            inputs = self.note("inputs")[:, rows]
            read = self.network.parts.read(inputs + READER_NOISE * torch.randn_like(inputs))
            return {"parts": (read - self.note("targets")[:, rows]).square().mean(dim=1).sum()}, {}

        yield loss
