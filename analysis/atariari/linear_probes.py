"""AtariARI's protocol (Anand et al. 2019): a linear classifier of each labelled RAM byte."""

import hashlib
from dataclasses import dataclass

import numpy as np
from scipy import stats
from sklearn.metrics import f1_score

import learner
from analysis import measures
from analysis.atariari import classifiers
from analysis.inputs.episodes import Episodes
from collect.errors import require

FRAMES = 50_000
LEAST_ENTROPY = 0.6  # nats
WIDTH = 256  # features, as the published encoders have
CYCLES = np.geomspace(0.5, 64, 11)  # of the waves, over a unit's range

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
    units: dict[str, float]
    """F1 by variable, and over `all`, with the units as features."""
    waves: dict[str, float]
    """The same with their waves beside them."""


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

    def scores(features: np.ndarray) -> dict[str, float]:
        guesses = classifiers.softmax_regression(features, labels, train, validation)
        return f1(names, labels[test], guesses[test])

    return Result(
        frames=len(codes),
        episodes=int(count),
        duplicates=int((part == 2).sum() - test.sum()),
        dropped=[name for name in every if name not in names],
        units=scores(codes),
        waves=scores(with_waves(codes, train)),
    )


def with_waves(codes: np.ndarray, train: measures.Rows) -> np.ndarray:
    """The units, then sines and cosines of the most finely graded, to the published width.

    At the protocol's rate, a linear classifier cannot tell 150 positions apart along one number.
    The waves use no label, and each depends on a single unit.
    """
    low, extent = codes[train].min(0), np.ptp(codes[train], axis=0)
    scaled = (codes - low) / np.where(extent > 0, extent, 1)
    grades = np.array([stats.entropy(np.histogram(u, 128, (0, 1))[0]) for u in scaled[train].T])
    room = max(WIDTH - codes.shape[1], 0) // (2 * len(CYCLES))
    angles = 2 * np.pi * scaled[:, np.argsort(-grades, kind="stable")[:room], None] * CYCLES
    waves = np.concatenate([np.sin(angles), np.cos(angles)], axis=1).reshape(len(codes), -1)
    return np.hstack([codes, measures.standardise(waves)])


def f1(names: list[str], labels: np.ndarray, guesses: np.ndarray) -> dict[str, float]:
    """Weighted F1 by variable; `all` averages within each category, and then across them."""
    scores = {
        name: float(f1_score(truth, guess, average="weighted"))
        for name, truth, guess in zip(names, labels.T, guesses.T, strict=True)
    }
    kept = ([scores[name] for name in category if name in scores] for category in LABELS.values())
    return {"all": float(np.mean([np.mean(category) for category in kept if category]))} | scores
