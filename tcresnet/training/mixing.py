"""Turns a description of a batch, as spans of stored audio with gains, into waveforms."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numba import njit

from tcresnet.data.clips import Recordings
from tcresnet.units import PCM_FULL_SCALE, Floats, Ints, Pcm


class Track(NamedTuple):
    """One span of a bank for each row of a batch. What falls outside the waveform is dropped."""

    bank: Path
    starts: Ints
    lengths: Ints
    offsets: Ints  # where in the waveform each span begins; may be negative
    gains: Floats  # 0 leaves the row out

    @classmethod
    def of(cls, recordings: Recordings, rows: Ints, offsets: Ints) -> "Track":
        """Whole recordings at their own level."""
        starts, lengths = recordings.starts[rows], recordings.lengths[rows]
        return cls(recordings.bank, starts, lengths, offsets, np.ones(len(rows), np.float32))

    def scaled(self, gains: Floats | np.ndarray) -> "Track":
        return self._replace(gains=(self.gains * gains).astype(np.float32))


class Mixer:
    """Sums tracks and clips the result to -1..1."""

    def __init__(self) -> None:
        self._banks: dict[Path, Pcm] = {}

    def mix(self, tracks: Sequence[Track], rows: slice, samples: int) -> Floats:
        waveforms = np.zeros((len(tracks[0].starts[rows]), samples), np.float32)
        for bank, *spans in tracks:
            if bank not in self._banks:
                self._banks[bank] = np.asarray(np.load(bank, mmap_mode="r"))
            _add(waveforms, self._banks[bank], *(column[rows] for column in spans))
        return np.clip(waveforms, -1, 1, out=waveforms)


@njit(cache=True, nogil=True)
def _add(
    waveforms: Floats, pcm: Pcm, starts: Ints, lengths: Ints, offsets: Ints, gains: Floats
) -> None:
    for row in range(len(waveforms)):
        if gains[row] == 0:
            continue
        source = pcm[starts[row] + max(0, -offsets[row]) : starts[row] + lengths[row]]
        target = waveforms[row, max(0, offsets[row]) :]
        gain = np.float32(gains[row] / PCM_FULL_SCALE)
        for sample in range(min(len(source), len(target))):
            target[sample] += gain * np.float32(source[sample])
