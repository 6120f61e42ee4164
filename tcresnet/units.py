"""Names for units and array types, so that signatures say what they mean."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Seconds: TypeAlias = float
Hertz: TypeAlias = float
Percent: TypeAlias = float
Floats: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
Pcm: TypeAlias = NDArray[np.int16]

SAMPLE_RATE = 16_000
PCM_FULL_SCALE = 32_768
MAX_PEAK = 100.0  # float audio may pass full scale by a little; unscaled integers do by far


def to_samples(duration: Seconds) -> int:
    return round(duration * SAMPLE_RATE)
