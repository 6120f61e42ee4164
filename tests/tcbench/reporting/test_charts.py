import pytest
from hypothesis import given
from hypothesis import strategies as st

from tcbench.reporting.charts import Axis, Point
from tcbench.reporting.sections.tradeoffs import pareto_front
from tcbench.reporting.text import compact


@given(st.lists(st.integers(1, 10**10).map(lambda value: value / 1000), min_size=1))
def test_a_log_axis_holds_its_values_and_labels_its_ticks_truly(values):
    axis = Axis.logarithmic("", values)
    assert all(0 < axis.position(value) < 100 for value in values)
    assert 2 <= len(axis.ticks()) <= 6
    for position, text in axis.ticks():
        value = float(text.replace("k", "e3").replace("M", "e6"))
        assert axis.position(value) == pytest.approx(position, abs=0.011)


@given(st.lists(st.integers(-10_000, 10_000).map(lambda value: value / 100), min_size=1))
def test_a_linear_axis_holds_its_values_and_labels_its_ticks_truly(values):
    axis = Axis.linear("", values)
    assert all(0 < axis.position(value) < 100 for value in values)
    assert 2 <= len(axis.ticks()) <= 9
    for position, text in axis.ticks():
        assert axis.position(float(text)) == pytest.approx(position, abs=0.011)


@given(st.sets(st.tuples(st.integers(0, 6), st.integers(0, 6))))
def test_pareto_front_is_the_points_that_nothing_dominates(pairs):
    front = pareto_front(Point(1, "", "", x, y) for x, y in pairs)
    unbeaten = [(x, y) for x, y in pairs if not any(u <= x and v >= y for u, v in pairs - {(x, y)})]
    assert [(point.x, point.y) for point in front] == sorted(unbeaten)


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0"), (0.0384, "0.0384"), (100, "100"), (999_600, "1M"), (3_045_120, "3.05M")],
)
def test_compact(value, text):
    assert compact(value) == text
