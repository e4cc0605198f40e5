"""Variables that go round, and categories."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis import measures, metrics, sweeps
from analysis.findings import Verdict, examine
from analysis.measures import Variables, angles
from analysis.measures.correlations import find_periods
from analysis.study import Study
from collect.shapes import room

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TURN = 2 * np.pi
RNG = np.random.default_rng(0)
TURNS = RNG.random((600, 1))


def wrapped(radians):
    return np.angle(np.exp(1j * radians))


def angle(radians):
    return Variables.of(wrapped(radians), {0: TURN})


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(st.floats(-9, 9), st.sampled_from([1, -1]), st.sampled_from([1, 0.5, 0.1]), st.booleans())
def test_any_offset_direction_and_arc_scores_one(offset, direction, arc, marked):
    degrees = Variables.of((360 * arc * TURNS - 20) % 360, {0: 360})
    unit = angle(direction * TURN * arc * TURNS + offset)
    if not marked:  # A plain unit, on any scale, that jumps where the circle closes.
        unit = Variables.of(5 * unit.unrolled())
    assert measures.correlation(unit, degrees).item() == pytest.approx(direction, abs=2e-3)
    assert measures.interval(unit, degrees, np.arange(600) // 60) == pytest.approx((1, 1), abs=2e-3)
    assert measures.spearman(unit, degrees).item() == pytest.approx(direction, abs=2e-3)


def test_noise_and_half_the_story_score_what_they_should():
    target, noise = angle(TURN * TURNS), RNG.normal(0, 0.3, TURNS.shape)
    noisy = angle(TURN * TURNS + noise)
    assert measures.correlation(noisy, target).item() == pytest.approx(np.exp(-0.045), abs=0.01)
    assert angles.describe(noisy, target).error_95 == pytest.approx(np.degrees(1.96 * 0.3), rel=0.1)
    for unrelated in angle(TURN * RNG.random(TURNS.shape)), angle(2 * TURN * TURNS):
        assert abs(measures.correlation(unrelated, target).item()) < 0.12
    assert abs(measures.correlation(Variables.of(np.cos(TURN * TURNS)), target).item()) < 0.75


@pytest.mark.parametrize("period", [TURN, 360, 1, np.pi, 180, 24])
def test_an_undeclared_period_is_found(period):
    factors = Variables.of(np.c_[period * (TURNS - 0.5), RNG.random(600), TURNS % 0.3])
    units = Variables.of(
        wrapped(np.c_[1 - TURN * TURNS, 3 + 4 * (TURNS % 0.3)]), {0: TURN, 1: TURN}
    )
    assert find_periods(units, factors) == pytest.approx([period, 0, 0], rel=0.01)
    assert measures.correlation(units, factors)[1, 2] == pytest.approx(1, abs=2e-3)


def test_a_sweep_follows_the_arc_and_does_not_repeat_itself():
    arc = sweeps.levels(angle(np.pi + TURNS - 0.5).unrolled()[:, 0], 5, angle=True)
    assert np.diff(arc) == pytest.approx([0.25] * 4, abs=0.02)
    whole = sweeps.levels(angle(TURN * TURNS).unrolled()[:, 0], 6, angle=True)
    assert np.diff(whole) == pytest.approx([TURN / 6] * 5, abs=0.05)


def test_categories_score_in_any_order_unless_two_are_confused():
    shape = RNG.integers(3, size=(600, 1))
    units = np.array([[1, 0], [2, 0], [0, 1]])[shape[:, 0]]
    r = metrics.matched(units[:, :1], Variables.of(shape, categorical=[0]))
    confused = metrics.matched(units[:, 1:], Variables.of(shape, categorical=[0]))
    assert r == pytest.approx(1) and confused == pytest.approx(0.75**0.5, abs=0.04)


def test_a_perfect_model_of_the_room_gets_full_marks(world):
    """Its hues start elsewhere and turn the other way, and its shapes are in another order."""
    grid = {name: values for name, values in room.GRID.items() if name != "orientation"}
    states = np.random.default_rng(0).integers([*map(len, grid.values())], size=(1200, 5))
    labels = {name: grid[name][column] for name, column in zip(grid, states.T, strict=True)}
    paint = lambda *state: room.draw(*map(int, state), 7)  # noqa: E731
    folder, model = world(states, paint, labels, periods=room.PERIODS)
    codes = [wrapped(1 - TURN * room.HUES)] * 3 + [-grid["scale"], np.array([1, 3, 0, 2])]
    model.to_code = lambda s: np.transpose(
        [c[n.astype(int)] for c, n in zip(codes, s.T, strict=True)]
    )
    model.to_state = lambda z: np.transpose(
        [abs(unit[:, None] - c).argmin(1) for c, unit in zip(codes, z.T, strict=True)]
    )
    model.angles, model.gates, model.untrained = [0, 1, 2], None, None
    findings = examine(Study.of(model, folder, 1200))
    for name, found in findings.factors.items():
        assert found.verdict == Verdict.CONTROLS, name
        assert (found.unit.index, found.unit.r) == (list(grid).index(name), pytest.approx(1))
        assert (found.angle is not None, found.categorical) == ("hue" in name, name == "shape")
    assert min(findings.metrics.values()) > 0.97
