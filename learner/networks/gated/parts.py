"""Variables that a linear map can tell apart, such as a paddle, a digit or a brick.

A part is read from values of its own: channels of pixels that no other part changes. It is a curve,
along which its unit runs, or a switch with two states. `search.py` finds them.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor, nn

from learner.networks.gated.curves import Curve
from learner.networks.gated.fits import put, to_unit

Mask = Bool[Tensor, " values"]

INPUTS, HIDDEN = 48, 64  # of each variable's reader


@dataclass
class Switch:
    own: Mask
    weights: Tensor
    bias: float


@dataclass
class Traced:
    own: Mask
    mean: Tensor
    axes: Tensor
    changing: Float[Tensor, " pairs"]
    """Each pair's share of its changes."""
    inputs: Float[Tensor, "examples inputs"]
    curve: Curve


class Parts(nn.Module):
    """Each curve has a small network on its own values. A switch is linear, cut to 0 and 1."""

    own: Tensor
    axes: Tensor
    centre: Tensor
    is_angle: Tensor
    switches: Tensor
    switch_bias: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("own", torch.zeros(0, 0, dtype=torch.long))
        self.register_buffer("axes", torch.zeros(0, 0, INPUTS))
        self.register_buffer("centre", torch.zeros(0, 1, INPUTS))
        self.register_buffer("is_angle", torch.zeros(0, dtype=torch.bool))
        self.register_buffer("switches", torch.zeros(0, 0))
        self.register_buffer("switch_bias", torch.zeros(0))
        self.first = nn.Parameter(torch.zeros(0, INPUTS + 1, HIDDEN))
        self.last = nn.Parameter(torch.zeros(0, HIDDEN + 1, 2))

    @property
    def curves(self) -> int:
        return len(self.own)

    def read(self, inputs: Float[Tensor, "curves n inputs"]) -> Float[Tensor, "curves n 2"]:
        hidden = F.gelu(torch.baddbmm(self.first[:, :1], inputs, self.first[:, 1:]))
        return torch.baddbmm(self.last[:, :1], hidden, self.last[:, 1:])

    def forward(self, values: Float[Tensor, "frames values"]) -> Float[Tensor, "frames parts"]:
        """The curves' units, and then the switches'."""
        own = values.index_select(1, self.own.flatten()).view(len(values), *self.own.shape)
        points = self.read(own.transpose(0, 1) @ self.axes - self.centre).transpose(0, 1)
        switches = torch.addmm(self.switch_bias, values, self.switches).clamp(0, 1)
        return torch.cat([to_unit(points, self.is_angle), switches], dim=1)

    def adopt(self, curves: list[Traced], switches: list[Switch], values: int) -> None:
        widest = max((int(curve.own.sum()) for curve in curves), default=0)
        own = torch.zeros(len(curves), widest, dtype=torch.long)
        axes, centre = torch.zeros(*own.shape, INPUTS), torch.zeros(len(curves), 1, INPUTS)
        for index, curve in enumerate(curves):
            count, width = curve.axes.shape
            own[index, :count], axes[index, :count, :width] = curve.own.nonzero()[:, 0], curve.axes
            centre[index, 0, :width] = curve.mean @ curve.axes
        weights = torch.zeros(values, len(switches))
        for index, switch in enumerate(switches):
            weights[switch.own, index] = switch.weights
        put(
            self,
            own=own,
            axes=axes,
            centre=centre,
            is_angle=torch.tensor([each.curve.is_angle for each in curves], dtype=torch.bool),
            first=torch.randn(len(curves), INPUTS + 1, HIDDEN) / 2,
            last=torch.zeros(len(curves), HIDDEN + 1, 2),
            switches=weights,
            switch_bias=torch.tensor([switch.bias for switch in switches]),
        )
