"""Audio files as recorders save them in, mono samples at 16 kHz out."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
import soxr

from tcresnet.errors import InputError
from tcresnet.units import PCM_FULL_SCALE, SAMPLE_RATE, Floats, Pcm, Seconds

DECODED_SUFFIXES = frozenset(
    {".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif",
     ".aiff", ".aifc", ".au", ".caf", ".sph"}
)  # fmt: skip
# The decoder lacks these. They still count as audio, so that they are named and not passed over.
UNDECODED_SUFFIXES = frozenset({".m4a", ".mp4", ".aac", ".amr", ".3gp", ".wma", ".webm", ".weba"})
AUDIO_SUFFIXES = DECODED_SUFFIXES | UNDECODED_SUFFIXES
SPEECH_COMMANDS_MARK = "_nohash_"  # in the name of each of its clips, after the speaker

MAX_WORD_RECORDING: Seconds = 120
MAX_IN_MEMORY: Seconds = 4 * 3600
MIN_RATE, MAX_RATE = 1_000, 768_000
MAX_CHANNELS = 64
MAX_PEAK = 100.0  # float recorders pass full scale by a little; unscaled integers, by far

_BLOCK_FRAMES = 1 << 16
_UNKNOWN_LENGTH = 2**63 - 1  # libsndfile's SF_COUNT_MAX
_ENVELOPE_HOP = SAMPLE_RATE // 100


class EmptyAudioError(InputError):
    """A file with no bytes, or with a header and no samples."""


def read_audio(path: str | Path, *, limit: Seconds = MAX_IN_MEMORY) -> Floats:
    """A whole recording: mono, 16 kHz, full scale 1."""
    return np.concatenate(list(stream_audio(path, limit=limit)))


def stream_audio(path: str | Path, *, limit: Seconds = float("inf")) -> Iterator[Floats]:
    """The samples of `read_audio`, in blocks of any size and in constant memory."""
    with _opened(path) as file:
        blocks = _blocks(file, path, limit)
        if file.channels == 1:
            mono = (block[:, 0] for block in blocks)
        else:
            weights = _channel_weights(path, limit)
            mono = (block @ weights for block in blocks)
        yield from mono if file.samplerate == SAMPLE_RATE else _resampled(mono, file.samplerate)


def read_clip(path: str | Path, samples: int) -> Floats:
    """Exactly `samples` samples that hold the recording's word, just as training sees them."""
    pcm = place_word(path, read_audio(path, limit=MAX_WORD_RECORDING), samples)
    return np.pad(pcm, (0, samples - len(pcm))).astype(np.float32) / PCM_FULL_SCALE


