"""The stages that find slots, if parts and keypoints leave much unexplained."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from learner.networks.gated import slots
from learner.networks.gated.fits import put
from learner.networks.gated.stages.base import GatedStage
from learner.networks.gated.stages.data import Data
from learner.objective import Terms
from learner.stages import Loss

CLIP, STRETCH = 28, 4  # frames among which a successor is picked, and in each piece of a mixed clip
SMOOTH = 0.25  # pace, where 1 is noise, below which clips are mixed
DECAY, ENOUGH = 0.3, 30_000  # with fewer frames than this, the weights decay faster
INPUT_NOISE = 0.15  # also against learning by heart
NOISE_SHARE = 0.2  # of a usual change, which more noise would drown


class Clips:
    """Sets of frames in which to pick successors.

    Where factors jump, a clip is one run of frames, so that who or what is shown cannot give the
    successor away. Where they move smoothly, one run sees too little of each, and the slots would
    fold far states onto each other. Such a clip is mixed from pieces of the whole sample.
    """

    def __init__(self, data: Data, previous: Tensor, current: Tensor) -> None:
        """`previous` and `current` are the features of some pairs, by which motion is judged."""
        pairs, episode = data.pairs, torch.from_numpy(data.sample.episode)
        self.step = float((current - previous).square().mean().sqrt())
        self.smooth = bool(self.step**2 < 2 * SMOOTH * previous.var(dim=0, correction=0).mean())
        self.length = min(STRETCH if self.smooth else CLIP, len(episode))
        self.successor = torch.full((len(episode),), -1).index_put_((pairs[:, 0],), pairs[:, 1])
        self.firsts = torch.arange(len(episode) - self.length + 1)
        whole = self.firsts[episode[self.firsts] == episode[self.length - 1 :]]
        if len(whole) >= len(episode) / 20:  # else episodes are short, and a clip takes several
            self.firsts = whole

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        """The frames' numbers (clips, frames), and which follows which (clips, frames, frames)."""
        firsts = self.firsts[torch.randint(len(self.firsts), (count, CLIP // self.length, 1))]
        rows = (firsts + torch.arange(self.length)).flatten(1)
        return rows, self.successor[rows][..., None] == rows[:, None]


class FindSlots(GatedStage):
    name, share, rate = "Finding slots", 0.22, 0.7

    @property
    def weight_decay(self) -> float:  # type: ignore[override]
        return DECAY * min(max(1, ENOUGH / len(self.data.sample)), 20)

    def clips(self) -> Clips:
        pairs = self.data.pairs
        return Clips(self.data, *self.data.inputs[pairs[:: len(pairs) // 4096 + 1].T])

    def parameters(self) -> list[nn.Parameter]:
        network = self.network
        needed = len(network.components.strength) and network.slots.used.any()
        return list(network.slots.parameters()) if needed else []

    @contextmanager
    def descent(self, first_step: int) -> Iterator[Loss]:
        inputs = self.data.inputs.to(self.device)
        clips = self.clips()
        noise = torch.randn(4096, inputs.shape[1], generator=torch.Generator().manual_seed(0))
        noise = (min(INPUT_NOISE, NOISE_SHARE * clips.step) * noise).to(self.device)

        def loss(step: int) -> tuple[Terms, dict]:
            rows, follows = clips.draw(math.ceil(self.settings.batch * 3 / 8))
            outputs = self.network.slots.outputs(
                inputs[rows] + noise[torch.randint(len(noise), rows.shape)]
            )
            targets, follows = self.note("targets")[rows], follows.to(self.device)
            return slots.successor_loss(outputs, follows, targets, self.gated, clips.smooth), {}

        yield loss


class RefineSlots(FindSlots):
    """Each variable so far gets a slot to itself, and the other slots look for more."""

    name, share, keep_looking = "Refining slots", 0.18, True

    def prepare(self) -> None:
        network, data = self.network, self.data
        if not self.parameters():
            return
        outputs = data.map(network.slots.outputs, data.inputs).flatten(1)
        curves = slots.find_variables(
            outputs, data.pairs, data.components, self.gated, self.clips().smooth
        )
        network.slots.adopt(curves, data.inputs, self.keep_looking)
        targets = [curve.target[:, None] for curve in curves]
        put(network.notes, targets=torch.cat([self.note("targets")[:, :0], *targets], dim=1))
        network.name_units()


class PolishSlots(RefineSlots):
    name, share, keep_looking = "Polishing slots", 0.13, False
