"""The stage that learns what does not change, and the dense term that draws it."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from learner.networks.gated import slots
from learner.networks.gated.decoder import Dense
from learner.networks.gated.fits import explained, perceptron, tents
from learner.networks.gated.stages.base import GatedStage
from learner.networks.gated.stages.keypoints import less_keypoints, new_keypoints
from learner.objective import Terms
from learner.stages import Loss

KNOWN = 0.7  # share of a variable that those found before it may explain
CONTEXT = 24  # units
CONTEXT_FRAMES = 2**16
CONTEXT_SPAN = 8  # frames


class LearnContext(GatedStage):
    """Predict a frame from its own variables and the context of a frame near it. The context's
    gates stay shut, so it can hold only what does not change, such as who a face belongs to."""

    name, share, weight_decay = "Learning the context", 0.375, 0.05

    def prepare(self) -> None:
        network, data = self.network, self.data
        width = len(network.components.strength)
        if not width:
            return
        parts, found = network.shares(data.parts[data.pool]), network.slots(data.inputs[data.pool])
        known = torch.cat([parts, tents(parts[:, : network.parts.curves], 12).flatten(1)], dim=1)
        is_angle = network.slots.is_angle
        points = torch.stack([found.cos().where(is_angle, found), found.sin() * is_angle], dim=-1)
        is_new = [explained(known, each) < KNOWN for each in points.unbind(dim=1)]
        network.slots.keep(torch.tensor(is_new, dtype=torch.bool))
        network.name_units()
        if len(network.keypoints):
            found = torch.cat([data.parts[data.pool], network.slots(data.inputs[data.pool])], dim=1)
            every = torch.ones(len(network.keypoints), dtype=torch.bool)
            new = new_keypoints(network.keypoints(data.cells), network.shares(found), every)
            network.keypoints.keep(new)
            network.name_units()

        residual = data.residual(torch.arange(len(data.pool)))
        if len(network.keypoints):
            residual = less_keypoints(network.keypoints(data.cells), residual, network.kernels)
        units = self.settings.units or CONTEXT
        network.dense_term = Dense.fitted(residual, len(network.unit_names), units)
        network.context = perceptron(data.inputs.shape[1], slots.HIDDEN, slots.HIDDEN, units)
        network.name_units()

    def parameters(self) -> list[nn.Parameter]:
        modules = [self.network.context, self.network.dense_term] * self.network.has_context
        return [each for module in modules for each in module.parameters()]

    @contextmanager
    def descent(self, first_step: int) -> Iterator[Loss]:
        network, data, dense = self.network, self.data, self.network.dense_term

        @torch.no_grad()
        def examine(frames: np.ndarray) -> np.ndarray:
            seen = torch.from_numpy(frames).to(self.device).float()
            parts = network.parts(seen.flatten(1).index_select(1, network.values))
            residual, units = network.residual(seen, parts), parts[:, :0]
            if len(network.keypoints):
                points = network.keypoints(network.keypoints.cells(residual))
                residual, units = -network.kernels(points, -residual), network.in_pixels(points)
            return torch.cat([units, dense.project(residual)], dim=1).cpu().numpy()

        count = min(len(data.sample), CONTEXT_FRAMES)
        both = data.read(torch.arange(count), examine)
        points, wanted = both.tensor_split([network.widths[2]], dim=1)
        found = data.map(network.slots, data.inputs[:count])
        code = torch.cat([data.parts[:count], found, points], dim=1)
        code = F.pad(code, (0, network.widths[3])).to(self.device)
        phases, wanted = network.phases(code), wanted.to(self.device)
        inputs, episode = data.inputs.to(self.device), torch.from_numpy(data.sample.episode)
        span = CONTEXT_SPAN * self.gated

        def loss(step: int) -> tuple[Terms, dict]:
            rows = torch.randint(count, (4 * self.settings.batch,))
            near = (rows + torch.randint(-span, span + 1, rows.shape)).clamp(0, count - 1)
            near = near.where(episode[near] == episode[rows], rows)
            error = dense.mixture(phases[rows], network.context(inputs[near])) - wanted[rows]
            return {"context": error.square().sum(dim=1).mean() / dense.strength.square().sum()}, {}

        yield loss
