import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tcresnet.evaluation.intervals import clip_interval, seed_interval


@pytest.mark.parametrize("values", [[93.5, 94.0], [96.1, 95.8, 96.4, 96.0, 95.5]])
def test_seed_interval_is_students(values):
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.95)
    assert seed_interval(values) == pytest.approx(tuple(expected))


def test_one_seed_has_no_interval():
    assert seed_interval([96.0]) is None


def test_seed_interval_stays_a_percentage():
    assert seed_interval([60.0, 99.0]) == (0, 100)


@given(st.integers(1, 20_000), st.floats(0, 1))
def test_clip_interval_is_wilsons(clips, share):
    correct = round(share * clips)
    low, high = stats.binomtest(correct, clips).proportion_ci(method="wilson")
    interval = clip_interval(100 * correct / clips, clips)
    assert interval == pytest.approx((100 * low, 100 * high), abs=1e-9)
