import numpy as np
import pytest

from collect import shards

GLYPHS = ["111101101101111", "010010010010010", "111001111100111", "111001111001111"]


def toy_episode(number, length=60):
    """A paddle that wanders, a ball that bounces and sometimes hides, and a countdown."""
    random = np.random.default_rng(number)
    paddle, ball = random.integers(0, 38), random.integers([0, 14], [45, 38])
    velocity = random.choice([-3, -2, 2, 3], 2)
    counts = 3 - np.searchsorted(np.sort(random.choice(length, 3, False)), np.arange(length))
    frames, states = np.full((length, 48, 48, 3), 20, np.uint8), []
    for frame, count in zip(frames, counts, strict=True):
        paddle = np.clip(paddle + random.choice([-4, -1, 0, 0, 1, 4]), 0, 38)
        velocity *= np.where((ball + velocity < [0, 14]) | (ball + velocity > [45, 38]), -1, 1)
        ball = ball + velocity
        shown = random.random() < 0.9
        frame[44:47, paddle : paddle + 10] = (60, 200, 90)
        if shown:
            frame[ball[1] : ball[1] + 3, ball[0] : ball[0] + 3] = (230, 80, 80)
        glyph = np.array(list(GLYPHS[count]), int).reshape(5, 3).repeat(2, 0).repeat(2, 1)
        frame[1:11, 20:26][glyph == 1] = 180
        states.append([paddle, *(ball if shown else [np.nan] * 2), count])
    factors = dict(zip(["paddle", "ball_x", "ball_y", "count"], np.transpose(states), strict=True))
    return shards.Episode(number, frames, factors=factors)


@pytest.fixture(scope="session")
def episode():
    return toy_episode


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """Ten shards of three episodes, so that some hold both training and held-out ones."""
    folder = tmp_path_factory.mktemp("toy")
    for number in range(10):
        episodes = [toy_episode(3 * number + each) for each in range(3)]
        shards.write(folder / f"{number}.h5", episodes, {"source": "video"})
    return folder


@pytest.fixture(scope="session")
def toy_run(made_once, toy):
    return made_once("toy-run", "learner.train", toy, "--steps", 200, "--heads", 3)


@pytest.fixture(scope="session")
def toy_gated(made_once, toy):
    return made_once("toy-gated", "learner.train", toy, "--preset", "gated", "--steps", 3000)


@pytest.fixture(scope="session")
def best_units():
    """For each factor of new episodes, the highest |r| of a unit, and that unit's name."""

    def score(model, episode):
        episodes, found = [episode(number) for number in range(1000, 1010)], {}
        codes = model.encode(np.concatenate([each.frames for each in episodes]))
        for name in episodes[0].factors:
            values = np.concatenate([each.factors[name] for each in episodes])
            shown = ~np.isnan(values)
            with np.errstate(invalid="ignore", divide="ignore"):
                r = np.nan_to_num(np.abs(np.corrcoef(values[shown], codes[shown].T)[0, 1:]))
            found[name] = r.max(), model.unit_names[r.argmax()]
        return found

    return score
