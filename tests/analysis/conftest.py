"""A toy game, and models of it whose answers are known because they are written out."""

import numpy as np
import pytest

from analysis.study import Study
from collect.shards import Episode, write

SIZE = (48, 64)
NAMES = ("paddle_x", "ball_x", "ball_y", "lives", "level")
DIGITS = np.random.default_rng(0).random((6, 5, 8)) < 0.5


def draw(paddle, x, y, lives, ball_shown):
    frame = np.zeros((*SIZE, 3), np.uint8)
    paddle, x, y, lives = (
        round(float(v)) for v in np.clip([paddle, x, y, lives], 0, [56, 62, 45, 5])
    )
    frame[44:47, paddle : paddle + 8] = 200, 70, 70
    frame[1:6, 20:28][DIGITS[lives]] = 140
    if ball_shown > 0.5:
        frame[y : y + 3, x : x + 2] = 200, 70, 70
    return frame


def play(rng, steps):
    """States (paddle, x, y, lives, ball shown), of which the paddle often rests."""
    paddle = rng.integers(0, 57, steps).repeat(rng.integers(1, 4, steps))[:steps]
    x, y = rng.integers([0, 10], [63, 38], (steps, 2)).T
    lives = 5 - np.searchsorted(np.sort(rng.choice(steps - 1, 4, replace=False)), np.arange(steps))
    return np.column_stack([paddle, x, y, lives, rng.random(steps) > 0.1]).astype(float)


class Oracle:
    """Knows each frame's state. `to_code` and `to_state` say how its units hold that."""

    heads = 3

    def __init__(self, states, to_code=np.copy, to_state=np.copy, paint=draw):
        self.states, self.to_code, self.to_state, self.paint = states, to_code, to_state, paint

    def encode(self, frames):
        return self.to_code(np.array([self.states[f.tobytes()] for f in frames])).astype("f4")

    def decode(self, codes):
        width = len(next(iter(self.states.values())))
        return np.array([self.paint(*state[:width]) for state in self.to_state(codes)])

    def gates(self, previous, current):
        """The heads take the first units that changed."""
        changed = self.encode(previous) != self.encode(current)
        units = np.argsort(~changed, axis=1, kind="stable")[:, : self.heads]
        return np.where(np.take_along_axis(changed, units, 1), units, -1)

    def untrained(self):
        rng = np.random.default_rng(0)
        shuffled = lambda states: self.to_code(rng.random(states.shape))  # noqa: E731
        return Oracle(self.states, shuffled, self.to_state, self.paint)


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    """`world(states, paint, labels)` writes shards, and returns their folder and an `Oracle`."""

    def make(states, paint, labels, episodes=8, origin=lambda rows: None, periods=None):
        folder, frames = tmp_path_factory.mktemp("world"), np.array([paint(*s) for s in states])
        for number, rows in enumerate(np.array_split(np.arange(len(states)), episodes)):
            factors = {name: values[rows] for name, values in labels.items()}
            episode = Episode(number, frames[rows], factors=factors, origin=origin(rows))
            write(folder / f"{number:03}.h5", [episode], {"source": "video"}, periods=periods)
        known = dict(zip(map(np.ndarray.tobytes, frames), states, strict=True))
        return folder, Oracle(known, paint=paint)

    return make


@pytest.fixture(scope="session")
def toy(world):
    """`toy(...)` is a study of an `Oracle`, on `games` with the factors called `names`."""
    worlds = {}

    def games_of(games=8, steps=150, names=NAMES):
        if (key := (games, steps, names)) not in worlds:
            rng = np.random.default_rng(1)
            played = np.concatenate([play(rng, steps) for _ in range(games)])
            factors = np.column_stack([played[:, :4], np.ones(len(played))])
            absent = played[:, 4] == 0
            played[absent, 1:3], factors[absent, 1:3] = 0, np.nan
            worlds[key] = world(played, draw, dict(zip(names, factors.T, strict=False)), games)
        return worlds[key]

    def study(*oracle, games=8, steps=150, names=NAMES, frames=1000, **more):
        folder, perfect = games_of(games, steps, names)
        return Study.of(Oracle(perfect.states, *oracle, **more), folder, frames)

    study.draw, study.games = draw, games_of
    return study
