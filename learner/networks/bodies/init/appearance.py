"""What the things' pictures teach without labels: head from tail, who is who, and their shapes."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from learner.networks.bodies import linking
from learner.networks.bodies.locating import Things

FOLDS = 4  # Runs are scored by a fit to the other folds, or any labels would confirm themselves.
STARTS = 4  # of the search for identities, which can end in a poor split


def components(rows: NDArray, count: int) -> NDArray:
    """(count or fewer, values): the directions in which the rows have most energy."""
    wanted = min(count + 8, *rows.shape)  # the randomised method needs a few to spare
    return torch.svd_lowrank(torch.from_numpy(rows), wanted, niter=3)[2].T[:count].numpy()


def learn_heads(
    pictures: NDArray, poses: NDArray, linked: NDArray, run: NDArray, things: Things
) -> tuple[NDArray, float, NDArray]:
    """The head's filter, how reliably things move head first, and where the axis points to it.

    A thing keeps its head from frame to frame, and mostly walks behind it.
    """
    limits, clean = things.limits, (poses["area"] > 0) & ~poses["touching"] & things.turns
    if not clean.any():
        return np.zeros_like(pictures[0, 0]), 0.0, np.ones(poses.shape, bool)
    flat = pictures.reshape(*poses.shape, -1)
    odd = pictures[clean] - pictures[clean][..., ::-1, ::-1]
    odd += odd[..., ::-1, :]  # what lies to one side, such as a wall, says nothing of the head
    basis = components(odd.reshape(len(odd), -1), limits.head_components)
    features, fold = flat @ basis.T, np.broadcast_to(run[:, None] % FOLDS, poses.shape)
    floor = limits.least_difference**2 * np.square(flat[clean]).sum(axis=1).mean()
    motion = limits.motion_evidence * linking.forwards(poses, linked, things)

    def fit(rows: NDArray, sign: NDArray) -> NDArray:
        x = features[rows]
        return np.linalg.solve(
            x.T @ x + (len(x) + 1) * floor * np.eye(len(basis)), x.T @ sign[rows]
        )

    # From the motion, and from the picture's most lopsided feature.
    trials = []
    for evidence in motion, features[..., 0] / (features[clean][:, 0].std() + 1e-6):
        for _ in range(limits.rounds):
            sign = 2.0 * linking.head_first(poses, linked, evidence, things) - 1
            score = np.zeros(poses.shape)
            for each in range(FOLDS):
                score[fold == each] = features[fold == each] @ fit(clean & (fold != each), sign)
            margin = (sign * score)[clean]
            odds = 2 * max(margin.mean(), 0) / (margin.var() + 1e-3)
            forward = (sign * motion)[clean].sum() / (abs(motion[clean]).sum() + 1e-6)
            evidence = linking.weighed(odds * score, poses, things) + forward * motion
        sign *= np.copysign(1, forward)
        head = odds * fit(clean, sign) @ basis
        trials.append(
            ((margin > 0).mean() + limits.motion_vote * abs(forward), head, abs(forward), sign > 0)
        )
    _, head, forward, heads = max(trials, key=lambda trial: trial[0])
    return head.reshape(pictures.shape[2:]).astype(np.float32), forward, heads


def learn_identities(
    pictures: NDArray, poses: NDArray, linked: NDArray, run: NDArray, things: Things
) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """The traits' filters, their weights on log area, each thing's usual traits, and the column
    that holds each thing in each frame.

    Things that are seen together are different, and each stays itself until it touches another.
    """
    limits, count = things.limits, poses.shape[1]
    clean, order = (poses["area"] > 0) & ~poses["touching"], np.indices(poses.shape)[1]
    if count == 1 or not clean.any():
        return pictures[0, :0], np.zeros(0), np.zeros((count, 0)), order
    flat = pictures.reshape(*poses.shape, -1)
    basis = components(flat[clean] - flat[clean].mean(axis=0), limits.components)
    basis = basis / np.sqrt(np.square(flat[clean]).sum(axis=1).mean())
    features = np.dstack([flat @ basis.T, np.log(poses["area"].clip(min=1)) / 2])

    # A stretch ends when any thing appears, vanishes, or begins or ceases to touch another.
    changes = (clean != np.roll(clean, 1, axis=0)) | (clean & ~linked)
    firsts = np.flatnonzero(changes.any(axis=1) | (np.diff(run, prepend=-1) != 0))
    stretch = np.searchsorted(firsts, np.arange(len(run)), side="right") - 1
    frames = np.add.reduceat(clean, firsts, dtype=int)
    means = np.add.reduceat(features * clean[..., None], firsts) / frames.clip(min=1)[..., None]
    floor = limits.least_difference**2 * np.eye(features.shape[2])

    def fit(rows: NDArray, label: NDArray) -> tuple[NDArray, NDArray]:
        """The matrix that whitens each thing's scatter, and each thing's mean."""
        x, member = features[rows], np.eye(count)[label[rows]]
        usual = member.T @ x / member.sum(axis=0).clip(min=1)[:, None]
        scatter = x - member @ usual
        return np.linalg.cholesky(np.linalg.inv(scatter.T @ scatter / (len(x) + 1) + floor)), usual

    def labels(whiten: NDArray, usual: NDArray) -> NDArray:
        costs = (cdist(each @ whiten, usual @ whiten, "sqeuclidean") for each in means)
        pairs = zip(costs, frames, strict=True)
        return np.array([linear_sum_assignment(c * n[:, None])[1] for c, n in pairs])[stretch]

    trials = []
    longest = np.argsort(-frames.min(axis=1), kind="stable")[: STARTS - 1]
    for label in [order, *(labels(floor, means[each]) for each in longest)]:
        for _ in range(limits.rounds):
            whiten, usual = fit(clean, label)
            label = labels(whiten, usual)
        trials.append((np.log(whiten.diagonal()).sum(), label))
    label = max(trials, key=lambda trial: trial[0])[1]
    # Name each identity after the column that it is mostly in, whose usual size is its own.
    shared = np.eye(count)[label[clean]].T @ np.eye(count)[order[clean]]
    label = linear_sum_assignment(shared, maximize=True)[1][label]

    scores = np.zeros((*poses.shape, count))
    for each in range(FOLDS):
        rows = run % FOLDS == each
        scores[rows] = _likeness(features[rows], *fit(clean & ~rows[:, None], label))
    kind = _kinds(scores[clean], label[clean], limits.separable)
    whiten, usual = fit(clean, kind[label])
    usual = usual[: kind.max() + 1] @ whiten
    directions = np.linalg.svd(usual - usual.mean(axis=0))[2][: len(usual) - 1].T
    weights = whiten @ directions
    traits = (weights[:-1].T @ basis).reshape(-1, *pictures.shape[2:]).astype(np.float32)
    return traits, weights[-1] / 2, (usual @ directions)[kind], label.argsort(axis=1)


def _likeness(features: NDArray, whiten: NDArray, usual: NDArray) -> NDArray:
    usual = usual @ whiten
    return features @ whiten @ usual.T - np.square(usual).sum(axis=1) / 2


def _kinds(scores: NDArray, label: NDArray, separable: float) -> NDArray:
    """A number for each thing, which look-alikes share.

    Sorting equal things by any chance trait makes the ends of the order differ, but never
    neighbours in it, so a chain of things that cannot be told apart is one kind.
    """
    count = scores.shape[1]
    mean, variance = np.zeros((2, count, count))
    for thing in np.unique(label):
        leads = scores[label == thing, thing, None] - scores[label == thing]
        mean[thing], variance[thing] = leads.mean(axis=0), leads.var(axis=0)
    alike = mean + mean.T <= separable * np.sqrt((variance + variance.T) / 2)
    return connected_components(alike, directed=False)[1]


def learn_shapes(
    pictures: NDArray,
    poses: NDArray,
    linked: NDArray,
    kind: NDArray,
    repeated: NDArray,
    things: Things,
) -> tuple[NDArray, NDArray, NDArray]:
    """Each thing's mean picture, the usual changes of picture, and which things show each.

    `repeated` is each thing's squared error when the previous frame stands in for its picture.
    """
    limits, present = things.limits, poses["area"] > 0
    clean = present & ~poses["touching"]
    clean |= present & ~clean.any(axis=0)
    flat = pictures.reshape(*poses.shape, -1)
    alike = (kind[:, None] == kind).astype(np.float32)
    sums = np.einsum("ft,ftv->tv", clean.astype(np.float32), flat)
    templates = alike @ sums / (alike @ clean.sum(axis=0, dtype=np.float32)).clip(min=1)[:, None]
    rest = (flat - templates) * clean[..., None]
    # What bends one way can bend the other, whether or not the sample shows it.
    mirrored = rest.reshape(pictures.shape)[clean & things.turns][..., ::-1, :]
    examples = np.concatenate([rest[clean], mirrored.reshape(-1, rest.shape[2])])
    basis = components(examples, limits.most_shapes // len(kind))

    values = rest @ basis.T
    both = (linked & clean & np.roll(clean, 1, axis=0))[..., None]
    seen = (alike @ clean.sum(axis=0)).clip(min=1)[:, None]
    variance = alike @ np.square(values).sum(axis=0) / seen
    error = alike @ np.einsum("ftv,ftv->t", rest, rest)[:, None] / seen
    steps = alike @ (both * np.square(values - np.roll(values, 1, axis=0))).sum(axis=0)
    steps = steps / (alike @ both.sum(axis=0)).clip(min=1)
    repeated = alike @ repeated / alike.sum(axis=1)
    shows = error - variance.cumsum(axis=1) + variance > limits.well_drawn * repeated[:, None]
    shows &= steps < 2 * (1 - limits.steady_shape) * variance
    used = shows.any(axis=0)
    shapes = (basis * np.sqrt(variance.max(axis=0))[:, None])[used].astype(np.float32)
    shape = pictures.shape[2:]
    return templates.reshape(-1, *shape), shapes.reshape(-1, *shape), shows[:, used]
