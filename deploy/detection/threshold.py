"""Chooses a threshold from a trial on validation data."""

import math

import numpy as np

from deploy.detection.detector import Scores
from deploy.detection.trial import THRESHOLDS, Counts, Trial
from deploy.metadata import DetectionSettings

FITTED_PEAKS = 25
SMOOTHINGS = (0.5, 0.75, 1, 1.25, 1.5)  # as multiples of the default
_SLACK = 0.02  # of the words: what is given up for quiet when no negatives say how much is needed
_SURE = 1e-7  # scores come from float32, so they say nothing nearer to 1 than this


def choose_for_rate(trial: Trial, defaults: DetectionSettings, rate: float) -> DetectionSettings:
    """The smoothing and threshold that do best on the words within `rate` false alarms an hour."""
    allowed = rate * trial.hours
    merits = {}
    for factor in SMOOTHINGS:
        smoothing = round(factor * defaults.smoothing_seconds, 3)
        settings = defaults.replace(smoothing_seconds=smoothing, false_alarms_per_hour=rate)
        peaks = trial.negative_peaks(settings, max(FITTED_PEAKS, math.ceil(2 * allowed)) + 1)
        lowest = threshold_for(peaks, allowed)
        best = _highest_near_best(trial.curve(settings, lowest), slack=0)
        threshold = best.threshold if best else max(lowest, defaults.threshold)
        merits[settings.replace(threshold=threshold)] = best.merit if best else 0
    return max(merits, key=merits.__getitem__)  # of equals, the shortest smoothing


def choose_on_words(trial: Trial, defaults: DetectionSettings) -> DetectionSettings:
    """For a trial without negatives: the highest threshold that costs few words."""
    best = _highest_near_best(trial.curve(defaults), slack=_SLACK * trial.words)
    return defaults.replace(threshold=best.threshold) if best else defaults


def threshold_for(peaks: Scores, allowed: float) -> float:
    """The score that `allowed` peaks would pass in as much new audio. `peaks` is highest first.

    An hour holds too few false alarms to say where the next hour's will lie. So an exponential
    tail is fitted to the log-odds of all the peaks, most of which are near misses. The result is
    raised, if need be, until this audio meets the rate too.
    """
    odds = _log_odds(peaks)
    threshold = _log_odds(np.array(THRESHOLDS[:1]))[0]
    if len(odds) > 1:
        excess = odds[:-1] - odds[-1]
        threshold = max(threshold, odds[-1] + excess.mean() * math.log(len(excess) / allowed))
    if len(odds) > allowed:
        threshold = max(threshold, odds[math.floor(allowed)] + 0.01)
    return min(1.0, math.ceil(1e7 / (1 + math.exp(-threshold))) / 1e7)


def _highest_near_best(curve: list[Counts], slack: float) -> Counts | None:
    """None for a model that is wrong as often as right at every threshold."""
    least = max(1, max(point.merit for point in curve) - slack)
    return next((point for point in reversed(curve) if point.merit >= least), None)


def _log_odds(scores: Scores) -> Scores:
    scores = scores.clip(_SURE, 1 - _SURE)
    return np.log(scores / (1 - scores))
