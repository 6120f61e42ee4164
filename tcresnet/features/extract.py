"""Features of a few clips or of a stream, with NumPy alone, so that commands start at once."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tcresnet.features.matrices import matrices
from tcresnet.features.settings import FeatureSettings
from tcresnet.units import Floats


def extract(waveforms: Floats, settings: FeatureSettings) -> Floats:
    """Turn (..., samples) at 16 kHz and full scale 1 into (..., frames, channels)."""
    window, mel, _ = matrices(settings)
    frames = sliding_window_view(waveforms, settings.window, axis=-1)[..., :: settings.hop, :]
    spectrum = np.fft.rfft(frames * window, settings.fft_size)
    return from_mel_energies((spectrum.real**2 + spectrum.imag**2) @ mel, settings)


def from_mel_energies(energies: Floats, settings: FeatureSettings) -> Floats:
    """The steps after the mel filters. `energies` is overwritten."""
    dct = matrices(settings).dct
    energies += settings.log_offset
    log_mel = np.log(energies, out=energies)
    return np.asarray(log_mel if dct is None else log_mel @ dct, np.float32)
