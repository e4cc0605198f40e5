import numpy as np
import pytest

from analysis.measures import Variables, ram

RNG, PICK = np.random.default_rng(0), np.arange(1000) % 2 == 0
RAM = RNG.integers(256, size=(1000, 3))


def test_a_thing_is_scored_on_the_frames_that_show_it_unless_they_are_few():
    often, seldom = np.arange(1000) % 10 < 6, np.arange(1000) % 10 < 2
    size = often + 0.05 * RNG.random(1000)
    codes = np.c_[often * RAM[:, 1], np.zeros(1000), size, RAM[:, [0, 2]], seldom, RAM[:, 2]]
    names = [f"thing {n} {unit}" for n in range(2) for unit in ["x", "y", "size"]] + ["ball x"]
    problem = Variables.of(codes), names, Variables.of(RAM), PICK
    assert ram.match_all(*problem).by_byte[1].r < 0.6
    (byte, best), *others = ram.match_present(*problem).by_byte.items()
    assert (byte, best.name, best.r, best.present) == (1, "thing 0 x", pytest.approx(1), 0.6)
    assert all(other.r < 0.2 for _, other in others)


def test_a_unit_gets_its_own_best_byte_though_another_unit_leads_that_byte():
    codes = np.c_[RAM[:, 1], RAM[:, 1] + RNG.normal(0, 35, 1000)]
    matches = ram.match_all(Variables.of(codes), ["exact", "rough"], Variables.of(RAM), PICK)
    assert matches.by_byte[1].name == "exact"
    assert (matches.by_unit["rough"].byte, round(matches.by_unit["rough"].r, 1)) == (1, 0.9)
