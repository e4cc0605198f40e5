"""Continuation in a linear basis: from a soft gate to a binary one, by Newton steps.

A unit's gate is open by `change² / (change² + width²)`, and a pair costs the sum over its units of
`log(change² + width²)`. While `width` is large that is the same in every basis. As it falls, the
cheapest basis becomes the one in which the fewest units change at once.
"""

import torch
from jaxtyping import Float
from torch import Tensor

Changes = Float[Tensor, "pairs features"]
Basis = Float[Tensor, "features units"]

ROUNDS = 50
FIRST_WIDTH, LAST_WIDTH = 5.0, 0.2  # in deviations of a unit's change; a narrow start gets stuck
FLATTEST = 0.02  # curvature; a step between two units that both change densely would be unbounded


def whitening(rows: Changes) -> Basis:
    """The basis in which the rows have unit mean square and no correlation."""
    power, axes = torch.linalg.eigh((rows.T @ rows).double() / len(rows))
    return (axes / (power.clamp(min=0) + 1e-6 * power[-1] + 1e-20).sqrt()).float()


def draw_by_leverage(changes: Changes, count: int) -> Changes:
    """Pairs drawn by how unusual their change is, or a lost life would count for nothing."""
    leverage = (changes @ whitening(changes)).square().sum(dim=1)
    return changes[torch.multinomial(leverage + 0.3 * leverage.mean() + 1e-12, count, True)]


def sparse_basis(changes: Changes) -> Basis:
    """The basis in which few units change at once.

    Units stay uncorrelated in their changes. Without that, several settle on one direction.
    """
    basis = whitening(changes)
    for done in range(ROUNDS):
        width = FIRST_WIDTH * (LAST_WIDTH / FIRST_WIDTH) ** min(1, done / (0.8 * ROUNDS))
        change = changes @ basis
        square = change.square()
        weight = 1 / (square + width**2)
        weight /= (weight * square).sum(dim=0) + 1e-9
        slope, curvature = (weight * change).T @ change, weight.T @ square
        turn = (slope - slope.T) / (curvature + curvature.T - 2).clamp(min=FLATTEST)
        basis = basis @ torch.matrix_exp(turn / torch.linalg.matrix_norm(turn, 2).clamp(min=1))
    return basis


def slow_basis(levels: Float[Tensor, "frames features"], changes: Changes) -> Basis:
    """What is left with the gate held open: a change costs its square, and the cheapest basis is
    that of the slowest features."""
    basis = whitening(changes)
    spread = (levels - levels.mean(dim=0)) @ basis
    return basis @ torch.linalg.eigh((spread.T @ spread).double())[1].float().flip(1)
