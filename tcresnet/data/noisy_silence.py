"""The protocol's test silence is exact zeros, which is too easy. This swaps in real noise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tcresnet.data.clips import Clips, Recordings
from tcresnet.data.task import SILENCE
from tcresnet.units import PCM_FULL_SCALE, Floats, Ints

# Multiples of these, modulo 1, spread evenly and apart from each other, with no random generator
# whose stream a NumPy release could change.
_POSITION_STEP, _GAIN_STEP = 2**0.5, (5**0.5 - 1) / 2


class NoisySilence(NamedTuple):
    rows: Ints  # the clips to replace
    waveforms: Floats  # (rows, samples)


def with_noise_as_silence(
    clips: Clips, background: Recordings, labels: Sequence[str], samples: int
) -> NoisySilence | None:
    """Crops of the noise recordings, at gains spread over 0..1, for the all-zero silence clips.

    They are the same for every model and seed. None if there is no such clip, or no noise.
    """
    if SILENCE not in labels:
        return None
    rows = np.flatnonzero((clips.targets == labels.index(SILENCE)) & (clips.lengths == 0))
    sources = [i for i in np.argsort(background.names) if background.lengths[i]]
    if not len(rows) or not sources:
        return None
    pcm = background.pcm()
    waveforms = np.empty((len(rows), samples), np.float32)
    for count, waveform in enumerate(waveforms, start=1):
        source = sources[count % len(sources)]
        noise = pcm[background.starts[source] :][: background.lengths[source]]
        offset = int(count * _POSITION_STEP % 1 * max(0, len(noise) - samples))
        gain = count * _GAIN_STEP % 1
        # A recording shorter than a clip repeats.
        waveform[:] = np.resize(noise[offset : offset + samples], samples) * (gain / PCM_FULL_SCALE)
    return NoisySilence(rows, waveforms)
