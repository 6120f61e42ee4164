"""Fairness and robustness (arXiv:2507.23128), and steadier measures beside them.

For each model, x and y are its clean and shifted accuracy under the baseline condition, and x'
and y' under another. With d = |x - y| / sqrt(2),

    F = mean((x' - x) + (y' - y))        R = mean(d / d') - 1
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import SerializerFunctionWrapHandler, model_serializer
from scipy.special import ndtri

from tcresnet.evaluation.intervals import Interval
from tcresnet.robustness.study import is_seen
from tcresnet.settings import Settings

# Fractions, by model, condition and test set.
Accuracies: TypeAlias = Mapping[tuple[str, str, str], float]
Pairs: TypeAlias = Mapping[str, tuple[float, float]]  # clean and shifted accuracy by model
_Values: TypeAlias = NDArray[np.float64]

MIN_MODELS_FOR_A_LINE = 3
MIN_MODELS_FOR_INTERVALS = 5
_RESAMPLES = 10_000
_MOST_DRAWS = 2_000_000  # with thousands of models, fewer resamples
_ROUNDING = 1e-12
_PROBIT_MARGIN = 1e-4  # 0 and 1 lie at infinity


class Fit(Settings):
    """Shifted accuracy as a straight line of clean accuracy, by least squares."""

    slope: float
    intercept: float
    r_squared: float
    probit_slope: float
    probit_r_squared: float


class Score(Settings):
    """A condition against the baseline on one test set. Intervals are 95%, over models."""

    condition: str
    test_set: str
    seen_noise: bool  # then it overstates robustness
    models: int
    missing: tuple[str, ...]  # models that lack one of the four accuracies
    fairness: float
    fairness_interval: Interval | None
    robustness: float | None  # None where some d' is 0
    robustness_interval: Interval | None
    zero_gap_models: tuple[str, ...]  # those whose d' is 0
    gap_ratio: float | None  # mean(d) / mean(d') - 1
    gap_ratio_interval: Interval | None
    effective_robustness: float | None  # the mean of y' above the baseline's line at x'
    effective_robustness_interval: Interval | None
    fit: Fit | None
    baseline_fit: Fit | None

    def written(self, measure: str, digits: int) -> str:
        """A measure and its interval, for a table."""
        value, interval = getattr(self, measure), getattr(self, f"{measure}_interval")
        if value is None:
            return "undefined"
        ends = f" ({interval.low:.{digits}f} to {interval.high:.{digits}f})" if interval else ""
        return f"{value:.{digits}f}{ends}"

    @model_serializer(mode="wrap")
    def _keep_undefined_robustness(self, write: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {**write(self), "robustness": self.robustness}


def pairs_of(table: Accuracies, condition: str, clean: str, test_set: str) -> Pairs:
    return {
        model: (table[model, condition, clean], shifted)
        for (model, *where), shifted in table.items()
        if where == [condition, test_set] and (model, condition, clean) in table
    }


def score_table(table: Accuracies, baseline: str, clean: str) -> list[Score]:
    """Each other condition on each other test set, where a model has all four accuracies."""
    parts: dict[tuple[str, str], dict[str, float]] = {}
    for (model, condition, test_set), accuracy in table.items():
        parts.setdefault((condition, test_set), {})[model] = accuracy

    def pairs(condition: str, test_set: str) -> Pairs:
        x, y = parts.get((condition, clean), {}), parts.get((condition, test_set), {})
        return {model: (x[model], y[model]) for model in x if model in y}

    models = sorted({model for model, _, _ in table})
    scores = []
    for condition, test_set in parts:
        before, after = pairs(baseline, test_set), pairs(condition, test_set)
        if condition != baseline and test_set != clean and before.keys() & after.keys():
            scores.append(_score(condition, test_set, before, after, models))
    order = list(dict.fromkeys(condition for condition, _ in parts))
    return sorted(scores, key=lambda score: order.index(score.condition))


def fit_line(pairs: Pairs) -> Fit | None:
    """None for too few models, or if they all have the same accuracy."""
    if len(pairs) < MIN_MODELS_FOR_A_LINE:
        return None
    points = np.array(list(pairs.values())).T
    probits = ndtri(points.clip(_PROBIT_MARGIN, 1 - _PROBIT_MARGIN))
    if np.ptp(probits, axis=1).min() < _ROUNDING:
        return None
    (slope, intercept), (probit_slope, _) = (np.polyfit(x, y, 1) for x, y in (points, probits))
    return Fit(
        slope=slope,
        intercept=intercept,
        r_squared=np.corrcoef(points)[0, 1] ** 2,
        probit_slope=probit_slope,
        probit_r_squared=np.corrcoef(probits)[0, 1] ** 2,
    )


def _score(
    condition: str, test_set: str, before: Pairs, after: Pairs, models: Sequence[str]
) -> Score:
    names = sorted(before)
    paired = [name for name in names if name in after]
    # Row 0 counts each of the baseline's models once; every other row is a resample.
    counts = _resampled_counts(len(names))
    weights = counts[:, [name in after for name in names]]
    x, y = np.array([before[name] for name in paired]).T
    new_x, new_y = np.array([after[name] for name in paired]).T
    gap, new_gap = np.abs(x - y), np.abs(new_x - new_y)  # sqrt(2) cancels
    new_gap[new_gap < _ROUNDING] = 0
    baseline_fit = fit_line(before)
    with np.errstate(divide="ignore", invalid="ignore"):
        slope, intercept = _lines(counts, *np.array([before[name] for name in names]).T)
        above_line = _mean(weights, new_y) - slope * _mean(weights, new_x) - intercept
        measures = {
            "fairness": _mean(weights, (new_x - x) + (new_y - y)),
            "robustness": _mean(weights, gap / new_gap) - 1,
            "gap_ratio": _mean(weights, gap) / _mean(weights, new_gap) - 1,
            "effective_robustness": above_line + (0 if baseline_fit else np.nan),
        }
    values: dict[str, Any] = {}
    for name, (estimate, *resampled) in measures.items():
        values[name] = estimate if np.isfinite(estimate) else None
        has_interval = np.isfinite(estimate) and len(paired) >= MIN_MODELS_FOR_INTERVALS
        values[f"{name}_interval"] = _interval(np.array(resampled)) if has_interval else None
    return Score(
        condition=condition,
        test_set=test_set,
        seen_noise=is_seen(test_set),
        models=len(paired),
        missing=tuple(name for name in models if name not in before or name not in after),
        zero_gap_models=tuple(name for name, d in zip(paired, new_gap, strict=True) if not d),
        fit=fit_line(after),
        baseline_fit=baseline_fit,
        **values,
    )


def _resampled_counts(models: int) -> _Values:
    resamples = min(_RESAMPLES, max(200, _MOST_DRAWS // models))
    counts = np.random.default_rng(0).multinomial(models, np.full(models, 1 / models), resamples)
    return np.vstack([np.ones(models), counts])


def _mean(weights: _Values, values: _Values) -> _Values:
    return np.asarray(weights @ values / weights.sum(axis=1))


def _lines(weights: _Values, x: _Values, y: _Values) -> tuple[_Values, _Values]:
    """The slope and intercept for each row of weights; NaN where x does not vary."""
    mean_x, mean_y = _mean(weights, x), _mean(weights, y)
    variance = _mean(weights, x * x) - mean_x**2
    covariance = _mean(weights, x * y) - mean_x * mean_y
    slope = covariance / np.where(variance > _ROUNDING, variance, np.nan)
    return slope, mean_y - slope * mean_x


def _interval(resampled: _Values) -> Interval:
    low, high = np.quantile(resampled[np.isfinite(resampled)], [0.025, 0.975])
    return Interval(float(low), float(high))
