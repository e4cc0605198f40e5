"""Variables that no linear map can tell apart, such as the turn and the light of a face.

A network learns to pick each frame's successor among the frames around it, as the one that differs
in few slots. Its outputs are then sharpened, grouped and straightened, each variable gets a slot to
itself, and learning goes on.
"""

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from scipy.cluster.hierarchy import ClusterNode, linkage, to_tree
from scipy.spatial.distance import squareform
from torch import Tensor, nn

from learner.networks.gated.curves import Curve, trace, unexplained
from learner.networks.gated.fits import explained, perceptron, put, ridge, tents, to_share, to_unit
from learner.objective import Terms
from learner.sharpening import slow_basis, sparse_basis

SLOTS, WIDTH, HIDDEN = 10, 4, 256
RADIUS = 2.0  # of a variable within its slot, where a change of 1 opens the gate by half
STEEPNESS = 2.0  # of a successor's odds against the slots' prices
# On the successor's own changes. Without it spare slots learn the pairs by heart. Smooth motion
# makes the successor easy to pick and bears the higher one, at which jumping factors collapse.
PRICE, SMOOTH_PRICE = 0.12, 0.5
DRIFT = 0.5  # on a slot's level differing between clips; without it elevation holds head shape
ANCHOR = 0.3  # pull towards a variable's straight form, which it would else fold again
EXAMINED = 40_000  # pairs
WEAKEST, SMOOTH_WEAKEST = 0.003, 0.1  # of the strongest change; weaker directions are mixtures
QUIET = 0.3  # of a usual pair's change; in a pair with less, nothing changed
RELATED = 0.24  # correlation at which two units are one variable
STILL = 0.27  # a variable's smaller changes, against its usual one; noise has 0.32
SLOW = 0.1  # the pace below which a variable that always changes is kept too
THICK = 0.12  # share of a group that its curve may leave; a thicker one is tried as two
FAINTEST = 0.25  # of a variable's changes; fainter ones are mixtures of the others
COPY = 0.4  # share of a variable that others may explain

Outputs = Float[Tensor, "clips frames slots width"]


class Slots(nn.Module):
    used: Tensor
    """(slots, width): 1 where an output is in use. The variables' slots come first."""
    is_angle: Tensor

    def __init__(self, inputs: int = 1) -> None:
        super().__init__()
        self.network = perceptron(inputs, HIDDEN, HIDDEN, SLOTS * WIDTH)
        self.register_buffer("used", torch.ones(SLOTS, WIDTH))
        self.register_buffer("is_angle", torch.zeros(0, dtype=torch.bool))

    def outputs(self, inputs: Tensor) -> Float[Tensor, "... slots width"]:
        return self.network(inputs).unflatten(-1, (SLOTS, WIDTH)) * self.used

    def forward(self, inputs: Tensor) -> Float[Tensor, "frames variables"]:
        return to_unit(self.outputs(inputs)[:, : len(self.is_angle), :2] / RADIUS, self.is_angle)

    def adopt(self, curves: list[Curve], inputs: Tensor, keep_looking: bool) -> None:
        """Give each variable a slot, read from the last hidden layer. Other slots start anew."""
        head, step = self.network[-1], len(inputs) // 30_000 + 1
        hidden = F.pad(self.network[:-1](inputs[::step]), (0, 1), value=1.0)
        weights = torch.randn(SLOTS, WIDTH, HIDDEN + 1) / 100
        used = torch.full((SLOTS, WIDTH), float(keep_looking))
        for slot, curve in enumerate(curves):
            weights[slot, :2] = ridge(hidden, RADIUS * curve.target[::step], 1e-3).T
            used[slot] = torch.arange(WIDTH) <= curve.is_angle
        put(head, weight=weights.flatten(0, 1)[:, :-1], bias=weights.flatten(0, 1)[:, -1])
        put(self, used=used, is_angle=torch.tensor([c.is_angle for c in curves], dtype=torch.bool))

    def keep(self, kept: Bool[Tensor, " variables"]) -> None:
        order = F.pad(~kept, (0, SLOTS - len(kept)), value=True).int().argsort(stable=True)
        head, rows = self.network[-1], torch.arange(SLOTS * WIDTH).view(SLOTS, -1)[order].flatten()
        put(head, **{name: each[rows] for name, each in head.named_parameters()})
        put(self, used=self.used[order], is_angle=self.is_angle[kept])


