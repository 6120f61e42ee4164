import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import ttest_1samp

from benchmarks.results.page import PAGE, render
from benchmarks.results.speakers import speaker_interval
from benchmarks.results.stored import Accuracies, Costs, Scored, stored_path, to_line
from tcresnet.evaluation.comparison import Outcomes, compare
from tcresnet.models.registry import MODELS

ACCURACIES, COSTS = (kind.read_json(stored_path(kind)) for kind in (Accuracies, Costs))


def test_the_page_is_what_the_stored_results_give():
    assert PAGE.read_text() == render(ACCURACIES, COSTS)


def test_the_readme_repeats_the_pages_accuracies():
    rows = re.findall(r"\| (\d+) \| [\d,]+ \| \S+ \| ([\d.]+ ± [\d.]+) \|", PAGE.read_text())
    readme = (PAGE.parents[1] / "README.md").read_text()
    quoted = re.findall(r"([\d.]+ ± [\d.]+)%", readme)
    assert quoted
    assert set(quoted) <= {accuracy for seeds, accuracy in rows if seeds == "15"}


def test_lite_is_a_point_better_at_a_quarter_of_the_instructions():
    models = {model.name: model for model in ACCURACIES.models}
    lite, baseline = models["tc-resnet-lite"].int8, models["tc-resnet8-30k"].float32
    gain = compare(*(scored.outcomes(ACCURACIES.corpus) for scored in (lite, baseline)))
    assert (len(lite.mistakes), len(baseline.mistakes), gain.verdict) == (15, 15, "better")
    assert gain.difference >= 1
    assert 4 * lite.instructions <= baseline.instructions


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
    lines = [to_line(np.flatnonzero(row)) for row in is_wrong]
    scored = Scored(mistakes=lines, bytes=1, instructions=1)
    outcomes = scored.outcomes(ACCURACIES.corpus.replace(test_clips=40))
    np.testing.assert_array_equal(outcomes.correct, ~is_wrong)


@pytest.mark.parametrize("clips_each", [1, 7])
def test_a_speakers_clips_count_as_one_observation(clips_each):
    first, second = np.random.default_rng(0).random((2, 1, 30)) < 0.8
    expected = ttest_1samp(100.0 * first[0] - 100.0 * second[0], 0).confidence_interval()
    models = [Outcomes("", "", (0,), one.repeat(clips_each, axis=1)) for one in (first, second)]
    found = speaker_interval(*models, np.arange(30).repeat(clips_each))
    assert found == pytest.approx(tuple(expected))
