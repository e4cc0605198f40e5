"""Each way in which a model can be right or wrong gets its own verdict."""

import json
from dataclasses import asdict

import numpy as np
import pytest

from analysis import sweeps, tables
from analysis.findings import Verdict, examine
from analysis.measures.gates import Gates
from analysis.study import Study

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
    assert findings.prediction_error < 0.1  # three heads, and now and then four changes
    assert findings.left_out == []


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


def test_a_redundant_label_leaves_the_verdicts_as_they_were(world, toy):
    """Without a decoder, so that no swap test vouches for the units."""
    rng = np.random.default_rng(0)
    states = np.column_stack([rng.integers(57, size=300), np.tile([9, 20, 5, 1], (300, 1))])
    labels = {"x_px": states[:, 0], "x_cm": states[:, 0] / 7.3}
    codes = states[:, :1] + rng.normal(0, 1, (300, 1))
    findings = examine(Study.of(codes, world(states, toy.draw, labels)[0]))
    assert {f.verdict for f in findings.factors.values()} == {Verdict.TRACKS}
    assert {f.partial for f in findings.factors.values()} == {None}
    assert tables.tabulate(findings)[0].rows[0][4] == "-"


def scored(world, labels, codes, episodes=8, frames=1000):
    """The findings of codes without a model, on blank frames."""
    folder, _ = world(codes, lambda *_: np.zeros((4, 4, 3), np.uint8), labels, episodes)
    return examine(Study.of(codes, folder, frames)).factors


@pytest.mark.parametrize("moving", [(0, 1), (0, 2), (3,)])
def test_a_thing_that_mostly_rests_is_found(world, moving):
    """In its first episode of motion it goes diagonally, so that x and y move as one."""
    rng, path = np.random.default_rng(0), np.zeros((8, 40, 2))
    path[list(moving)] = rng.random((len(moving), 40, 2))
    if len(moving) > 1:
        path[moving[0], :, 1] = path[moving[0], :, 0]
    x, y = path.reshape(-1, 2).T
    codes = np.column_stack([x, y + rng.normal(0, 0.002, len(y)), rng.random(len(x))])
    found = scored(world, {"x": x, "y": y}, codes)
    assert [(f.verdict, f.unit.index) for f in found.values()] == [
        (Verdict.TRACKS, n) for n in (0, 1)
    ]


def test_sparse_labels_are_all_used_or_called_too_few(world):
    rng, frame = np.random.default_rng(0), np.arange(2400)
    codes = rng.random((2400, 30))
    labels = {
        "sparse": np.where(frame % 40 == 0, codes[:, 7], np.nan),
        "burst": np.where(frame < 25, codes[:, 8], np.nan),
        "noise": np.where(frame % 400 == 0, rng.random(2400), np.nan),
        "dense": codes[:, 9],
    }
    found = scored(world, labels, codes, frames=200)
    for name, unit, count in [("sparse", 7, 60), ("burst", 8, 25)]:
        assert (found[name].verdict, found[name].unit.index) == (Verdict.TRACKS, unit)
        assert sum(found[name].labelled) == count
    assert (found["noise"].verdict, found["noise"].unit.r) == (Verdict.TOO_FEW, 0)
    assert tables.remarks(found["noise"]) == ["6 unseen, and it takes 20"]


def test_a_large_offset_changes_no_score(world):
    codes = np.random.default_rng(0).random((400, 3))
    plain = 8 * codes[:, 1].round(3)
    found = scored(world, {"a": plain, "pressure": 101325 + plain, "time": 1.7e9 + plain}, codes)
    scores = [(f.unit.index, f.unit.r, f.predictability, f.all_units) for f in found.values()]
    assert scores == [pytest.approx((1, 1, 1, 1), abs=0.01)] * 3


def test_figure_2_names_a_factor_only_beside_its_unit(toy):
    study = toy(replaced(3, np.zeros_like), frames=300)
    rows = sweeps.best_rows(study, examine(study))
    assert {row.unit: row.factor for row in rows} == {
        0: "paddle_x",
        1: "ball_x",
        2: "ball_y",
        4: None,
    }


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
    study.model.original.heads = 0
    assert Gates(study.model, study.episodes, pairs, 200).prediction_error == 1
    study.model.original.heads = 1
    gates = Gates(study.model, study.episodes, pairs, len(pairs))
    assert gates.picks({0: 0, 1: 1, 2: 2, 3: 3}) == 1
    assert gates.picks({0: 1, 1: 2, 2: 0, 3: 4}) == 0
    assert gates.counts() == pytest.approx((changed.sum(1) <= 1).mean())


def test_a_units_influence_is_where_its_object_goes(toy):
    rows, columns = sweeps.influence(toy(), 0).nonzero()
    assert (set(rows), set(columns)) == ({44, 45, 46}, set(range(64)))


@pytest.mark.parametrize(
    "case",
    [{"games": 1}, {"games": 2, "steps": 5}, {"names": ()}, {"to_code": np.zeros_like}],
    ids=["one episode", "10 frames", "no labels", "all units dead"],
)
def test_edge_cases_give_numbers_and_a_figure(toy, case):
    study = toy(**case)
    findings = examine(study)
    assert json.loads(json.dumps(asdict(findings), allow_nan=False))["frames"] == len(study.frames)
    assert not set(study.group[study.pick]) & set(study.group[study.score])
    assert tables.tabulate(findings)
    assert len(sweeps.best_rows(study, findings)) == (1 if "to_code" in case else 4)
