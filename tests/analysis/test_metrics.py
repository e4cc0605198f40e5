"""Codes whose scores are known."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import linalg

from analysis import metrics
from collect.errors import UserError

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


def test_a_wide_code_keeps_its_few_good_units():
    codes = np.column_stack([RNG.random((1600, 400)), FACTORS[:, 0]])
    assert min(metrics.dci(codes, FACTORS[:, :1])) > 0.97


def test_trees_are_seeded():
    assert metrics.dci(NOISE, FACTORS[:, :1]) == metrics.dci(NOISE, FACTORS[:, :1])


def test_a_grid_in_its_own_order_is_split_at_random():
    grid = np.indices((2, 6, 10)).reshape(3, -1).T
    assert metrics.mcc(grid, grid) == pytest.approx(1)


def test_any_form_of_the_arguments_gives_the_same_score():
    codes, mask = FACTORS + NOISE[:, :4], np.arange(1600) % 3 == 0
    expected = metrics.mcc(codes, FACTORS, mask)
    assert expected != metrics.mcc(codes, FACTORS)
    for train in mask.astype(int), mask.tolist(), np.flatnonzero(mask), pd.Series(mask * 1.0):
        assert metrics.mcc(codes, FACTORS, train) == expected
    tensor, table = torch.tensor(codes, requires_grad=True), pd.DataFrame(FACTORS).convert_dtypes()
    assert metrics.mcc(tensor, table, mask) == pytest.approx(expected)
    assert metrics.mcc(pd.DataFrame(codes), FACTORS.tolist(), mask) == pytest.approx(expected)
    assert metrics.mcc(FACTORS[:, 0], FACTORS[:, 0]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((FACTORS[:9], FACTORS), "9 rows and the factors have 1600"),
        ((FACTORS, pd.DataFrame({"shape": ["heart"] * 1600})), "not one array of numbers"),
        ((FACTORS * np.nan, FACTORS), "NaN"),
        ((FACTORS, FACTORS, [True, False]), "neither a mask"),
        ((FACTORS, FACTORS, [3, 1600]), "neither a mask"),
        ((FACTORS, FACTORS, np.ones(1600)), "every row or none"),
    ],
)
def test_mistakes_are_named(arguments, cause):
    with pytest.raises(UserError, match=cause):
        metrics.summary(*arguments)


def test_the_published_mig_bins_the_codes_and_not_the_factors():
    """Of 137 equally common values, 17 bins hold seven and 3 hold six."""
    factor = np.arange(137).repeat(4)[:, None]
    bins = np.array([7] * 17 + [6] * 3) / 137
    codes = np.column_stack([factor, np.tile(np.arange(4), 137)])
    assert metrics.published_mig(codes, factor) == pytest.approx(-bins @ np.log(bins) / np.log(137))
    assert metrics.mig(codes, factor) == pytest.approx(1)


def test_the_published_mcc_is_of_ranks_and_on_all_rows():
    """One exchange of neighbours among five: 1 - 6 * 2 / (5 * 24)."""
    factors = np.array([[1, 2, 3, 4, 5], [3, 5, 1, 4, 2]]).T
    codes = np.array([-np.exp([3, 5, 1, 4, 2]), [1, 3, 2, 40, 500]]).T
    assert metrics.published_mcc(codes, factors) == pytest.approx((1 + 0.9) / 2)


def test_the_published_dci_classifies():
    """The first unit decides two factors alone, and the second decides the third."""
    factors = np.random.default_rng(0).integers(2, size=(200, 3))
    codes = np.column_stack([factors[:, 0] + 2 * factors[:, 1], factors[:, 2]])
    disentanglement = 1 - 2 / 3 * np.log(2) / np.log(3)
    assert metrics.published_dci(codes, factors) == pytest.approx((disentanglement, 1, 1), abs=0.01)
    guessed = metrics.published_dci(np.zeros(400), np.arange(400) % 4 == 0).informativeness
    assert guessed == pytest.approx(0.75, abs=0.05)  # an accuracy, where R squared would be 0