def successor_loss(
    clips: Outputs,
    follows: Bool[Tensor, "clips frames frames"],
    targets: Tensor,
    gated: bool,
    smooth: bool,
) -> Terms:
    """`follows[clip, a, b]` says that frame b comes after frame a."""
    level = clips.mean(dim=1, keepdim=True)
    around = (clips - level).transpose(1, 2)
    square = around.square().sum(dim=-1)
    apart = (square[..., None] + square[..., None, :] - 2 * around @ around.mT).clamp(min=0)
    # With the gate each slot pays for its own change, and little more for a large than a small one.
    price = (apart + 0.01).sqrt().log1p().sum(dim=1) if gated else (apart.sum(dim=1) + 0.01).sqrt()
    known = follows.mT | torch.eye(follows.shape[1], dtype=torch.bool, device=clips.device)
    odds = (-STEEPNESS * price).masked_fill(known & ~follows, -1e4).log_softmax(dim=-1)
    weight = follows / follows.sum().clamp(min=1)
    drift = level.var(dim=0, correction=0).sum(dim=-1) / (square.mean(dim=(0, 2)) + 1)
    astray = clips[:, :, : targets.shape[2], :2] / RADIUS - targets
    return {
        "successor": -(weight * odds).sum(),
        "changes": (SMOOTH_PRICE if smooth else PRICE) * (weight * price).sum(),
        "drift": (0 if smooth else DRIFT) * drift.sum(),
        "anchor": ANCHOR * astray.square().sum(dim=(2, 3)).mean(),
    }


def find_variables(
    outputs: Tensor, pairs: Tensor, pictures: Tensor, gated: bool, smooth: bool
) -> list[Curve]:
    """The variables in a network's outputs for all frames, the clearest first."""
    pairs = pairs[torch.randperm(len(pairs))[:EXAMINED]]
    changes = outputs[pairs[:, 1]] - outputs[pairs[:, 0]]
    power, axes = torch.linalg.eigh(changes.T @ changes)
    axes = axes[:, power >= (SMOOTH_WEAKEST if smooth else WEAKEST) * power[-1]]
    outputs, changes = outputs @ axes, changes @ axes
    # Where nothing changes all units are still together, which would relate them all.
    busy = changes.square().sum(dim=1) >= QUIET**2 * changes.square().sum(dim=1).mean()
    basis = sparse_basis(changes[busy]) if gated else slow_basis(outputs, changes)
    units, steps, drawn = outputs @ basis, changes @ basis, torch.linalg.pinv(basis)

    def examine(group: ClusterNode, may_split: bool) -> list[tuple[float, Curve]]:
        """The variables among some units, each with the usual size of its changes."""
        halves = [] if group.is_leaf() else [group.left, group.right]
        if group.dist > 1 - RELATED:
            return [found for half in halves for found in examine(half, True)]
        points = units[:, group.pre_order()] @ drawn[group.pre_order()]
        points = points - points.mean(dim=0)
        curve = trace(points, pairs, pictures)
        left = unexplained(curve, points).square().sum() / points.square().sum()
        step = (points[pairs[:, 1]] - points[pairs[:, 0]]).norm(dim=1)
        size = float(step.square().mean().sqrt())
        if left > THICK * (1 if may_split else 2):
            return [found for half in halves * may_split for found in examine(half, False)]
        is_slow = size**2 < 2 * SLOW * points.var(dim=0).sum()
        is_still = size > FAINTEST and step.quantile(0.25) < STILL * size
        return [(size, curve)] if is_slow or is_still or not gated else []

    candidates = examine(_tree(units[pairs[:, 0]], steps[busy], gated, smooth), True)
    curves: list[Curve] = []
    known = torch.zeros(len(pairs), 1)
    for _, curve in sorted(candidates, key=lambda each: -each[0]):
        target, is_angle = curve.target[pairs[:, 0]], torch.tensor(curve.is_angle)
        if len(curves) < SLOTS and explained(known, target) < COPY:
            curves.append(curve)
            known = torch.cat([known, tents(to_share(to_unit(target, is_angle), is_angle), 12)], 1)
    return curves


def _together(differences: Tensor) -> Tensor:
    """How much each two columns are large, or small, at once."""
    sizes = (differences.abs() / (differences.std(dim=0) + 1e-9) + 0.1).log()
    return torch.corrcoef(sizes.T).nan_to_num()


def _maximal_correlation(levels: Tensor) -> Tensor:
    """For each two columns, the highest correlation between smooth functions of them."""
    ranks = levels.argsort(dim=0).argsort(dim=0).T / len(levels)
    functions = tents(ranks, 6)[..., 1:]
    functions = torch.linalg.qr(functions - functions.mean(dim=1, keepdim=True)).Q
    return torch.linalg.matrix_norm(torch.einsum("anf,bng->abfg", functions, functions), 2)


def _tree(levels: Tensor, changes: Tensor, gated: bool, smooth: bool) -> ClusterNode:
    """Units belong together if they open together, or if each one's level tells of the other's."""
    if levels.shape[1] == 1:
        return ClusterNode(0)

    related = _together(levels - levels.roll(1, 0))
    if gated:
        related = related.maximum(_together(changes))
    if smooth:  # in small steps along an arc, one unit stands still where the other moves most
        related = related.maximum(_maximal_correlation(levels) ** 4)
    return to_tree(linkage(squareform(1 - related.clamp(max=1).numpy(), checks=False), "average"))
