import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from benchmarks.results.page import PAGE, render
from benchmarks.results.stored import Accuracies, Costs, Scored, stored_path
from tcresnet.models.registry import MODELS

ACCURACIES, COSTS = (kind.read_json(stored_path(kind)) for kind in (Accuracies, Costs))


def test_the_page_is_what_the_stored_results_give():
    assert PAGE.read_text() == render(ACCURACIES, COSTS)


def test_every_model_has_its_cost():
    assert [cost.model for cost in COSTS.models] == list(MODELS)


def test_a_cheaper_and_better_file_is_named():
    rival = ACCURACIES.models[0]
    perfect = Scored(mistakes=[""] * len(rival.validation), bytes=1, instructions=1)
    models = [rival.replace(int8=perfect), *ACCURACIES.models[1:]]
    page = render(ACCURACIES.replace(models=models), COSTS)
    assert f"Both more accurate and cheaper: `{rival.name}` as int8" in page


@given(arrays(bool, st.tuples(st.integers(1, 3), st.just(40))))
def test_stored_mistakes_come_back_as_they_were(is_wrong):
    scored = Scored(mistakes=[Scored.line(row) for row in is_wrong], bytes=1, instructions=1)
    outcomes = scored.outcomes(ACCURACIES.corpus.replace(test_clips=40))
    np.testing.assert_array_equal(outcomes.correct, ~is_wrong)
