"""95% intervals for the two sources of chance in an accuracy: the seeds and the test clips."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from scipy.special import ndtri, stdtrit

from tcresnet.units import Percent

_UPPER_QUANTILE = 0.975
NORMAL_QUANTILE = float(ndtri(_UPPER_QUANTILE))


class Interval(NamedTuple):
    low: Percent
    high: Percent


def student_margin(values: Sequence[float]) -> float:
    """Half the width of Student's interval for the mean of two or more values."""
    quantile = float(stdtrit(len(values) - 1, _UPPER_QUANTILE))
    return quantile * stdev(values) / math.sqrt(len(values))


def seed_interval(accuracies: Sequence[Percent]) -> Interval | None:
    """Where the mean of all possible seeds lies, on these clips. One seed cannot say."""
    if len(accuracies) < 2:
        return None
    mean, margin = fmean(accuracies), student_margin(accuracies)
    return Interval(max(0.0, mean - margin), min(100.0, mean + margin))


def clip_interval(accuracy: Percent, clips: int) -> Interval:
    """Wilson's interval: where the accuracy on all clips of the test set's kind lies."""
    share, weight = accuracy / 100, NORMAL_QUANTILE**2 / clips
    centre = share + weight / 2
    margin = math.sqrt(weight * share * (1 - share) + weight**2 / 4)
    scale = 100 / (1 + weight)
    return Interval(max(0.0, scale * (centre - margin)), min(100.0, scale * (centre + margin)))
