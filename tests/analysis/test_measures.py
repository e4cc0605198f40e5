import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from sklearn.metrics import mutual_info_score

from analysis import measures, metrics

RNG = np.random.default_rng(0)
TARGETS = RNG.normal(size=(600, 3)) @ RNG.normal(size=(3, 3))
CODES = TARGETS @ RNG.normal(size=(3, 2)) + RNG.normal(size=(600, 2))
TRAIN = np.arange(600) < 300


def test_measures_equal_the_libraries_on_the_rows_that_are_present():
    targets = TARGETS.round(1)
    targets[::4, 1] = np.nan
    rows = np.isfinite(targets[:, 1])
    unit, target, others = CODES[rows, 0], targets[rows, 1], targets[rows][:, [0, 2]]
    others = np.column_stack([others, np.ones(len(others))])
    left = [v - others @ np.linalg.lstsq(others, v)[0] for v in (unit, target)]
    a, b = measures.discretise(np.column_stack([unit, target])).T
    for measure, expected in {
        measures.pearson: stats.pearsonr(unit, target).statistic,
        measures.spearman: stats.spearmanr(unit, target).statistic,
        measures.partial: stats.pearsonr(*left).statistic,
        measures.information: mutual_info_score(a, b) / mutual_info_score(b, b),
    }.items():
        assert measure(CODES, targets)[0, 1] == pytest.approx(expected, abs=1e-5)


def test_partial_correlation_exposes_a_borrowed_one():
    score = RNG.normal(size=600)
    targets = np.column_stack([score, score + 0.5 * RNG.normal(size=600)])
    counts_bricks = (score + 0.05 * RNG.normal(size=600))[:, None]
    assert measures.pearson(counts_bricks, targets)[0, 1] > 0.85
    assert abs(measures.partial(counts_bricks, targets)[0, 1]) < 0.1


def test_predictability_finds_what_correlation_misses():
    target = RNG.random((600, 1))
    folded = (target + 0.5) % 1
    assert abs(measures.pearson(folded, target)[0, 0]) < 0.6
    assert measures.predictability(folded, target, TRAIN)[0, 0] > 0.9
    assert measures.predictability(RNG.random((600, 1)), target, TRAIN)[0, 0] < 0.02


def test_the_interval_resamples_episodes_and_not_frames():
    unit, target = CODES[:12, 0].repeat(50), TARGETS[:12, 0].repeat(50)
    by_episode = measures.interval(unit, target, np.arange(12).repeat(50))
    by_frame = measures.interval(unit, target, np.arange(600))
    assert by_frame[0] < abs(stats.pearsonr(unit, target).statistic) < by_frame[1]
    assert np.ptp(by_episode) > 4 * np.ptp(by_frame)
    assert measures.interval(unit, target, np.zeros(600)) is None


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(
    arrays("f4", (12, 3), elements=st.sampled_from([0, 1, 2**-20, -(2**20)])),
    arrays("f8", (12, 3), elements=st.sampled_from([0, 0.1, 5, np.nan])),
)
def test_scores_stay_in_range_whatever_is_dead_constant_or_absent(codes, targets):
    each = measures.pearson, measures.spearman, measures.partial, measures.information
    scores = [measure(codes, targets) for measure in each]
    scores += [measures.predictability(codes, targets, np.arange(12) < 6)]
    scores += metrics.summary(codes, targets).values()
    assert all((np.abs(score) <= 1 + 1e-9).all() for score in scores)
