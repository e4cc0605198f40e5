"""The last stage: the paper's gated prediction."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn

from learner.networks.gated.fits import put
from learner.networks.gated.stages.base import GatedStage
from learner.objective import Terms
from learner.stages import Loss, gamma_at, gate_values


class Predict(GatedStage):
    """The paper's training: heads go from soft to binary, and the decoder draws the gated code."""

    name, share = "Sharpening the heads", 0.02

    def prepare(self) -> None:
        network, data = self.network, self.data
        frames, code = self._pool()
        parts = network.shares(code[:, : network.widths[0]])
        network.responses.fit(frames, parts, self.note("own") > 0, network.parts.curves)
        if len(network.keypoints):
            some = torch.randperm(len(code))[:1024]
            residual = (
                data.map(network.scenery, code[some]).sub_(frames[some], alpha=1 / 255).neg_()
            )
            network.kernels.fit(network.points(code[some]), residual)
        put(network.notes, **dict.fromkeys(["own", "inputs", "targets"], torch.zeros(0)))

        steps = network.difference(*code.chunk(2)).abs()
        usual = steps.square().sum(dim=0) / (steps.sum(dim=0) + 1e-9)
        tenth = torch.where(network.is_angle, math.tau, 1.0) / 10
        reach = (0.4 * usual).minimum(tenth.maximum(30 * steps.quantile(0.25, dim=0))) + 1e-3
        _, _, keypoints, context = reach.split(network.widths)
        pixel = network.side / max(network.grid)
        keypoints.view(-1, 3)[:] = torch.tensor([pixel, pixel, 0.5])
        context[:] = 8 * code.std(dim=0)[len(reach) - len(context) :] + 1e-6
        put(network, reach=reach)
        put(network, importance=self._importance(*code.chunk(2)))

    def _importance(self, previous: Tensor, current: Tensor) -> Tensor:
        """How much the picture changes when each unit does. Heads start by preferring the most."""
        network = self.network
        change = network.change(previous, current)
        rows = torch.multinomial(change.T.square() + 1e-12, 4, True)
        effect = torch.empty(len(rows))
        for unit, some in enumerate(rows):
            swapped = current[some].index_copy(1, torch.tensor(unit), previous[some, unit, None])
            effect[unit] = (network.draw(swapped) - network.draw(current[some])).square().mean()
        usual = (change * effect).sum() / (change.sum() + 1e-12)
        return ((effect + 1e-12) / (usual + 1e-12)).pow(0.25).clamp(0.6, 2)

    def _pool(self) -> tuple[Tensor, Tensor]:
        data = self.data
        code = data.map(lambda some: self.network.encode(some.float()), data.pool_frames)
        return data.pool_drawn, code

    def parameters(self) -> list[nn.Parameter]:
        modules = [self.network.responses, self.network.kernels, self.model.gate]
        return [p for module in modules if module for p in module.parameters() if p.numel()]

    @contextmanager
    def descent(self, first_step: int) -> Iterator[Loss]:
        frames, code = self._pool()
        pairs = len(code) // 2

        def loss(step: int) -> tuple[Terms, dict]:
            rows = torch.randint(pairs, (math.ceil(self.settings.batch / 4),))
            rows, gamma = torch.cat([rows, rows + pairs]), gamma_at(step, self.steps, self.settings)
            error = partial(self.network.error, frames[rows].to(self.device))
            terms, weights = self.model.predict(code[rows].to(self.device), error, gamma)
            return terms, gate_values(weights, gamma)

        yield loss
