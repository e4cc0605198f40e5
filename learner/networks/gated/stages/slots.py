"""The stages that find slots, if parts and keypoints leave much unexplained."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from learner.networks.gated import slots
from learner.networks.gated.fits import put
from learner.networks.gated.stages.base import GatedStage
from learner.objective import Terms
from learner.stages import Loss

CLIP = 28  # neighbouring frames among which a successor is picked
DECAY, ENOUGH = 0.3, 30_000  # with fewer frames than this, the weights decay faster
INPUT_NOISE = 0.15  # without it the slots learn the pairs by heart


class FindSlots(GatedStage):
    name, share, rate = "Finding slots", 0.22, 0.7

    @property
    def weight_decay(self) -> float:  # type: ignore[override]
        return DECAY * min(max(1, ENOUGH / len(self.data.sample)), 20)

    def parameters(self) -> list[nn.Parameter]:
        network = self.network
        needed = len(network.components.strength) and network.slots.used.any()
        return list(network.slots.parameters()) if needed else []

    @contextmanager
    def descent(self, first_step: int) -> Iterator[Loss]:
        data, length = self.data, min(CLIP, len(self.data.sample))
        inputs, episode = data.inputs.to(self.device), torch.from_numpy(data.sample.episode)
        successor = torch.full((len(inputs),), -1).index_put_((data.pairs[:, 0],), data.pairs[:, 1])
        whole = (episode[length - 1 :] == episode[: len(episode) - length + 1]).nonzero()[:, 0]
        if len(whole) < len(episode) / 20:  # episodes are short, so a clip has to take several
            whole = torch.arange(len(episode) - length + 1)
        noise = torch.randn(4096, inputs.shape[1], generator=torch.Generator().manual_seed(0))
        noise = INPUT_NOISE * noise.to(self.device)

        def loss(step: int) -> tuple[Terms, dict]:
            firsts = whole[torch.randint(len(whole), (math.ceil(self.settings.batch * 3 / 8), 1))]
            rows = firsts + torch.arange(length)
            follows = (successor[rows][..., None] == rows[:, None]).to(self.device)
            noisy = inputs[rows] + noise[torch.randint(len(noise), rows.shape)]
            clips, targets = self.network.slots.outputs(noisy), self.note("targets")[rows]
            return slots.successor_loss(clips, follows, targets, self.gated), {}

        yield loss


class RefineSlots(FindSlots):
    """Each variable so far gets a slot to itself, and the other slots look for more."""

    name, share, keep_looking = "Refining slots", 0.18, True

    def prepare(self) -> None:
        network, data = self.network, self.data
        if not self.parameters():
            return
        outputs = data.map(network.slots.outputs, data.inputs).flatten(1)
        curves = slots.find_variables(outputs, data.pairs, data.components, self.gated)
        network.slots.adopt(curves, data.inputs, self.keep_looking)
        targets = [curve.target[:, None] for curve in curves]
        put(network.notes, targets=torch.cat([self.note("targets")[:, :0], *targets], dim=1))
        network.name_units()


class PolishSlots(RefineSlots):
    name, share, keep_looking = "Polishing slots", 0.13, False
