"""The encoder and the decoder, put together from what the stages found."""

import copy
import math
from itertools import chain
from typing import Any, Self

import torch
from torch import Tensor, nn

from learner.gate import Code
from learner.networks.base import Errors, Frames, Network, Rows
from learner.networks.gated.components import Components, Spectrum
from learner.networks.gated.decoder import Dense, Kernels, Pictures, Responses
from learner.networks.gated.fits import perceptron, put, to_share
from learner.networks.gated.keypoints import Keypoints, Points, Residual
from learner.networks.gated.parts import Parts
from learner.networks.gated.slots import HIDDEN, Slots
from learner.pairs import Pairs, Size
from learner.settings import Settings

READ_PIXELS = 8500  # frames are shrunk by a whole factor to this many, or fewer
DRAWN_SIDE = 256


class GatedNetwork(Network):
    """The code is the parts' units, the slots', three for each keypoint, and then the context.

    How many of each is for training to find, so its tensors take the shapes of those it loads.
    """

    grid: Size
    """Height and width of what `observe` gives."""
    values: Tensor
    """Which of a frame's values the parts and the components read."""
    reach: Tensor
    """For each unit, the change at which it has surely changed."""
    importance: Tensor
    """For each unit, how much the heads prefer it at first."""
    is_angle: Tensor
    batch = 128

    def __init__(self, size: Size, frame: Size, drawn: Size, channels: int) -> None:
        super().__init__()
        self.shape = {"size": size, "frame": frame, "drawn": drawn, "channels": channels}
        self.size = self.grid = (size[0], size[1])
        self.drawn, self.channels = (drawn[0], drawn[1]), channels
        self.side = max(frame)
        self.register_buffer("values", torch.zeros(0, dtype=torch.long))
        self.register_buffer("reach", torch.zeros(0))
        self.register_buffer("importance", torch.zeros(0))
        self.components, self.parts, self.slots = Components(), Parts(), Slots()
        self.spectrum = Spectrum(self.grid)
        self.background, self.keypoints = Responses(), Keypoints()
        self.context = perceptron(1, HIDDEN, HIDDEN, 1)
        self.responses, self.kernels, self.dense_term = Responses(), Kernels(), Dense()
        self.notes = nn.Module()
        """What one stage leaves for the next. The last one empties it."""
        for name in ["own", "inputs", "targets"]:
            self.notes.register_buffer(name, torch.zeros(0))
        self.register_load_state_dict_pre_hook(_take_shapes)
        self.register_load_state_dict_post_hook(lambda network, _: network.name_units())
        self.name_units()

    @classmethod
    def initialise(cls, pairs: Pairs, settings: Settings, **more: Any) -> Self:
        factor = math.ceil(math.sqrt(math.prod(pairs.size) / READ_PIXELS))
        height, width = (max(side // factor, 1) for side in pairs.size)
        return cls(
            (height, width), pairs.size, pairs.size_within(DRAWN_SIDE), 3 - 2 * pairs.grey, **more
        )

    def name_units(self) -> None:
        """Settle the code's layout, after a stage has changed it."""
        parts = self.parts
        self.has_context = len(self.dense_term.strength) > 0
        switches, slots = len(parts.switch_bias), self.slots.is_angle.tolist()
        kinds = ["angle" if each else "variable" for each in parts.is_angle.tolist()]
        kinds += ["switch"] * switches + ["angle" if each else "variable" for each in slots]
        names = [f"{kind} {kinds[:unit].count(kind)}" for unit, kind in enumerate(kinds)]
        names += [
            f"keypoint {n} {axis}"
            for n in range(len(self.keypoints))
            for axis in ["x", "y", "size"]
        ]
        context = len(self.context[-1].get_parameter("bias")) * self.has_context
        self.unit_names = names + [f"context {n}" for n in range(context)]
        self.angles = [unit for unit, kind in enumerate(kinds) if kind == "angle"]
        self.widths = [parts.curves + switches, len(slots), 3 * len(self.keypoints), context]
        is_angle = torch.tensor([name.startswith("angle") for name in self.unit_names])
        self.register_buffer("is_angle", is_angle.bool().to(self.reach.device), persistent=False)
        if len(self.reach) != len(self.unit_names):
            put(self, reach=torch.ones(len(is_angle)), importance=torch.ones(len(is_angle)))

    @property
    def unit_scale(self) -> Tensor:  # type: ignore[override]
        return self.importance

    def observe(self, frames: Frames) -> Tensor:
        return frames[..., : self.channels].float()

    def encode(self, seen: Tensor) -> Code:
        values = seen.flatten(1).index_select(1, self.values)
        parts = self.parts(values)
        code = [parts]
        if self.has_context or len(self.slots.is_angle):
            inputs = self.inputs(values, self.components(values))
            code.append(self.slots(inputs))
        if len(self.keypoints):
            points = self.keypoints(self.keypoints.cells(self.residual(seen, parts)))
            code.append(self.in_pixels(points))
        if self.has_context:
            code.append(self.context(inputs))
        return torch.cat(code, dim=1)

    def inputs(self, values: Tensor, components: Tensor) -> Tensor:
        """What the slots and the context read."""
        spectrum = self.spectrum(values, self.values // self.channels)
        return torch.cat([self.components.for_network(components), spectrum], dim=1)

    def residual(self, frames: Tensor, parts: Code) -> Residual:
        """What the parts leave unexplained, on the grid."""
        return self.background.residual(frames, self.shares(parts))

    def shares(self, code: Code) -> Code:
        """The first units, each from 0 to 1."""
        return to_share(code, self.is_angle[: code.shape[1]])

    def in_pixels(self, points: Points) -> Code:
        """Keypoints as units: in the frame's pixels, from the middle of its top left one."""
        return torch.cat([points[..., :2] * self.side - 0.5, points[..., 2:]], dim=-1).flatten(1)

    def points(self, code: Code) -> Points:
        units = code.split(self.widths, dim=1)[2].unflatten(1, (len(self.keypoints), 3))
        return torch.cat([(units[..., :2] + 0.5) / self.side, units[..., 2:]], dim=-1)

    def phases(self, code: Code) -> Code:
        """Every unit but the context as an angle: a line takes up half the circle."""
        count = sum(self.widths[:2])
        turns = torch.cat([code[:, :count], self.points(code).flatten(1)], dim=1).clamp(-4, 4)
        return turns.where(self.is_angle[: turns.shape[1]], math.pi * turns)

    def scenery(self, code: Code) -> Pictures:
        """The picture without its keypoints."""
        parts, _, _, context = code.split(self.widths, dim=1)
        pictures = self.responses(self.shares(parts))
        if self.has_context:
            pictures = pictures.add_(self.dense_term(self.phases(code), context, self.drawn))
        return pictures

    def draw(self, code: Code) -> Pictures:
        pictures = self.scenery(code)
        return self.kernels(self.points(code), pictures) if len(self.keypoints) else pictures

    def decode(self, code: Code) -> Frames:
        pictures = self.draw(code).mul_(255).add_(0.5).clamp_(0, 255).to(torch.uint8)
        return pictures.expand(-1, -1, -1, 3)

    def error(self, seen: Tensor, code: Code, rows: Rows) -> Errors:
        """`seen` must have the size that is drawn."""
        return self.draw(code).sub(seen[rows], alpha=1 / 255).square().sum(dim=(1, 2, 3))

    def change(self, previous: Code, current: Code) -> Code:
        """At most 1, so that a ball's jump does not take the head of a lost life."""
        return (self.difference(previous, current).abs() / self.reach).tanh()

    def difference(self, previous: Code, current: Code) -> Code:
        apart = current - previous
        return apart.where(~self.is_angle, (apart + math.pi) % math.tau - math.pi)

    def untrained(self) -> Self:
        """Every weight of the encoder and decoder is random. The background stays."""
        control = copy.deepcopy(self).cpu()
        parts, random = control.parts, [control.components.axes, *control.parameters()]
        for weights in [parts.axes, parts.switches, *random]:
            if weights.numel() > 1:
                weights.data = torch.randn_like(weights) * weights.data.square().mean().sqrt()
        put(parts, own=torch.randint_like(parts.own, max(1, len(self.values))))
        return control


def _take_shapes(network: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name, tensor in chain(network.named_parameters(), network.named_buffers()):
        if prefix + name in state:
            tensor.data = torch.empty_like(state[prefix + name], device=tensor.device)
