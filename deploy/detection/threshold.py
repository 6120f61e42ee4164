"""Chooses a threshold from a trial on validation data."""

import math

import numpy as np

from deploy.detection.detector import Scores
from deploy.detection.trial import THRESHOLDS, Trial
from deploy.metadata import DetectionSettings

FITTED_PEAKS = 25
_SURE = 1e-7  # scores come from float32, so they say nothing nearer to 1 than this
_SLACK = 0.02  # of the words


def choose_settings(trial: Trial, settings: DetectionSettings, rate: float) -> DetectionSettings:
    """`settings` with a threshold for `rate` false alarms an hour, if the trial had negatives."""
    if not trial.hours:
        return settings.replace(threshold=_by_words(trial, settings))
    allowed = rate * trial.hours
    peaks = trial.negative_peaks(settings, max(FITTED_PEAKS, math.ceil(2 * allowed)) + 1)
    return settings.replace(threshold=threshold_for(peaks, allowed), false_alarms_per_hour=rate)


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


def _by_words(trial: Trial, settings: DetectionSettings) -> float:
    """The highest threshold at which words found, less all other firings, is close to its best."""
    merits = {
        point.threshold: point.found - point.duplicates - point.wrong_labels - point.strays
        for point in trial.curve(settings)
    }
    least = max(merits.values()) - _SLACK * trial.words
    return max(threshold for threshold, merit in merits.items() if merit >= least)


def _log_odds(scores: Scores) -> Scores:
    scores = scores.clip(_SURE, 1 - _SURE)
    return np.log(scores / (1 - scores))
