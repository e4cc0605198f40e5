"""A toy game, and models of it whose answers are known because they are written by hand."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from analysis.inputs.episodes import Episodes
from analysis.study import Study
from collect.shards import Episode, open_folder, write
from learner import Model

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

    size, heads = SIZE, 3

    def __init__(self, states, to_code=np.copy, to_state=np.copy, paint=draw):
        self.states, self.to_code, self.to_state, self.paint = states, to_code, to_state, paint
        self.units = to_code(np.ones((1, 5))).shape[1]
        self.unit_names = [f"unit {n}" for n in range(self.units)]
        self.run = SimpleNamespace(
            path=Path("toy"),
            settings={"preset": "oracle", "seed": 0},
            seconds=1.0,
            curves=lambda: {"loss": (np.arange(9), 1 / np.arange(1, 10))},
        )

    def encode(self, frames):
        return self.to_code(np.array([self.states[f.tobytes()] for f in frames])).astype("f4")

    def decode(self, codes):
        return np.array([self.paint(*state[:5]) for state in self.to_state(codes)])

    def mix(self, before, after):
        """The heads take the first units that changed, and the prediction is perfect."""
        changed = before != after
        units = np.argsort(~changed, axis=1, kind="stable")[:, : self.heads]
        return after, np.where(np.take_along_axis(changed, units, 1), units, -1)

    gates = Model.gates

    def untrained(self):
        rng = np.random.default_rng(0)
        return Oracle(self.states, lambda states: rng.random(states.shape))


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """`toy(...)` is a study of an `Oracle`, on `games` with the factors called `names`."""
    states, worlds = {}, {}

    def world(games, steps, names):
        folder, rng = tmp_path_factory.mktemp("toy"), np.random.default_rng(1)
        for game in range(games):
            played = play(rng, steps)
            played[played[:, 4] == 0, 1:3] = 0
            frames = np.array([draw(*state) for state in played])
            states.update(zip(map(np.ndarray.tobytes, frames), played, strict=True))
            factors = np.column_stack([played[:, :4], np.ones(steps)])
            factors[played[:, 4] == 0, 1:3] = np.nan
            episode = Episode(game, frames, factors=dict(zip(names, factors.T, strict=False)))
            write(folder / f"{game}.h5", [episode], {"source": "video"})
        return Episodes([(shard, shard.episodes[0]) for shard in open_folder(folder)])

    def study(*oracle, games=8, steps=150, names=NAMES, frames=1000, **more):
        if (key := (games, steps, names)) not in worlds:
            worlds[key] = world(*key)
        return Study(Oracle(states, *oracle, **more), worlds[key], frames)

    study.draw = draw
    return study
