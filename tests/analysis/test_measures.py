import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from sklearn.metrics import adjusted_mutual_info_score, mutual_info_score

from analysis import measures, metrics
from analysis.measures import Variables, binned

of = Variables.of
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
    for measure, expected in {
        measures.correlation: stats.pearsonr(unit, target).statistic,
        measures.spearman: stats.spearmanr(unit, target).statistic,
        measures.partial: stats.pearsonr(*left).statistic,
    }.items():
        assert measure(of(CODES), of(targets))[0, 1] == pytest.approx(expected, abs=1e-5)
    a, b = binned.discretise(np.column_stack([unit, target])).T
    shared, chance = mutual_info_score(a, b), mutual_info_score(a, b) - adjusted(a, b)
    expected = (shared - chance) / (mutual_info_score(b, b) - chance)
    assert measures.information(of(CODES), of(targets))[0, 1] == pytest.approx(expected, abs=0.01)


def adjusted(a, b):
    """Mutual information beyond chance, from the library's adjusted score."""
    entropy = (mutual_info_score(a, a) + mutual_info_score(b, b)) / 2
    score = adjusted_mutual_info_score(a, b)
    return score * (entropy - mutual_info_score(a, b)) / (1 - score)


@pytest.mark.parametrize("rows", [30, 60, 300, 3000])
def test_a_random_label_shares_no_information_and_a_copy_all_of_it(rows):
    codes = np.random.default_rng(rows).random((rows, 21))
    *others, own = measures.information(of(codes), of(codes[:, -1:]))[:, 0]
    assert np.mean(others) < 0.04 and own == pytest.approx(1)


def test_a_partial_correlation_is_undefined_where_nothing_is_left_to_correlate():
    step = (np.arange(600) >= 200).astype(float)
    targets = np.column_stack([TARGETS[:, :2], 2 * TARGETS[:, 0], step])
    scores = measures.partial(of(np.column_stack([CODES[:, 0], -step])), of(targets))
    assert np.isnan(scores).tolist() == [[True, False, True, True], [True] * 4]


def test_partial_correlation_exposes_a_borrowed_one():
    score = RNG.normal(size=600)
    targets = np.column_stack([score, score + 0.5 * RNG.normal(size=600)])
    counts_bricks = (score + 0.05 * RNG.normal(size=600))[:, None]
    assert measures.correlation(of(counts_bricks), of(targets))[0, 1] > 0.85
    assert abs(measures.partial(of(counts_bricks), of(targets))[0, 1]) < 0.1


def test_predictability_finds_what_correlation_misses():
    target = RNG.random((600, 1))
    folded = (target + 0.5) % 1
    assert abs(measures.correlation(of(folded), of(target))[0, 0]) < 0.6
    assert measures.predictability(of(folded), of(target), TRAIN)[0, 0] > 0.9
    assert measures.predictability(of(RNG.random((600, 1))), of(target), TRAIN)[0, 0] < 0.02


def test_the_interval_resamples_episodes_and_not_frames():
    unit, target = CODES[:12, 0].repeat(50), TARGETS[:12, 0].repeat(50)
    by_episode = measures.interval(of(unit[:, None]), of(target[:, None]), np.arange(12).repeat(50))
    by_frame = measures.interval(of(unit[:, None]), of(target[:, None]), np.arange(600))
    assert by_frame[0] < abs(stats.pearsonr(unit, target).statistic) < by_frame[1]
    assert np.ptp(by_episode) > 4 * np.ptp(by_frame)
    assert measures.interval(of(unit[:, None]), of(target[:, None]), np.zeros(600)) is None


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(
    arrays("f4", (12, 3), elements=st.sampled_from([0, 1, 2**-20, -(2**20)])),
    arrays("f8", (12, 3), elements=st.sampled_from([0, 0.1, 5, np.nan])),
    st.booleans(),
)
def test_scores_stay_in_range_whatever_is_dead_constant_or_absent(codes, targets, plain):
    codes = of(codes, {} if plain else {0: 2 * np.pi})
    targets = of(targets) if plain else of(targets, {0: 7}, [1])
    each = measures.correlation, measures.spearman, measures.information
    scores = [measure(codes, targets) for measure in each]
    scores += [np.nan_to_num(measures.partial(codes, targets))]
    scores += [measures.predictability(codes, targets, np.arange(12) < 6)]
    scores += metrics.summary(codes, targets).values()
    assert all((np.abs(score) <= 1 + 1e-9).all() for score in scores)
