"""AtariARI's protocol (Anand et al. 2019): a linear classifier of each labelled RAM byte."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats
from sklearn.metrics import f1_score

import learner
from analysis.atariari import classifiers
from analysis.atariari.features import FEATURES
from analysis.atariari.lives import number_lives
from analysis.atariari.published import Scores
from analysis.inputs.episodes import Episodes
from collect.console import progress
from collect.errors import require
from collect.shards import atariari

# These are the authors'.
FRAMES = 50_000
SHORT_LIFE = 64  # frames; lives of no more are left out
LEAST_ENTROPY = 0.6  # nats

BATCH = 256  # frames that are read at a time


@dataclass
class Task:
    """The labels to predict, and the rows of the frames that train, validate and test."""

    game: str
    names: list[str]
    labels: np.ndarray
    life: np.ndarray
    picture: np.ndarray
    """Each frame's checksum."""
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    duplicates: int
    """Test frames that were removed because they also occur in training or validation."""
    dropped: list[str]
    """Labels of too little entropy."""

    @classmethod
    def of(cls, episodes: Episodes) -> Task:
        game, folder = episodes.attrs.get("game", ""), episodes.shards[0].path.parent
        require(
            game in atariari.GAMES and episodes.ram.size,
            f"{folder} does not hold one of AtariARI's games with its RAM; "
            f"collect one of {', '.join(atariari.GAMES)}.",
        )
        mend = f"name SHARDS from `{collecting(game)}`."
        life = number_lives(game, episodes.ram, episodes.episode)
        lives = np.flatnonzero(np.bincount(life) > SHORT_LIFE)
        require(
            len(lives) >= 3,
            f"the unseen games of {folder} have {len(lives)} of the 3 lives longer than "
            f"{SHORT_LIFE} frames that a split takes; {mend}",
        )
        first = min(7 * len(lives) // 10, len(lives) - 2)
        parts = np.split(lives, [first, max(8 * len(lives) // 10, first + 1)])
        train, validation, tested = (np.flatnonzero(np.isin(life, part)) for part in parts)

        rows = zip(episodes.shards, np.split(episodes.row, episodes.starts[1:-1]), strict=True)
        picture = np.concatenate([shard.checksums[own] for shard, own in rows])
        test = tested[~np.isin(picture[tested], picture[np.r_[train, validation]])]
        duplicates = len(tested) - len(test)
        test = test[np.bincount(life[test])[life[test]] > 1]
        require(len(test), f"every test frame of {folder} also occurs in training; {mend}")

        every, ram = atariari.variables(game), episodes.ram[np.isin(life, lives)]
        entropy = {name: stats.entropy(np.bincount(ram[:, byte])) for name, byte in every.items()}
        names = [name for name in every if entropy[name] >= LEAST_ENTROPY]
        require(names, f"no label of {folder} varies enough to be scored; {mend}")
        labels = episodes.ram[:, [every[name] for name in names]]
        dropped = [name for name in every if name not in names]
        return cls(game, names, labels, life, picture, train, validation, test, duplicates, dropped)

    @property
    def rows(self) -> np.ndarray:
        return np.r_[self.train, self.validation, self.test]

    def score(self, features: np.ndarray) -> Scores:
        """Weighted F1 by variable and category. `all` is the mean of the categories."""
        test = classifiers.draw(self.life, self.test, np.random.default_rng(0))
        guesses = classifiers.softmax_regression(
            features, self.labels, self.life, self.train, self.validation, test
        )
        scores = {
            name: float(f1_score(truth, guess, average="weighted"))
            for name, truth, guess in zip(self.names, self.labels[test].T, guesses.T, strict=True)
        }
        means = {
            f"all {category}": float(np.mean(kept))
            for category, names in atariari.categories(self.game).items()
            if (kept := [scores[name] for name in names if name in scores])
        }
        return {"all": float(np.mean([*means.values()]))} | means | scores


def collecting(game: str) -> str:
    """The command that collects play as the authors did."""
    return f"python -m collect.atari {game} --agent random --merge --seed 1 --out shards-probe"


def evaluate(
    model: learner.Model, episodes: Episodes, task: Task, features: Sequence[str]
) -> dict[str, Scores]:
    """The scores with each of these sets of features."""
    # Random play repeats itself, so each picture is encoded once.
    _, first, which = np.unique(task.picture[task.rows], return_index=True, return_inverse=True)
    distinct, codes = np.sort(task.rows[first]), np.zeros((len(episodes), model.units), "f4")
    with progress("Encoding", len(distinct)) as advance:
        for rows in np.split(distinct, range(BATCH, len(distinct), BATCH)):
            codes[rows] = model.encode(episodes.frames(rows))
            advance(len(rows))
    codes[task.rows] = codes[task.rows[first]][which]
    return {
        name: task.score(FEATURES[name](codes, task.train, model.unit_names)) for name in features
    }
