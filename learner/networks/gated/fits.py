"""Least squares, and the few other tools that every stage fits with."""

import math
from itertools import pairwise

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

LINE_SPREAD = math.sqrt(12)  # makes an even spread from 0 to 1 as wide as a circle of radius 1


def put(module: nn.Module, **tensors: Tensor) -> None:
    """Replace parameters and buffers, whatever their shapes were."""
    for name, value in tensors.items():
        old = getattr(module, name)
        value = value.detach().clone(memory_format=torch.contiguous_format)
        setattr(module, name, nn.Parameter(value) if isinstance(old, nn.Parameter) else value)


def perceptron(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.LayerNorm(outputs), nn.GELU()]
    return nn.Sequential(*layers[:-2])


def ridge(inputs: Tensor, targets: Tensor, strength: float = 1e-4) -> Tensor:
    """The weights that take the rows of `inputs` to those of `targets`."""
    gram = (inputs.T @ inputs).double()
    gram += (strength * gram.diag().mean() + 1e-9) * torch.eye(len(gram))
    return torch.linalg.solve(gram, (inputs.T @ targets).double()).float()


def explained(inputs: Tensor, targets: Tensor) -> float:
    """The share of the targets' variance that a linear fit to the inputs explains."""
    inputs, targets = inputs - inputs.mean(dim=0), targets - targets.mean(dim=0)
    left = (targets - inputs @ ridge(inputs, targets)).square().sum()
    return float(1 - left / (targets.square().sum() + 1e-12))


def principal_axes(rows: Tensor, most: int, weakest: float) -> tuple[Tensor, Tensor]:
    """Of centred rows: the leading axes as columns, and the deviation along each. Those below
    `weakest` times the first are left out."""
    _, strength, axes = torch.svd_lowrank(rows, min(most + 16, *rows.shape), niter=3)
    count = min(most, int((strength > weakest * strength[0]).sum()))
    return axes[:, :count], strength[:count] / math.sqrt(len(rows))


def to_unit(points: Float[Tensor, "... 2"], is_angle: Bool[Tensor, "..."]) -> Tensor:
    """A variable is read as two numbers: the cosine and sine of an angle, or a place on a line
    and 0. Its unit is the angle, or runs from about 0 to 1."""
    first, second = points.unbind(dim=-1)
    return torch.where(is_angle, torch.atan2(second, first), first / LINE_SPREAD + 0.5)


def to_share(units: Tensor, is_angle: Bool[Tensor, "..."]) -> Tensor:
    """How far along its line, or around its circle, each unit is: from 0 to 1."""
    return torch.where(is_angle, units / math.tau % 1, units.clamp(0, 1))


def tents(share: Float[Tensor, "..."], knots: int) -> Float[Tensor, "... knots"]:
    """The weights of linear interpolation between evenly spaced knots."""
    places = torch.arange(knots, device=share.device)
    return (1 - (share[..., None] * (knots - 1) - places).abs()).clamp(min=0)
