import numpy as np
import pytest

from analysis import measures
from analysis.measures.presence import positions


def test_a_sprite_is_scored_on_the_frames_that_show_it_unless_they_are_few():
    rng, pick = np.random.default_rng(0), np.arange(1000) % 2 == 0
    ram = rng.integers(256, size=(1000, 3))
    often, seldom = np.arange(1000) % 10 < 6, np.arange(1000) % 10 < 2
    codes = np.c_[often * ram[:, 1], np.zeros(1000), often, ram[:, [0, 2]], seldom, ram[:, 2]]
    names = [f"sprite {n} {unit}" for n in range(2) for unit in ["x", "y", "size"]] + ["part 0"]
    assert measures.best_units(codes, ram, pick)[1][1] < 0.6
    (byte, best), *others = positions(codes, names, ram, pick).items()
    assert (byte, best.name, best.r, best.present) == (1, "sprite 0 x", pytest.approx(1), 0.6)
    assert all(other.r < 0.2 for _, other in others)
