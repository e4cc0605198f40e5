"""The gate: of the previous frame's code, each head lets one unit be replaced by the current one.

    gate = Gate(units=16, heads=3)
    mixed = swap(previous, current, gate(previous, current, gamma))

In training a head's weights are soft, noised and sharpened. In evaluation it takes one unit.
"""

import torch
from jaxtyping import Float
from torch import Tensor, nn

Code = Float[Tensor, "batch units"]
Weights = Float[Tensor, "batch heads units"]

SIGMA = 0.1  # the paper's
TINY = 1e-12


def sharpen(weights: Float[Tensor, "... units"], gamma: float) -> Float[Tensor, "... units"]:
    """Raise to the power gamma and renormalise, in log space: large powers underflow."""
    return (gamma * weights.clamp_min(TINY).log()).softmax(dim=-1)


def openness(weights: Weights) -> Code:
    """How far each unit's gate is open: the heads' weights added up, and at most 1."""
    return weights.sum(dim=1).clamp(max=1)


def swap(previous: Code, current: Code, weights: Weights) -> Code:
    """The previous code, with the gated units taken from the current one."""
    return torch.lerp(previous, current, openness(weights))


def top_weight(weights: Weights) -> Tensor:
    """How binary the gate is: the mean of each head's largest weight, on a unit or on none."""
    return weights.amax(dim=-1).maximum(1 - weights.sum(dim=-1)).mean()


class Heads(nn.Module):
    """What all gates share: continuation from soft weights in training to a hard choice."""

    def __init__(self, heads: int, sigma: float) -> None:
        super().__init__()
        self.heads, self.sigma = heads, sigma

    def choose(self, logits: Code, gamma: float, free: Tensor | None = None) -> Code:
        """One head's weights, over the units that are `free` (between 0 and 1)."""
        free = torch.ones_like(logits) if free is None else free
        if not self.training:
            taken = logits.masked_fill(free == 0, -torch.inf).argmax(dim=-1, keepdim=True)
            return torch.zeros_like(logits).scatter_(-1, taken, 1.0)
        return sharpen((logits.sigmoid() + self.sigma * torch.randn_like(logits)) * free, gamma)


class PaperGate(Heads):
    """The paper's heads: each is linear in the two codes, and none knows what the others took."""

    def __init__(self, units: int, heads: int, sigma: float = SIGMA) -> None:
        super().__init__(heads, sigma)
        self.score = nn.Linear(2 * units, heads * units)

    def forward(
        self, previous: Code, current: Code, gamma: float = 1.0, change: Code | None = None
    ) -> Weights:
        logits = self.score(torch.cat([previous, current], dim=-1))
        return self.choose(logits.unflatten(-1, (self.heads, -1)), gamma)


class Gate(Heads):
    """Heads that see each unit's change, and take in turn from the units still left.

    With `optional`, a head may stay shut, and its weights then add up to less than 1.
    `scale` says how large a change of 1 is in each unit, where they differ.
    """

    scale: Tensor

    def __init__(
        self,
        units: int,
        heads: int,
        optional: bool = False,
        scale: Tensor | float = 1.0,
        sigma: float = SIGMA,
    ) -> None:
        super().__init__(heads, sigma)
        self.register_buffer("scale", scale * torch.ones(units))
        # Each head weighs each unit's log change, previous value and current value. It starts
        # by preferring the unit that changed most.
        self.score = nn.Parameter(torch.tensor([1.0, 0, 0]).view(3, 1).repeat(heads, 1, units))
        self.bias = nn.Parameter(torch.zeros(heads, units))
        self.shut = nn.Parameter(torch.full((heads, int(optional)), -1.5))

    def forward(
        self, previous: Code, current: Code, gamma: float = 1.0, change: Code | None = None
    ) -> Weights:
        """`change` is how much each unit changed, if that is not the absolute difference."""
        change = (current - previous).abs() if change is None else change
        # Detached, or the encoder would learn to signal to the heads rather than to describe.
        seen = torch.stack(
            [(self.scale * change + 0.01).log(), previous.tanh(), current.tanh()], dim=1
        ).detach()
        units = previous.shape[-1]
        free = torch.ones_like(previous)
        chosen = []
        for score, bias, shut in zip(self.score, self.bias, self.shut, strict=True):
            logits = torch.cat([(score * seen).sum(dim=1) + bias, shut.expand(len(seen), -1)], -1)
            offered = nn.functional.pad(free, (0, len(shut)), value=1.0)
            chosen.append(self.choose(logits, gamma, offered)[:, :units])
            free = free * (1 - chosen[-1].detach())
        return torch.stack(chosen, dim=1)
