"""Each way in which a model can be right or wrong gets its own verdict."""

import json
from dataclasses import asdict

import numpy as np
import pytest

from analysis import sweeps, tables
from analysis.findings import Verdict, examine
from analysis.measures.gates import Gates

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def replaced(column, change):
    def apply(values):
        values = values.copy()
        values[:, column] = change(values[:, column])
        return values

    return apply


def test_a_perfect_model_controls_every_factor_and_the_untrained_one_none(toy):
    findings = examine(toy(lambda states: np.pad(states, [(0, 0), (0, 1)])))
    assert findings.factors.pop("level").verdict == Verdict.CONSTANT
    assert findings.dead_units == 1
    for unit, found in enumerate(findings.factors.values()):
        assert (found.verdict, found.unit.index, found.copy) == (Verdict.CONTROLS, unit, None)
        assert [found.unit.r, found.partial, *found.interval] == pytest.approx([1] * 4, abs=1e-4)
        assert (found.swap.passed, found.swap.rest_moved, found.reader.ceiling) == (1, 0, 1)
        assert max(found.runner_up.r, found.controls.untrained, found.controls.other_factors) < 0.3
        assert found.controls.untrained_swap < 0.4  # chance
    ball = findings.objects["ball"]
    assert (ball.swap.passed, ball.not_drawn, ball.not_drawn_ceiling) == (1, 1, 1)
    assert findings.prediction_error == 0


def test_a_unit_that_the_decoder_ignores_only_tracks(toy):
    def with_tracker(states):
        return np.column_stack([replaced(3, np.square)(states), states[:, 3] / 1000])

    lives = examine(toy(with_tracker, replaced(3, np.sqrt))).factors["lives"]
    assert (lives.verdict, lives.unit.index, lives.copy.index) == (Verdict.TRACKS, 5, 3)
    assert (lives.swap.passed, lives.swap.unswapped) == (0, 1)


def test_a_folded_unit_is_found(toy):
    study = toy(replaced(0, lambda x: (x + 48) % 77), replaced(0, lambda x: (x - 48) % 77))
    paddle = examine(study).factors["paddle_x"]
    assert (paddle.verdict, paddle.unit.index, paddle.folded) == (Verdict.CONTROLS, 0, True)
    assert paddle.unit.r < 0.75


def test_mixed_units_are_spread_and_a_lost_factor_is_not_found(toy):
    mix = np.diag([1.0, 1, 1, 0, 1])
    mix[:2, :2] = [[1, 1], [1, -1]]
    factors = examine(toy(lambda s: s @ mix, lambda c: c @ np.linalg.pinv(mix))).factors
    assert factors["paddle_x"].verdict == Verdict.SPREAD
    assert factors["paddle_x"].swap.passed < 0.3
    assert factors["lives"].verdict == Verdict.NOT_FOUND


def test_a_swap_fails_when_the_rest_of_the_picture_moves(toy):
    def paint(*state):
        frame = toy.draw(*state)
        frame[:6, 40 : 40 + 4 * int(state[3])] = 0, 0, 255
        return frame

    study = toy(paint=paint)
    swap = study.swap_test.run(study.model, {3: 3}, 50)
    assert (swap.shown, swap.passed) == (1, 0)
    assert 24 <= swap.rest_moved * 48 * 64 <= 110


@pytest.mark.parametrize(
    ("column", "error", "passed"), [(0, -3, 1), (0, -7, 0), (1, 2, 1), (1, 4, 0), (3, -1, 0)]
)
def test_tolerances(toy, column, error, passed):
    study = toy(np.copy, replaced(column, lambda value: value + error))
    assert study.swap_test.run(study.model, {column: column}, 100).passed == pytest.approx(
        passed, abs=0.15
    )


def test_a_blank_picture_passes_nothing_and_a_ghost_ball_is_seen(toy):
    study = toy(paint=lambda *state: 0 * toy.draw(*state))
    assert [study.swap_test.run(study.model, {c: c}, 50).passed for c in range(4)] == [0] * 4
    ghost = toy(paint=lambda p, x, y, lives, shown: toy.draw(p, x, y if shown else 20, lives, 1))
    assert examine(ghost).objects["ball"].not_drawn == 0


def test_a_stray_label_does_not_mislead_the_reader(toy):
    study = toy()
    study.factors[0, 3] = 4  # the first frame that the reader learns from shows 5
    assert study.swap_test.judges[3].ceiling == 1


def test_a_factor_that_real_frames_do_not_show_gets_no_swap_score(toy):
    study = toy()
    study.factors[:, 4] = np.random.default_rng(0).integers(5, size=len(study.factors))
    assert study.swap_test.run(study.model, {4: 0}, 50) is None


def test_gate_shares_from_a_small_sample_are_those_of_all_pairs(toy):
    study = toy()
    pairs = study.episodes.pairs
    changed = study.episodes.changes(pairs)
    whole, sample = (Gates(study.model, study.episodes, pairs, n) for n in (len(pairs), 330))
    assert len(sample.opened) < len(pairs) / 3
    assert sample.match(3, 3).events == changed[:, 3].sum() == 32  # every lost life
    assert sample.match(3, 3).precision == 1
    assert sample.match(3, 3).recall == pytest.approx((~changed[changed[:, 3], :3].all(1)).mean())
    assert whole.rates[0] == pytest.approx(changed[:, 0].mean())
    assert sample.rates == pytest.approx(whole.rates, abs=0.07)
    assert sample.rates[3] == pytest.approx(whole.rates[3], rel=0.2)
    assert whole.match(4, 4).recall is None  # the level never changes


def test_gate_choices_and_the_prediction_error(toy):
    study = toy()
    pairs = study.episodes.pairs
    changed = study.episodes.changes(pairs)
    mix = study.model.mix
    study.model.mix = lambda before, after: (before, mix(before, after)[1])
    study.model.heads = 1
    gates = Gates(study.model, study.episodes, pairs, len(pairs))
    assert gates.prediction_error == 1
    assert gates.picks({0: 0, 1: 1, 2: 2, 3: 3}) == 1
    assert gates.picks({0: 1, 1: 2, 2: 0, 3: 4}) == 0
    assert gates.counts() == pytest.approx((changed.sum(1) <= 1).mean())


def test_a_units_influence_is_where_its_object_goes(toy):
    rows, columns = sweeps.influence(toy(), 0).nonzero()
    assert (set(rows), set(columns)) == ({44, 45, 46}, set(range(64)))


@pytest.mark.parametrize(
    "case",
    [{"games": 1}, {"games": 2, "steps": 10}, {"names": ()}, {"to_code": np.zeros_like}],
    ids=["one episode", "20 frames", "no labels", "all units dead"],
)
def test_edge_cases_give_numbers_and_a_figure(toy, case):
    study = toy(**case)
    findings = examine(study)
    assert json.loads(json.dumps(asdict(findings), allow_nan=False))["frames"] == len(study.frames)
    assert not set(study.group[study.pick]) & set(study.group[study.score])
    assert tables.tabulate(findings)
    assert len(sweeps.best_rows(study, findings)) == 4
