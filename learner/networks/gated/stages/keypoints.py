"""The stages that find keypoints in what the parts leave unexplained."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from learner.networks.gated import slots
from learner.networks.gated.components import Components
from learner.networks.gated.decoder import Kernels
from learner.networks.gated.fits import put, ridge, tents
from learner.networks.gated.keypoints import KEYPOINTS, REACH
from learner.networks.gated.stages.base import GatedStage
from learner.networks.gated.stages.data import CHUNK
from learner.objective import Terms
from learner.stages import Loss

FLOOR = 5  # times the mean variance, added to each pixel's; else a speck on a quiet pixel wins
LEAST_GAIN = 0.03  # share of the surprise that a keypoint must follow
COMPACT = 0.06  # most that may go on around a keypoint, against at it; a cheek is no thing
MISSED = 0.25  # share of the change that may be unexplained without slots and context
LEFT_OVER = 0.08  # the same for the variance


class FindKeypoints(GatedStage):
    name, share, rate = "Finding keypoints", 0.025, 3.0

    def prepare(self) -> None:
        network, data = self.network, self.data
        shares = network.shares(data.parts[data.pool])
        network.background.fit(data.pool_frames, shares, self.note("own") > 0, network.parts.curves)
        places = torch.arange(len(data.pool)).split(CHUNK)
        variance = sum(data.residual(some).square().sum(dim=(0, 3)) for some in places)
        variance = torch.as_tensor(variance) / len(data.pool)
        precision = 1 / (variance + FLOOR * variance.mean() + 1e-6)
        put(network.keypoints, precision=precision, resting=torch.zeros(KEYPOINTS, 2))
        network.name_units()

    def parameters(self) -> list[nn.Parameter]:
        return list(self.network.keypoints.parameters())

    @contextmanager
    def descent(self, first_step: int) -> Iterator[Loss]:
        cells, pairs = self.data.cells, len(self.data.pool) // 2

        def loss(step: int) -> tuple[Terms, dict]:
            rows = torch.randint(pairs, (math.ceil(self.settings.batch / 2),))
            batch = cells.rows(torch.cat([rows, rows + pairs]), self.device)
            return self.network.keypoints.loss(batch), {}

        yield loss


class ChooseKeypoints(GatedStage):
    """Keep the keypoints that follow a thing of their own. If they and the parts explain nearly
    everything, the slots and the context are left out."""

    name = "Choosing keypoints"

    def prepare(self) -> None:
        network, data, keypoints = self.network, self.data, self.network.keypoints
        pairs = len(data.pool) // 2
        some = torch.arange(min(pairs, 256))
        some = torch.cat([some, some + pairs])
        cells, residual = data.cells.rows(some), data.residual(some)
        gain, points = keypoints.gains(cells)[0], keypoints(data.cells)
        compact = Kernels().fit(points[some], residual) < COMPACT
        curves = network.shares(data.parts[data.pool])[:, : network.parts.curves]
        kept = new_keypoints(points, curves, compact & (gain > LEAST_GAIN))
        size = points[..., 2:]
        put(keypoints, resting=(size * points[..., :2]).sum(dim=0) / (size.sum(dim=0) + 1e-6))
        keypoints.keep(kept)
        network.name_units()

        left = less_keypoints(points[some][:, kept], residual)
        needs_slots = _is_much(left, data.pool_frames[some] / 255, network.values)
        width = len(network.components.strength)
        if width and (needs_slots or not network.unit_names):
            network.spectrum.fit(data.values, network.values // network.channels)
            network.slots = slots.Slots(data.inputs.shape[1])
        else:
            network.components = Components()
        put(network.notes, inputs=torch.zeros(0), targets=torch.zeros(len(data.sample), 0, 2))


def _is_much(left: Tensor, frames: Tensor, values: Tensor) -> bool:
    """Whether what is left of some pairs holds much of what lasts in them, or of what changes."""
    previous, current = (left - left.mean(dim=0)).chunk(2)
    lasting = (previous * current).mean(dim=0).sum() / frames.var(dim=0).sum()
    missed, changed = (torch.sub(*each.flatten(1)[:, values].chunk(2)) for each in (left, frames))
    return bool(lasting > LEFT_OVER or missed.square().sum() > MISSED * changed.square().sum())


def new_keypoints(points: Tensor, shares: Tensor, eligible: Tensor) -> Tensor:
    """Which of the eligible keypoints neither these variables nor an earlier keypoint explain."""
    known, kept = F.pad(tents(shares, 12).flatten(1), (0, 1)), eligible.clone()
    for index in eligible.nonzero()[:, 0]:
        present, xy = points[:, index, 2] > 0.5, points[:, index, :2]
        inputs, places = (each[present] - each[present].mean(dim=0) for each in (known, xy))
        missed = (places - inputs @ ridge(inputs, places)).square().sum(dim=1)
        # By most frames: a keypoint on the rim of a paddle also strays to other things.
        kept[index] = len(missed) > 2 and missed.quantile(0.75) > (REACH / 1.5) ** 2
        known = torch.cat([known, xy * kept[index]], dim=1)
    return kept


def less_keypoints(points: Tensor, residual: Tensor, kernels: Kernels | None = None) -> Tensor:
    """What is left of the residual when kernels are fitted to it around the points."""
    if not points.shape[1]:
        return residual
    kernels = kernels or Kernels()
    kernels.fit(points, residual)
    return -kernels(points, -residual)
