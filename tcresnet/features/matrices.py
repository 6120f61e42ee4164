"""The definition of the features, as the constants that every way of computing them uses.

features = log(|rfft(frame * window, fft_size)|^2 @ mel + log_offset) @ dct
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tcresnet.features.settings import FeatureSettings
from tcresnet.units import SAMPLE_RATE, Floats


class Matrices(NamedTuple):
    window: Floats  # (window,)
    mel: Floats  # (fft_size // 2 + 1, mel_bands)
    dct: Floats | None  # (mel_bands, coefficients); None for log-mel features


@cache
def matrices(settings: FeatureSettings) -> Matrices:
    periodic_hann = np.hanning(settings.window + 1)[:-1]
    dct = _dct(settings) if settings.kind == "mfcc" else None
    return Matrices(periodic_hann.astype(np.float32), _mel_filters(settings), dct)


def htk_mel(frequencies: ArrayLike) -> NDArray[np.float64]:
    return 1127.0 * np.log1p(np.asarray(frequencies, np.float64) / 700.0)


def mel_to_hertz(mels: NDArray[np.float64]) -> NDArray[np.float64]:
    return 700.0 * np.expm1(mels / 1127.0)


def band_edges(settings: FeatureSettings) -> NDArray[np.float64]:
    """In mels. Band i rises from edge i, peaks at i + 1 and ends at i + 2."""
    low, high = htk_mel([settings.low_hz, settings.high_hz])
    return np.linspace(low, high, settings.mel_bands + 2, dtype=np.float64)


def _mel_filters(settings: FeatureSettings) -> Floats:
    """Triangles of height one that are straight on the mel axis (librosa's are straight in Hz)."""
    bins = htk_mel(np.fft.rfftfreq(settings.fft_size, 1 / SAMPLE_RATE))
    edges = band_edges(settings)
    spacing = (edges[-1] - edges[0]) / (settings.mel_bands + 1)
    filters = np.maximum(0, 1 - np.abs(bins[:, None] - edges[1:-1]) / spacing)
    return np.asarray(filters, np.float32)


def _dct(settings: FeatureSettings) -> Floats:
    bands = settings.mel_bands
    angles = np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(settings.coefficients))
    return np.asarray(2 * np.cos(angles) / np.sqrt(2 * bands), np.float32)
