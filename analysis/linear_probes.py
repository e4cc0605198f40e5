"""AtariARI's protocol (Anand et al. 2019): a linear classifier of each labelled RAM byte."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy import stats
from sklearn.metrics import f1_score
from torch import Tensor

import learner
from analysis import measures
from analysis.episodes import Episodes
from analysis.measures import Rows
from collect.cli import progress, require

FRAMES = 50_000
LEAST_ENTROPY = 0.6  # nats
EPOCHS, PATIENCE, BATCH, RATE = 100, 15, 64, 3e-4

#: AtariARI's Breakout labels as they are, mistakes included: category -> variable -> byte.
LABELS = {
    "agent": {"player_x": 72},
    "ball": {"ball_x": 99, "ball_y": 101},
    "score": {"score": 84},
    "other": {"blocks_hit_count": 77} | {f"block_bit_map_{byte}": byte for byte in range(30)},
}
#: Their F1 on the play of a trained PPO agent.
PUBLISHED = {
    method: dict(zip(["all", "player_x", "ball_x", "ball_y"], row, strict=True))
    for method, row in {
        "Random CNN": (0.34, 0.34, 0.01, 0.01),
        "VAE": (0.59, 0.70, 0.01, 0.01),
        "CPC": (0.55, 0.57, 0.20, 0.19),
        "ST-DIM": (0.66, 0.81, 0.34, 0.27),
        "Supervised": (0.87, 0.96, 0.56, 0.52),
    }.items()
}


@dataclass
class Result:
    frames: int
    episodes: int
    duplicates: int
    """Test frames that were removed because they also occur in training or validation."""
    dropped: list[str]
    """Labels of too little entropy."""
    protocol: dict[str, float]
    """F1 by variable, and over `all`, with the published optimiser."""
    best_linear: dict[str, float]
    """The same, where validation may prefer `nearest_median`. Not the published protocol."""


def evaluate(model: learner.Model, episodes: Episodes) -> Result:
    count = episodes.group.max() + 1
    require(
        episodes.attrs.get("game") == "breakout" and episodes.ram.size,
        f"{episodes.shards[0].path.parent} does not hold Breakout with its RAM, and only "
        "Breakout's AtariARI labels are included; give shards from collect.breakout.",
    )
    require(count >= 3, "two unseen games cannot be split three ways; give SHARDS with more.")
    parts, hashes = [], []
    for frames in episodes.batches("Encoding"):
        parts.append(model.encode(frames))
        hashes += [hashlib.sha256(frame).digest() for frame in frames]
    codes, picture = measures.standardise(np.concatenate(parts)), np.array(hashes)

    held, tested = max(round(0.3 * count), 2), max(round(0.2 * count), 1)
    part = np.digitize(episodes.group, [count - held, count - min(tested, held - 1)])
    train, validation = part == 0, part == 1
    test = (part == 2) & ~np.isin(picture, picture[part < 2])
    require(test.any(), "every test frame also occurs in training; give SHARDS with more games.")

    every = {name: byte for labels in LABELS.values() for name, byte in labels.items()}
    entropy = {name: stats.entropy(np.bincount(episodes.ram[:, b])) for name, b in every.items()}
    names = [name for name in every if entropy[name] >= LEAST_ENTROPY]
    labels = episodes.ram[:, [every[name] for name in names]]

    fitted = softmax_regression(codes, labels, train, validation)
    nearest = nearest_median(codes, labels, train, validation)
    right = [(guess == labels)[validation].mean(0) for guess in (fitted, nearest)]
    best = np.where(right[1] > right[0], nearest, fitted)
    protocol, best_linear = (f1(names, labels[test], guess[test]) for guess in (fitted, best))
    return Result(
        frames=len(codes),
        episodes=int(count),
        duplicates=int((part == 2).sum() - test.sum()),
        dropped=[name for name in every if name not in names],
        protocol=protocol,
        best_linear=best_linear,
    )


def f1(names: list[str], labels: np.ndarray, guesses: np.ndarray) -> dict[str, float]:
    """Weighted F1 by variable; `all` averages within each category, and then across them."""
    scores = {
        name: float(f1_score(truth, guess, average="weighted"))
        for name, truth, guess in zip(names, labels.T, guesses.T, strict=True)
    }
    kept = ([scores[name] for name in category if name in scores] for category in LABELS.values())
    return {"all": float(np.mean([np.mean(category) for category in kept if category]))} | scores


def softmax_regression(
    codes: np.ndarray, labels: np.ndarray, train: Rows, validation: Rows
) -> np.ndarray:
    """Each column of `labels` as guessed for every row, at its classifier's best epoch.

    The classifiers sit side by side in one layer. Values that training lacks could never win,
    so they get no output, which makes an epoch ten times cheaper than with all 256.
    """
    classes, numbers = zip(
        *(np.unique(y, return_inverse=True) for y in labels[train].T), strict=True
    )
    sizes = [len(values) for values in classes]
    owner = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    targets = torch.from_numpy(np.column_stack(numbers) + np.cumsum([0, *sizes[:-1]]))
    inputs = torch.from_numpy(codes).float()
    examples, order = inputs[train], torch.Generator().manual_seed(0)
    layer = torch.nn.Linear(codes.shape[1], sum(sizes))
    for parameter in layer.parameters():
        torch.nn.init.zeros_(parameter)  # The problem is convex, and this needs no seed.
    optimiser = torch.optim.Adam(layer.parameters(), RATE, eps=1e-5, fused=True)

    guesses = np.zeros_like(labels)
    best, stalled = np.full(len(sizes), -1.0), np.zeros(len(sizes))
    with progress("Fitting", EPOCHS) as advance:
        for _ in range(EPOCHS):
            for rows in torch.randperm(len(examples), generator=order).split(BATCH):
                optimiser.zero_grad()
                _cross_entropy(layer(examples[rows]), targets[rows], owner).backward()
                optimiser.step()
            for column, logits in enumerate(layer(inputs).detach().split(sizes, dim=1)):
                guess = classes[column][logits.numpy().argmax(1)]
                accuracy = (guess == labels[:, column])[validation].mean()
                stalled[column] += 1
                if accuracy > best[column] and stalled[column] <= PATIENCE:
                    best[column], stalled[column], guesses[:, column] = accuracy, 0, guess
            advance(1)
    return guesses


def _cross_entropy(logits: Tensor, targets: Tensor, owner: Tensor) -> Tensor:
    """Summed over classifiers, where `owner` says which one each column of `logits` belongs to."""
    owner, empty = owner.expand_as(logits), logits.new_zeros(targets.shape)
    top = empty.scatter_reduce(1, owner, logits.detach(), "amax", include_self=False)
    logits = logits - top.gather(1, owner)
    totals = empty.scatter_add(1, owner, logits.exp())
    return (totals.log() - logits.gather(1, targets)).sum(1).mean()


def nearest_median(
    codes: np.ndarray, labels: np.ndarray, train: Rows, validation: Rows
) -> np.ndarray:
    """Guesses from one unit each: the value whose median is nearest. Also a linear classifier.

    Telling 150 positions apart along one unit takes weights in the thousands, which the published
    optimiser cannot reach.
    """
    guesses = np.zeros_like(labels)
    for column, label in enumerate(labels.T):
        medians = pd.DataFrame(codes[train]).groupby(label[train]).median()
        accuracy = [
            (_nearest(medians[unit], codes[validation, unit]) == label[validation]).mean()
            for unit in medians
        ]
        unit = int(np.argmax(accuracy))
        guesses[:, column] = _nearest(medians[unit], codes[:, unit])
    return guesses


def _nearest(medians: pd.Series, values: np.ndarray) -> np.ndarray:
    ordered = medians.sort_values()
    borders = ordered.rolling(2).mean().to_numpy()[1:]
    return ordered.index.to_numpy()[np.searchsorted(borders, values)]
