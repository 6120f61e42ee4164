"""Features of a few clips or of a stream, with NumPy alone, so that commands start at once."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tcresnet.features.matrices import matrices
from tcresnet.features.settings import FeatureSettings
from tcresnet.units import Floats


def extract(waveforms: Floats, settings: FeatureSettings) -> Floats:
    """Turn (..., samples) at 16 kHz and full scale 1 into (..., frames, channels)."""
    if settings.network:
        from tcresnet.features.pretrained import hidden_states

        return hidden_states(waveforms, settings.network)
    frames = sliding_window_view(waveforms, settings.window, axis=-1)[..., :: settings.hop, :]
    if settings.kind == "waveform":
        return frames.astype(np.float32)
    window, mel, _ = matrices(settings)
    spectrum = np.fft.rfft(frames * window, settings.fft_size)
    energies = np.asarray((spectrum.real**2 + spectrum.imag**2) @ mel, np.float32)
    return from_mel_energies(energies, settings)


def from_mel_energies(energies: Floats, settings: FeatureSettings) -> Floats:
    """The steps after the mel filters. `energies` is overwritten."""
    dct = matrices(settings).dct
    energies += settings.log_offset
    log_mel = np.log(energies, out=energies)
    features = np.asarray(log_mel if dct is None else log_mel @ dct, np.float32)
    if settings.subtract_mean:
        features -= features.mean(axis=-2, keepdims=True)
    return features
