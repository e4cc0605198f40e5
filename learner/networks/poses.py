"""The start of the aligned network: units that each follow one thing that changes between frames.

Left to gradient descent, a unit folds: a face looks much the same turned left or right, so both
get one value, and no small step unfolds it. So we first give each changing thing several numbers,
in which it traces a curve that need not cross itself, and then lay that curve straight.
"""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.stats import rankdata
from sklearn.manifold import SpectralEmbedding
from torch import Tensor, nn

from learner.networks.aligned import HIDDEN, glance, perceptron
from learner.pairs import Pairs, Size

SAMPLE = 40_000  # pairs; with fewer people, the units learn the people instead of their poses
SLOTS, WIDTH = 5, 8  # changing things looked for, and the numbers that each is given
GROUP = 28  # neighbouring pairs of an episode that must be told apart
STEPS = 3000
LEVELLING = 0.5  # share of an episode's mean pose that is put down to identity, not to chance
TRACED = 4000  # points through which each curve is traced
BUSY = 0.1  # share of the pairs in which a slot must be the one that changed
DRIFT = 1.0  # price of a slot's level differing between episodes; else elevation holds head shape


def fit_poses(pairs: Pairs, size: Size) -> tuple[nn.Sequential, int]:
    """A network from a glance at a frame of this size to one number for each changing thing,
    and the count of those."""
    frames, clips = pairs.sample(SAMPLE, size)
    channels = torch.from_numpy(frames).movedim(-1, 1)[:, : 1 if pairs.grey else 3]
    sample = channels.flatten(1).unflatten(0, (-1, 2)).contiguous()
    episodes = np.split(np.arange(len(clips)), np.flatnonzero(np.diff(clips)) + 1)
    pieces = [
        piece for rows in episodes for piece in np.array_split(rows, max(1, len(rows) // GROUP))
    ]
    groups = torch.tensor(np.array([np.resize(piece, GROUP) for piece in pieces]))
    network = perceptron(sample.shape[-1], HIDDEN, HIDDEN, SLOTS * WIDTH)

    def slots(rows: Tensor) -> Tensor:
        """(..., 2, SLOTS, WIDTH), for the two frames of some pairs."""
        return network(glance(sample[rows].flatten(0, -2) / 255)).view(*rows.shape, 2, SLOTS, WIDTH)

    def contrast(progress: float) -> Tensor:
        """Pick each frame's successor from its group, as the one that differs in a single slot."""
        previous, current = slots(groups[torch.randint(len(groups), (3,))]).permute(2, 0, 3, 1, 4)
        apart = torch.cdist(previous, current, compute_mode="donot_use_mm_for_euclid_dist")
        likely = apart.logsumexp(dim=1) - apart.sum(dim=1)
        itself = (apart < 1e-3).all(dim=1) & ~torch.eye(GROUP, dtype=torch.bool)
        surprise = -likely.masked_fill(itself, -1e4).log_softmax(-1).diagonal(0, 1, 2).mean()
        level, spread = current.mean(dim=2).square(), current.var(dim=2)
        drift = level.sum(-1).mean(0) / (spread.sum(-1).mean(0) + 1)
        return surprise + DRIFT * progress * drift.sum()

    _descend(network, contrast)
    with torch.no_grad():
        previous, current = torch.cat(
            [slots(r) for r in torch.arange(len(clips)).split(1024)]
        ).unbind(1)
    changed = (current - previous).norm(dim=-1).argmax(dim=1)
    busy = [slot for slot in range(SLOTS) if (changed == slot).float().mean() > BUSY]
    along = np.stack([_straighten(current[:, slot].numpy()) for slot in busy], axis=1)
    straight = torch.tensor(
        np.concatenate([along[r] - LEVELLING * along[r].mean(0) for r in episodes])
    ).float()

    def imitate(progress: float) -> Tensor:
        rows = torch.randint(len(clips), (128,))
        return (network(glance(sample[rows, 1] / 255)) - straight[rows]).square().mean()

    network[-1] = nn.Linear(HIDDEN, len(busy))
    _descend(network, imitate)
    return network, len(busy)


def _straighten(curve: NDArray) -> NDArray:
    """How far along a curve each of its points lies, evenly from -2 to 2."""
    traced = curve[:: len(curve) // TRACED + 1]
    neighbours = min(20, len(traced) // 2)
    # A few stray points between two arms of the curve would join them into a loop.
    loneliness = KDTree(traced).query(traced, [neighbours])[0][:, 0]
    traced = traced[loneliness <= np.quantile(loneliness, 0.95)]
    along = SpectralEmbedding(1, n_neighbors=neighbours, random_state=0).fit_transform(traced)
    return 4 * rankdata(along[KDTree(traced).query(curve)[1], 0]) / len(curve) - 2


def _descend(module: nn.Module, loss: Callable[[float], Tensor]) -> None:
    optimiser = torch.optim.Adam(module.parameters(), betas=(0.9, 0.99), fused=True)
    for step in range(STEPS):
        optimiser.param_groups[0]["lr"] = 1e-3 * min((step + 1) / 50, 1, 2 * (1 - step / STEPS))
        optimiser.zero_grad()
        loss(step / STEPS).backward()
        optimiser.step()