def place_word(path: str | Path, audio: Floats, samples: int) -> Pcm:
    """At most `samples` samples, with the word in the middle once zeros fill the end.

    The short clips of Speech Commands stay at the start, as its published protocol has them.
    """
    if len(audio) > samples:
        start = _word_start(audio, samples)
        audio = audio[start : start + samples]
    elif len(audio) < samples and SPEECH_COMMANDS_MARK not in Path(path).name:
        audio = np.pad(audio, ((samples - len(audio)) // 2, 0))
    return to_pcm(audio)


def to_pcm(audio: Floats) -> Pcm:
    """Round to 16 bits. What passes full scale saturates."""
    scaled = np.rint(audio * PCM_FULL_SCALE)
    pcm: Pcm = scaled.clip(-PCM_FULL_SCALE, PCM_FULL_SCALE - 1, out=scaled).astype(np.int16)
    return pcm


def _word_start(audio: Floats, samples: int) -> int:
    """Where the window begins that holds the most sound above the noise floor."""
    frames = audio[: len(audio) // _ENVELOPE_HOP * _ENVELOPE_HOP].reshape(-1, _ENVELOPE_HOP)
    # Amplitude, not energy, so that a long word outweighs the short, loud click of a button.
    envelope = frames.std(axis=1, dtype=np.float64)
    above_floor = np.maximum(envelope - 2 * np.quantile(envelope, 0.1), 0)
    held = np.convolve(above_floor, np.ones(samples // _ENVELOPE_HOP), "valid")
    # Many windows hold all of a short word. The middle one centres it.
    best = int(held.argmax())
    worse = np.flatnonzero(held < 0.98 * held[best])
    first = worse[worse < best].max(initial=-1) + 1
    last = worse[worse > best].min(initial=len(held)) - 1
    return min(int(first + last) // 2 * _ENVELOPE_HOP, len(audio) - samples)


class _ForwardFile(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after each read of a seekable file, which garbles MP3 between blocks."""

    def seekable(self) -> bool:
        return False


@contextmanager
def _opened(path: str | Path) -> Iterator[_ForwardFile]:
    if os.fspath(path).lower().endswith(".raw"):
        raise InputError(f"{path} has no header to give its rate and format. Save it as WAV.")
    try:
        with _ForwardFile(os.fsencode(path)) as file:
            if not MIN_RATE <= file.samplerate <= MAX_RATE or file.channels > MAX_CHANNELS:
                raise InputError(
                    f"{path} has {file.channels} channels at {file.samplerate:,} Hz. The limits "
                    f"are {MAX_CHANNELS} channels and {MIN_RATE:,} to {MAX_RATE:,} Hz."
                )
            yield file
    except soundfile.LibsndfileError as error:
        raise _explain(Path(path), error.error_string) from error


def _explain(path: Path, decoder_message: str) -> InputError:
    try:
        with path.open("rb") as file:
            if not file.read(1):
                return EmptyAudioError(f"{path} is empty. Record it again or remove it.")
    except OSError as error:
        return InputError(f"Cannot read {path}: {error.strerror}.")
    converted = path.with_suffix(".flac" if path.suffix.lower() == ".wav" else ".wav")
    command = shlex.join(["ffmpeg", "-i", str(path.absolute()), str(converted.absolute())])
    if path.suffix.lower() in UNDECODED_SUFFIXES:
        cause = f"the decoder lacks {path.suffix[1:].upper()}"
    else:
        cause = (
            f"it is damaged or in a format that the decoder lacks ({decoder_message.strip('.')})"
        )
    return InputError(f"Cannot decode {path}: {cause}. Convert it with: {command}")


def _blocks(file: _ForwardFile, path: str | Path, limit: Seconds) -> Iterator[Floats]:
    """(frames, channels) blocks. Compressed files may misstate their length, so count too."""
    stated = 0 if file.frames == _UNKNOWN_LENGTH else file.frames
    size = min(file.frames + 1, _BLOCK_FRAMES)
    frames = 0
    while True:
        if max(stated, frames) > limit * file.samplerate:
            raise InputError(f"{path} is longer than the limit of {limit:,.0f} s. Cut it up.")
        block = file.read(size, dtype="float32", always_2d=True)
        frames += len(block)
        if len(block):
            _check_level(block, path)
            yield block
        if len(block) < size:
            break
    if frames * SAMPLE_RATE < file.samplerate:
        raise EmptyAudioError(f"{path} holds no samples. Record it again or remove it.")


def _check_level(block: Floats, path: str | Path) -> None:
    peak = np.abs(block).max()
    if not np.isfinite(peak):
        raise InputError(f"{path} holds samples that are NaN or infinite. Export it again.")
    if peak > MAX_PEAK:
        raise InputError(
            f"{path} holds float samples up to {peak:,.0f}, but full scale is 1. "
            "Scale them, or save them as integers."
        )


def _channel_weights(path: str | Path, limit: Seconds) -> Floats:
    """A mix of all channels at the level of the loudest, with inverted ones turned back.

    For equal channels this is their mean. A mean would halve speech that is in one channel only.
    """
    with _opened(path) as file:
        products = np.zeros((file.channels, file.channels))
        for block in _blocks(file, path, limit):
            products += block.T @ block
    loudest = products.diagonal().argmax()
    signs = np.where(products[loudest] < 0, -1.0, 1.0)
    mixed = signs @ products @ signs
    gain = np.sqrt(products[loudest, loudest] / mixed) if mixed > 0 else 1.0
    return (signs * gain).astype(np.float32)


def _resampled(blocks: Iterator[Floats], rate: int) -> Iterator[Floats]:
    resampler = soxr.ResampleStream(rate, SAMPLE_RATE, 1, dtype="float32")
    for block in blocks:
        if len(output := resampler.resample_chunk(block)):
            yield output
    if len(output := resampler.resample_chunk(np.zeros(0, np.float32), last=True)):
        yield output
