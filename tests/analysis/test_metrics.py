"""Codes whose scores are known."""

import numpy as np
import pytest
from scipy import linalg

from analysis import metrics

RNG = np.random.default_rng(0)
FACTORS = RNG.random((1600, 4))
NOISE = RNG.random((1600, 6))


@pytest.mark.parametrize(
    "codes",
    [
        FACTORS,
        FACTORS[:, [2, 0, 3, 1]] * [-3, 1e-3, 50, 1] + 7,
        np.column_stack([NOISE, FACTORS, np.ones(1600)]),
    ],
    ids=["perfect", "permuted and scaled", "among noise and a dead unit"],
)
def test_a_unit_for_each_factor_scores_full_marks(codes):
    scores = metrics.summary(codes, FACTORS)
    assert scores["mcc"] == pytest.approx(1)
    assert min(scores.values()) > 0.93


def test_rotated_codes_are_informative_but_entangled():
    scores = metrics.summary(FACTORS @ linalg.hadamard(4), FACTORS)
    assert scores["mcc"] == pytest.approx(0.5, abs=0.05)
    assert scores["informativeness"] > 0.8
    assert max(scores[n] for n in ["mig", "sap", "disentanglement", "completeness"]) < 0.06


def test_duplicated_codes_close_the_gaps():
    scores = metrics.summary(np.tile(FACTORS, 2), FACTORS)
    assert scores["mcc"] == pytest.approx(1)
    assert scores["disentanglement"] > 0.99
    assert scores["mig"] == pytest.approx(0, abs=1e-9) == scores["sap"]
    assert scores["completeness"] < 0.9


def test_constant_codes_and_constant_factors_score_zero():
    for codes, factors in [(np.ones((1600, 3)), FACTORS), (NOISE, np.ones((1600, 2)))]:
        assert list(metrics.summary(codes, factors).values()) == pytest.approx([0] * 6, abs=1e-9)


def test_noise_scores_nothing_because_it_is_scored_on_other_rows():
    assert max(metrics.summary(NOISE, FACTORS).values()) < 0.06
    assert metrics.mcc(RNG.random((40, 2000)), FACTORS[:40]) < 0.4  # 0.7 on the rows matched on


def test_absent_rows_and_constant_factors_are_left_out():
    factors = np.column_stack([FACTORS, np.ones(1600), np.full(1600, np.nan)])
    factors[::3, 0] = np.nan
    codes = np.nan_to_num(factors[:, :4], nan=99)
    assert min(metrics.summary(codes, factors).values()) > 0.9


def test_one_unit_serves_one_factor_only():
    twins = np.column_stack([FACTORS[:, 0], FACTORS[:, 0]])
    assert sorted(metrics.matched(FACTORS[:, :1], twins)) == pytest.approx([0, 1])


def test_trees_are_seeded():
    assert metrics.dci(NOISE, FACTORS[:, :1]) == metrics.dci(NOISE, FACTORS[:, :1])
